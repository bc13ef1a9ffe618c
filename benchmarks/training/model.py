"""GRPO on SmolLM2, arranged so that a run takes about a minute on one core.

The model completes a line such as `12+34=` after three worked lines, writing digits or a newline. Four things
make that fast:

- Only the top layers are trained, so the output of the others is computed once for each problem and stored.
- A rollout ends at its first wrong token, where its reward is known to be 0. The tokens after that one would add only
  noise to the gradient. So every rollout follows the gold for as long as it lasts, and one pass gives all its chances.
- Problems share the tokens that they begin with, as in a prefix tree. All of them share the worked lines.
- The update goes back through the pass that made the rollouts, and skips the tokens of silent groups.
"""

from copy import deepcopy
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRAINED_LAYERS = 8
ALPHABET = "0123456789\n"
_PROBLEMS_IN_A_ROW = 30


@cache
def base():
    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    return model.model, AutoTokenizer.from_pretrained(NAME)


def _through(layers, states, paths, wanted):
    """The layers' output at the `wanted` nodes. A node sees those before it on its path."""
    nodes = np.unique(np.concatenate(paths))
    sees = np.zeros((len(nodes), len(nodes)), bool)
    for path in paths:
        places = nodes.searchsorted(path)
        sees[np.ix_(places, places)] = np.tri(len(path), dtype=bool)
    hidden, sees = states[nodes][None], torch.from_numpy(sees)
    rotation = base()[0].rotary_emb(hidden, sees.sum(1)[None] - 1)
    for layer in layers:
        hidden = hidden + layer.self_attn(layer.input_layernorm(hidden), rotation, sees[None, None])[0]
        if layer is layers[-1]:
            hidden = hidden[:, nodes.searchsorted(wanted)]
        hidden = hidden + layer.mlp(layer.post_attention_layernorm(hidden))
    return hidden[0]


def _rows(ids, paths):
    """The problems in sets that share as many tokens as they can."""
    ordered = sorted(ids, key=paths.__getitem__)
    return [ordered[at : at + _PROBLEMS_IN_A_ROW] for at in range(0, len(ordered), _PROBLEMS_IN_A_ROW)]


class Encoded(NamedTuple):
    """Problems as the frozen layers pass them on."""

    states: torch.Tensor
    """One for each node of the prefix tree."""
    paths: list[list[int]]
    golds: list[list[int]]
    """Each gold and its newline, as places in the alphabet."""

    @classmethod
    @torch.no_grad()
    def of(cls, lead, problems):
        model, tokenizer = base()
        lines, nodes = [tuple(tokenizer.encode(lead + text + gold)) for text, gold in problems], {}
        paths = [[nodes.setdefault(line[: at + 1], len(nodes)) for at in range(len(line))] for line in lines]
        embedded = model.embed_tokens(torch.tensor([prefix[-1] for prefix in nodes]))
        states = torch.empty_like(embedded)
        for ids in _rows(range(len(paths)), paths):
            row = [paths[id] for id in ids]
            wanted = np.unique(np.concatenate(row))
            states[wanted] = _through(model.layers[:-TRAINED_LAYERS], embedded, row, wanted)
        return cls(states, paths, [[ALPHABET.index(char) for char in gold + "\n"] for _, gold in problems])


class Group(NamedTuple):
    id: int
    solved: np.ndarray
    written: np.ndarray
    """Rollout by place by token: whether the rollout wrote that token there."""
    log_chances: torch.Tensor

    @classmethod
    def drawn(cls, id, log_chances, gold, size, rng):
        chances = np.exp(log_chances.detach().numpy())
        tokens = (chances.cumsum(1)[:, :-1] < rng.random((size, len(gold), 1))).sum(2)
        wrong = tokens != gold
        reached = wrong.cumsum(1) - wrong == 0
        return cls(id, ~wrong.any(1), np.eye(len(ALPHABET))[tokens] * reached[..., None], log_chances)


class _Linear(torch.autograd.Function):
    """A linear map whose backward pass skips the tokens that have no gradient, and adds to `weight.grad` in place."""

    @staticmethod
    def forward(context, weight, inputs):
        context.save_for_backward(weight, inputs)
        return inputs @ weight.T

    @staticmethod
    def backward(context, gradient):
        (weight, inputs), tokens = context.saved_tensors, gradient.abs().amax(-1) > 0
        gradient = gradient[tokens]
        weight.grad.addmm_(gradient.T, inputs[tokens])
        return None, torch.zeros_like(inputs).index_put_((tokens,), gradient @ weight)


class Policy:
    def __init__(self, problems, rate=0.0, start=None):
        model, tokenizer = base()
        self.problems, self.layers = problems, deepcopy(model.layers[-TRAINED_LAYERS:])
        if start:
            self.layers.load_state_dict(start)
        for module in self.layers.modules():
            if isinstance(module, torch.nn.Linear):
                module.forward = partial(_Linear.apply, module.weight)
        for weight in self.layers.parameters():
            weight.grad = torch.zeros_like(weight)
        self.norm = deepcopy(model.norm).requires_grad_(False)
        self.head = model.embed_tokens.weight.detach()[[tokenizer.encode(char)[0] for char in ALPHABET]].T
        self.optimizer = torch.optim.Adam(self.layers.parameters(), rate, fused=True)

    def log_chances(self, ids):
        """For each problem, the log chance of each token at each place of its gold."""
        (states, paths, golds), found = self.problems, {}
        for row in _rows(ids, paths):
            answers = [paths[id][-len(golds[id]) :] for id in row]
            outputs = _through(self.layers, states, [paths[id] for id in row], np.concatenate(answers))
            logs = (self.norm(outputs) @ self.head).log_softmax(-1)
            found.update(zip(row, logs.split(list(map(len, answers))), strict=True))
        return [found[id] for id in ids]

    @torch.no_grad()
    def pass_rates(self, ids):
        """The exact chance of writing each gold."""
        pairs = zip(self.log_chances(ids), (self.problems.golds[id] for id in ids), strict=True)
        return np.exp([logs[range(len(gold)), gold].sum().item() for logs, gold in pairs])

    def roll_out(self, ids, group_size, rng):
        pairs = zip(ids, self.log_chances(ids), strict=True)
        return [Group.drawn(id, logs, self.problems.golds[id], group_size, rng) for id, logs in pairs]

    def update(self, groups, rollouts):
        """One step of GRPO with no KL term, on a loss that is the mean over this many rollouts."""
        terms = [
            (np.tensordot((solved - solved.mean()) / solved.std(ddof=1), written, 1) / rollouts, logs)
            for _, solved, written, logs in groups
            if solved.std()
        ]
        if terms:
            self._ascend(terms)

    def imitate(self, ids):
        """One step of supervised training on the golds."""
        weights = [np.eye(len(ALPHABET))[self.problems.golds[id]] / len(ids) for id in ids]
        self._ascend(zip(weights, self.log_chances(ids), strict=True))

    def _ascend(self, terms):
        (-sum((torch.tensor(weights).float() * logs).sum() for weights, logs in terms)).backward()
        self.optimizer.step()
        self.optimizer.zero_grad(set_to_none=False)
