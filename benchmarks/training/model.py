"""GRPO on SmolLM2, arranged so that a run takes seconds on one core.

The model completes a line such as `12+34=` after three worked lines, writing digits or a newline. Three things
make that fast:

- Only the top layers are trained, so the output of the others is computed once for each problem and stored.
- A rollout ends at its first wrong token, where its reward is known to be 0. The tokens after that one would add only
  noise to the gradient. So every rollout follows the gold for as long as it lasts, and one pass gives all its chances.
- The problems of a step share one row, and with it the worked lines.
"""

from copy import deepcopy
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRAINED_LAYERS = 8
ALPHABET = "0123456789\n"
_PROBLEMS_IN_A_ROW = 24


@cache
def base():
    return AutoModelForCausalLM.from_pretrained(
        NAME, dtype=torch.bfloat16
    ).model, AutoTokenizer.from_pretrained(NAME)


def _through(layers, lead, lines):
    """The layers' output for `lead` and then all the lines, each of which sees only `lead` and itself."""
    lengths = torch.tensor([len(lead), *map(len, lines)])
    # Rows come in few lengths, since the matrix kernels are compiled anew for each.
    padding = -int(lengths.sum()) % 16
    lengths = torch.cat([lengths, torch.tensor([padding])])
    hidden = torch.cat([lead, *lines, lead.new_zeros(padding, lead.shape[1])])[None]
    line, index = torch.repeat_interleave(lengths), torch.arange(hidden.shape[1])
    positions = index - (lengths.cumsum(0) - lengths)[line] + len(lead) * (line > 0)
    sees = (index <= index[:, None]) & ((line == 0) | (line == line[:, None]))
    rotation = base()[0].rotary_emb(hidden, positions[None])
    for layer in layers:
        hidden = layer(hidden, attention_mask=sees[None, None], position_embeddings=rotation)
    return hidden[0].split(lengths.tolist())[:-1]


class Encoded(NamedTuple):
    """Problems as the frozen layers pass them on."""

    lead: torch.Tensor
    lines: list[torch.Tensor]
    golds: list[list[int]]
    """Each gold and its newline, as places in the alphabet."""

    @classmethod
    @torch.no_grad()
    def of(cls, lead, problems):
        model, tokenizer = base()

        def embedded(text):
            return model.embed_tokens(torch.tensor(tokenizer.encode(text)))

        lines = []
        for start in range(0, len(problems), _PROBLEMS_IN_A_ROW):
            row = [embedded(text + gold) for text, gold in problems[start : start + _PROBLEMS_IN_A_ROW]]
            led, *passed = _through(model.layers[:-TRAINED_LAYERS], embedded(lead), row)
            lines += passed
        return cls(led, lines, [[ALPHABET.index(char) for char in gold + "\n"] for _, gold in problems])


class Group(NamedTuple):
    id: int
    solved: np.ndarray
    written: np.ndarray
    """Rollout by place by token: whether the rollout wrote that token there."""

    @classmethod
    def drawn(cls, id, chances, gold, size, rng):
        tokens = (chances.cumsum(1)[:, :-1] < rng.random((size, len(gold), 1))).sum(2)
        wrong = tokens != gold
        reached = wrong.cumsum(1) - wrong == 0
        return cls(id, ~wrong.any(1), np.eye(len(ALPHABET))[tokens] * reached[..., None])


class Policy:
    """The trained layers run in bfloat16, and Adam updates a float32 copy of them."""

    def __init__(self, problems, rate=0.0, start=None):
        model, tokenizer = base()
        self.problems, self.layers = problems, deepcopy(model.layers[-TRAINED_LAYERS:])
        if start:
            self.layers.load_state_dict(start)
        self.norm = deepcopy(model.norm).float().requires_grad_(False)
        tokens = [tokenizer.encode(char)[0] for char in ALPHABET]
        self.head = model.embed_tokens.weight.detach()[tokens].float().T
        self.weights = list(self.layers.parameters())
        self.exact = [weight.detach().float() for weight in self.weights]
        for exact in self.exact:
            exact.grad = torch.zeros_like(exact)
        self.optimizer = torch.optim.Adam(self.exact, rate, fused=True)

    def log_chances(self, ids):
        """For each problem, the log chance of each token at each place of its gold."""
        lead, lines, golds = self.problems
        _, *outputs = _through(self.layers, lead, [lines[id] for id in ids])
        places = [len(golds[id]) for id in ids]
        answers = torch.cat([output[-count:] for output, count in zip(outputs, places, strict=True)])
        return (self.norm(answers.float()) @ self.head).log_softmax(-1).split(places)

    @torch.no_grad()
    def chances(self, ids):
        return [
            logs.exp().numpy()
            for start in range(0, len(ids), _PROBLEMS_IN_A_ROW)
            for logs in self.log_chances(ids[start : start + _PROBLEMS_IN_A_ROW])
        ]

    def pass_rates(self, ids):
        """The exact chance of writing each gold."""
        golds = [self.problems.golds[id] for id in ids]
        pairs = zip(self.chances(ids), golds, strict=True)
        return np.array([chances[range(len(gold)), gold].prod() for chances, gold in pairs], float)

    def roll_out(self, ids, group_size, rng):
        pairs = zip(ids, self.chances(ids), strict=True)
        return [Group.drawn(id, chances, self.problems.golds[id], group_size, rng) for id, chances in pairs]

    def update(self, groups, rollouts):
        """One step of GRPO with no KL term, on a loss that is the mean over this many rollouts."""
        weights = {
            place: np.tensordot((solved - solved.mean()) / solved.std(ddof=1), written, 1) / rollouts
            for place, (_, solved, written) in enumerate(groups)
            if solved.std()
        }
        if weights:
            self._ascend([groups[place].id for place in weights], weights.values())

    def imitate(self, ids):
        """One step of supervised training on the golds."""
        self._ascend(ids, [np.eye(len(ALPHABET))[self.problems.golds[id]] / len(ids) for id in ids])

    def _ascend(self, ids, weights):
        pairs = zip(weights, self.log_chances(ids), strict=True)
        loss = -sum((torch.tensor(weight).float() * logs).sum() for weight, logs in pairs)
        torch._foreach_copy_([exact.grad for exact in self.exact], torch.autograd.grad(loss, self.weights))
        self.optimizer.step()
        with torch.no_grad():
            torch._foreach_copy_(self.weights, self.exact)
