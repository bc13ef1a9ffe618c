"""The `constraints` verifier: the reward is the share of a row's rules that the response meets.

It differs from the original checkers on purpose, where they reward a trick or reject a response that obeys:
- A response with no letter or digit meets no rule.
- Keywords are literal text, not patterns.
- In IFBench's rules, punctuation is not a word, case does not matter, and an excluded word is also found beside
  punctuation.
- In Tülu's rules, a choice is a whole option, a forbidden word is a whole word, and sections are counted by their
  marks.
`keywords:word_count_different_numbers` follows its row's `relation`, as in open-instruct, although its published
prompts do not state one. Nothing is downloaded: sentences are split by rule, and py3langid names the language.
"""

from passband.errors import VerifierFailed
from passband.recipe.verifying import Verifying
from passband.types import Prompt, Verdict
from passband.verifiers.base import UNFINISHED, scored
from passband.verifiers.constraints.golds import UnusableRules, read_constraints
from passband.verifiers.reasoning import after_reasoning


class ConstraintsVerifier:
    def __init__(self, settings: Verifying) -> None:
        self.settings = settings

    def objection(self, prompt: Prompt) -> str | None:
        try:
            read_constraints(prompt.gold)
        except UnusableRules as problem:
            return str(problem)
        return None

    def check(self, response: str, prompt: Prompt) -> Verdict:
        if objection := self.objection(prompt):
            raise VerifierFailed(f"The row's constraints cannot be checked: {objection}.")
        text = after_reasoning(response, required=self.settings.thinking)
        if text is None:
            return UNFINISHED._replace(score=0.0)
        if (text := text.strip()).startswith("<answer>") and text.endswith("</answer>"):
            text = text.removeprefix("<answer>").removesuffix("</answer>").strip()
        # Saying nothing would meet every rule that only forbids.
        if not any(map(str.isalnum, text)):
            return Verdict("no_answer", None, "the response has no words", 0.0)
        constraints = read_constraints(prompt.gold)
        broken = [name for name, is_met in constraints if not is_met(text)]
        met, total = len(constraints) - len(broken), len(constraints)
        reason = f"{met} of {total} rules met" + (f"; broken: {', '.join(broken)}" if broken else "")
        return scored(met / total, self.settings.solved_at, reason)
