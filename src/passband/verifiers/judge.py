"""The one object that decides whether a rollout is solved."""

import re
from typing import Any, Self

from passband.recipe.verifying import Verifying
from passband.types import Content, Prompt, Removal, Rollout, Verdict


class Judge:
    workers = 1

    def __init__(self, settings: Verifying | None = None) -> None:
        self.settings = settings or Verifying()

    def name_for(self, prompt: Prompt) -> str:
        return self.settings.verifier or prompt.verifier or "math"

    def screen(self, prompt: Prompt) -> Removal | None:
        return None if prompt.gold.strip() else Removal("unverifiable", "the gold is empty")

    def judge(self, prompt: Prompt, rollout: Rollout) -> Verdict:
        if rollout.truncated:
            return Verdict("truncated", None, "cut off at the token limit")
        numbers = re.findall(r"-?\d+(?:\.\d+)?", rollout.text[-200:])
        if not numbers:
            return Verdict("no_answer", None, "no final answer")
        return Verdict("solved" if same_answer(numbers[-1], prompt.gold) else "wrong", numbers[-1])

    def blocks(self, prompt: Prompt) -> bool:
        return False

    def fingerprint(self, prompt: Prompt) -> str:
        return f"0:{self.name_for(prompt)}:{prompt.gold}"

    def describe(self) -> dict[str, Any]:
        return {"settings": self.settings.model_dump(mode="json")}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def verify(response: str, gold: str, *, prompt: Content | None = None, truncated: bool = False) -> Verdict:
    return Judge().judge(Prompt("", prompt or "", gold), Rollout(response, 0, truncated))


def lenient(response: str, gold: str, prompt: Content | None = None) -> Verdict:
    return verify(response, gold, prompt=prompt)


def same_answer(a: str, b: str) -> bool:
    return a.removesuffix(".0") == b.removesuffix(".0")
