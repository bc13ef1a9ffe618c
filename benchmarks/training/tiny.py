"""A tiny GPT-2, with a forward pass that reads each distinct prompt once.

It gives the same numbers as the model's own forward pass and is several times faster on a group of rollouts.
"""

import torch
import torch.nn.functional as F
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

ALPHABET = "0123456789_+=>$#"
END, PAD = ALPHABET.index("$"), ALPHABET.index("#")
WIDTH, HEADS, LONGEST = 64, 4, 8


def make_tokenizer():
    tokenizer = Tokenizer(models.WordLevel({char: i for i, char in enumerate(ALPHABET)}, unk_token="#"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
    tokenizer.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="$", pad_token="#")


def make_model():
    config = GPT2Config(
        vocab_size=len(ALPHABET),
        n_positions=32,
        n_embd=WIDTH,
        n_layer=2,
        n_head=HEADS,
        resid_pdrop=0,
        embd_pdrop=0,
        attn_pdrop=0,
        bos_token_id=None,
        eos_token_id=END,
        pad_token_id=PAD,
    )
    return GPT2LMHeadModel(config)


def encode(texts, width=0):
    return torch.tensor([[ALPHABET.index(char) for char in text.ljust(width, "#")] for text in texts])


class Fast:
    """Runs a model made by `make_model` on prompts of one width."""

    def __init__(self, model):
        body = model.transformer
        self.tokens, self.places = body.wte.weight, body.wpe.weight
        self.last = (body.ln_f.weight, body.ln_f.bias)
        self.blocks = [
            [
                (m.weight, m.bias)
                for m in (b.ln_1, b.attn.c_attn, b.attn.c_proj, b.ln_2, b.mlp.c_fc, b.mlp.c_proj)
            ]
            for b in body.h
        ]
        self.causal = torch.full((32, 32), -torch.inf).triu(1)

    def forward(self, ids, past=None, *, logits=True):
        """The logits at each of `ids`, and each layer's keys and values, after those in `past`."""
        rows, length = ids.shape
        start = past[0].shape[3] if past else 0
        x = (F.embedding(ids, self.tokens) + self.places[start : start + length]).view(-1, WIDTH)
        mask = self.causal[start : start + length, : start + length]
        present = []
        for layer, (norm1, attend, merge, norm2, up, down) in enumerate(self.blocks):
            qkv = torch.addmm(attend[1], F.layer_norm(x, (WIDTH,), *norm1), attend[0])
            q, kv = qkv.view(rows, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4).split([1, 2])
            present.append(torch.cat([past[layer], kv], 3) if past else kv)
            if not logits and layer == len(self.blocks) - 1:
                return None, present
            k, v = present[-1].flatten(1, 2)
            scores = torch.baddbmm(mask, q.flatten(0, 2), k.mT, alpha=(WIDTH // HEADS) ** -0.5)
            heard = torch.bmm(scores.softmax(-1), v).view(rows, HEADS, length, -1)
            x = x + torch.addmm(merge[1], heard.transpose(1, 2).reshape(-1, WIDTH), merge[0])
            hidden = torch.addmm(up[1], F.layer_norm(x, (WIDTH,), *norm2), up[0])
            # GPT-2's tanh GELU, written with the sigmoid, which is much faster on a CPU.
            hidden = hidden * torch.sigmoid(hidden * (1.5957691216 + 0.0713548163 * hidden * hidden))
            x = x + torch.addmm(down[1], hidden, down[0])
        return (F.layer_norm(x, (WIDTH,), *self.last) @ self.tokens.T).view(rows, length, -1), present

    def log_probs(self, prompts, completions, owners=None):
        """Of each token of the completions. Completion i follows prompt `owners[i]`, by default prompt i."""
        _, past = self.forward(prompts[:, :-1], logits=False)
        if owners is not None:
            past, prompts = [kv.index_select(1, owners) for kv in past], prompts[owners]
        logits, _ = self.forward(torch.cat([prompts[:, -1:], completions[:, :-1]], 1), past)
        return logits.log_softmax(-1).gather(2, completions[..., None])[..., 0]

    @torch.inference_mode()
    def pass_rates(self, prompts, answers):
        """The exact chance of writing each answer at temperature 1."""
        chunks = zip(prompts.split(100), answers.split(100), strict=True)
        return torch.cat([(self.log_probs(p, a) * (a != PAD)).sum(1).exp() for p, a in chunks])

    @torch.inference_mode()
    def generate(self, prompts, group_size):
        """`group_size` completions of each prompt at temperature 1. Those alike so far share a row."""
        _, past = self.forward(prompts[:, :-1], logits=False)
        ids = prompts[:, -1:]
        row = torch.arange(len(prompts)).repeat_interleave(group_size)
        writing = torch.arange(len(row))
        written = torch.full((len(row), LONGEST), PAD)
        for place in range(LONGEST):
            logits, past = self.forward(ids, past)
            below = logits[:, 0].softmax(-1).cumsum(-1)[row, :-1]
            chosen = (below < torch.rand(len(row), 1)).sum(1)
            written[writing, place] = chosen
            going = chosen != END
            writing = writing[going]
            if not len(writing) or place == LONGEST - 1:
                break
            branches, row = (row * len(ALPHABET) + chosen)[going].unique(return_inverse=True)
            ids = (branches % len(ALPHABET))[:, None]
            past = [kv.index_select(1, branches // len(ALPHABET)) for kv in past]
        return written
