"""What the verifiers of puzzles share: the gold is a JSON object, and the answer is read as it is written."""

import json
from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from passband.errors import VerifierFailed
from passband.recipe.verifying import Verifying
from passband.types import Prompt, Verdict
from passband.verifiers.answers.marks import find_marks
from passband.verifiers.base import UNFINISHED
from passband.verifiers.reasoning import after_reasoning

Puzzle = TypeVar("Puzzle")

MAX_ANSWER_LENGTH = 1000


class PuzzleVerifier(ABC, Generic[Puzzle]):
    """Judges the last marked answer, or the closing passage of a response that marks none."""

    gold_form: str
    """An example of a gold, for a message."""
    passage_break: str
    """What sets the closing passage apart."""

    def __init__(self, settings: Verifying) -> None:
        self.settings = settings

    @abstractmethod
    def puzzle(self, fields: dict[str, Any]) -> Puzzle | None:
        """None if the gold's fields do not make one."""

    @abstractmethod
    def fault(self, answer: str, puzzle: Puzzle) -> str | None:
        """Why the answer does not solve the puzzle, if it does not."""

    def objection(self, prompt: Prompt) -> str | None:
        return None if self._puzzle_in(prompt.gold) else f"the gold is not of the form {self.gold_form}"

    def check(self, response: str, prompt: Prompt) -> Verdict:
        if not (puzzle := self._puzzle_in(prompt.gold)):
            raise VerifierFailed(f"The gold is not of the form {self.gold_form}.")
        text = after_reasoning(response, required=self.settings.thinking)
        if text is None:
            return UNFINISHED
        if marks := find_marks(text, self.settings.answer_format):
            answer = marks[-1].text
        else:
            unmarked = self.settings.answer_format == "any"
            answer = text.strip().rpartition(self.passage_break)[2] if unmarked else None
        if not answer:
            return Verdict("no_answer", None, "no final answer")
        if len(answer) > MAX_ANSWER_LENGTH:
            return Verdict("wrong", answer[:200], f"the answer is over {MAX_ANSWER_LENGTH} characters long")
        fault = self.fault(answer, puzzle)
        return Verdict("wrong" if fault else "solved", answer, fault or "the answer solves the puzzle")

    def _puzzle_in(self, gold: str) -> Puzzle | None:
        try:
            fields = json.loads(gold)
        except (ValueError, RecursionError):
            return None
        return self.puzzle(fields) if isinstance(fields, dict) else None
