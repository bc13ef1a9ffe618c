"""A network of 14,000 weights that stands in for a language model, so that the tutorial runs in seconds.

It reads the two numbers and the operation of a sum, and samples an answer from 0 to 99.
"""

import re
from pathlib import Path

import numpy as np

OPERATIONS = ["plus", "minus", "times"]
INPUTS, HIDDEN, ANSWERS = 43, 96, 100
CHECKPOINTS = Path("checkpoints")


def features(question):
    """One input for each digit and for the operation. Any other question sets none, and gets a random guess."""
    inputs = np.zeros(INPUTS)
    if found := re.search(rf"(\d\d?) ({'|'.join(OPERATIONS)}) (\d\d?)", question):
        a, operation, b = int(found[1]), OPERATIONS.index(found[2]), int(found[3])
        inputs[[a // 10, 10 + a % 10, 20 + b // 10, 30 + b % 10, 40 + operation]] = 1
    return inputs


def reply(answer):
    return rf"The answer is \boxed{{{answer}}}."


class Model:
    def __init__(self, first, second):
        self.first, self.second = first, second

    @classmethod
    def untrained(cls, rng):
        return cls(rng.normal(0, 0.3, (INPUTS, HIDDEN)), np.zeros((HIDDEN, ANSWERS)))

    @classmethod
    def load(cls, name):
        with np.load(CHECKPOINTS / f"{name}.npz") as weights:
            return cls(**weights)

    def save(self, name):
        CHECKPOINTS.mkdir(exist_ok=True)
        np.savez(CHECKPOINTS / f"{name}.npz", first=self.first, second=self.second)

    def probabilities(self, inputs, temperature=1.0):
        logits = np.maximum(inputs @ self.first, 0) @ self.second / temperature
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def sample(self, question, count, rng, temperature=1.0):
        return rng.choice(ANSWERS, count, p=self.probabilities(features(question), temperature))

    def update(self, questions, answers, weights, learning_rate):
        """One step up the gradient of mean(weight * log P(answer | question)).

        With weights of 1 this is supervised learning. With advantages it is the policy gradient.
        """
        inputs = np.array([features(question) for question in questions])
        hidden = np.maximum(inputs @ self.first, 0)
        errors = np.eye(ANSWERS)[answers] - self.probabilities(inputs)
        errors *= learning_rate * np.asarray(weights)[:, None] / len(inputs)
        self.first += inputs.T @ (errors @ self.second.T * (hidden > 0))
        self.second += hidden.T @ errors
