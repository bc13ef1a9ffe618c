"""The `exact` verifier: the final answer is the gold, character for character."""

from passband.recipe.verifying import Verifying
from passband.types import Prompt, Verdict
from passband.verifiers.answers.final import read
from passband.verifiers.base import UNFINISHED
from passband.verifiers.golds import alternatives, best_verdict
from passband.verifiers.reasoning import after_reasoning


class ExactVerifier:
    """Reads a marked or stated answer, or else the whole response. Only runs of white space are ignored."""

    def __init__(self, settings: Verifying) -> None:
        self.settings = settings

    def check(self, response: str, prompt: Prompt) -> Verdict:
        text = after_reasoning(response, required=self.settings.thinking)
        if text is None:
            return UNFINISHED
        golds = dict.fromkeys((*alternatives(prompt.gold), prompt.gold))
        return best_verdict(lambda gold: self._check(text, gold.split()), golds)

    def _check(self, text: str, gold: list[str]) -> Verdict:
        strict = self.settings.answer_format != "any"
        if gold and text.split() == gold and not strict:
            return Verdict("solved", text.strip(), "the response is the gold itself")
        reading = read(text, "words", "", self.settings.answer_format, verbatim=True)
        if reading.why not in ("marked", "stated"):
            if strict or not text.strip():
                return Verdict("no_answer", None, reading.why)
            return Verdict("wrong", text.strip()[-200:], "the response marks no answer and is not the gold")
        for answer in reading.answers:
            spellings = (
                (answer, answer.removesuffix("."), answer.removesuffix(".").strip("*"))
                if reading.why == "stated"
                else (answer,)
            )
            if all(spelling.split() != gold for spelling in spellings):
                return Verdict("wrong", answer, f"the {reading.why} answer differs from the gold")
        return Verdict("solved", reading.answers[0], f"the {reading.why} answer is the gold")
