"""The verifier of generated prompts: each is judged by its own generator's scorer."""

import re
from typing import Any

from passband.errors import PassbandError, refuse_newer, require_extra
from passband.replenishing.rows import COLUMN, EXTRA, VERSION, decoded
from passband.types import Verdict
from passband.verifiers.answers.marks import find_marks
from passband.verifiers.base import UNFINISHED
from passband.verifiers.reasoning import after_reasoning

require_extra(EXTRA, "Judging generated prompts", "reasoning_gym")

# Not lazily: the import takes seconds, which must not count against the first verdict's time limit.
from passband.replenishing.guard import only_mathematics  # noqa: E402
from passband.replenishing.ladder import dataset_of  # noqa: E402

_TEXT = re.compile(r"\\text(?:bf|tt)?\{([^{}]*)\}")


def score(response: str, gold: str, reasoning_gym: str | None = None) -> Verdict:
    """The verifier of generated rows. Only a full score from their generator counts as solved.

    The answer is the last one marked, or else all that follows the reasoning.
    """
    if not reasoning_gym:
        raise PassbandError(
            f"The row lacks the column {COLUMN}, which its scorer needs. Add it to --columns."
        )
    facts = decoded(reasoning_gym)
    refuse_newer("A generated row", facts["version"], VERSION)
    if (text := after_reasoning(response)) is None:
        return UNFINISHED
    marks = find_marks(text, "any")
    if not (answer := marks[-1].text if marks else text.strip()):
        return Verdict("no_answer", None, "no final answer")
    if words := _TEXT.fullmatch(answer):
        answer = words[1]
    verdict = scored(answer, gold, facts)
    # A scorer cannot tell a wrong bare answer from prose, but only a short text can be meant as an answer.
    if not verdict and not marks and len(answer) > 2 * len(gold) + 20:
        return Verdict("no_answer", None, "no answer is marked")
    return verdict


def scored(answer: str, gold: str, facts: dict[str, Any]) -> Verdict:
    dataset = dataset_of(facts["generator"], tuple(facts["levels"].items()))
    entry = {"answer": gold if facts["has_answer"] else None, "metadata": facts["metadata"]}
    try:
        with only_mathematics():
            value = float(dataset.score_answer(answer, entry))
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        # Some scorers raise on an answer of the wrong form. That the row itself is sound was checked as it was drawn.
        return Verdict("wrong", answer, f"the scorer cannot read the answer ({type(error).__name__})", 0.0)
    # Most partial scores are a token 0.01 or 0.05 for any answer at all, so they are not passed on as credit.
    solved = value >= 1
    return Verdict(
        "solved" if solved else "wrong", answer, f"the generator's scorer gives {value:g}", float(solved)
    )
