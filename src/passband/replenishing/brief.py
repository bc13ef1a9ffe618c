"""The brief for problem authors, in Markdown.

Each subject shows examples just above the policy's reach, or else the nearest ones, and one that is too easy. Prompts
that failed mostly by being cut off are not shown.
"""

import re
from collections.abc import Iterator

import numpy as np

from passband._support.wording import counted, one_line, shortened
from passband.building.framing import PoolRecipes, unframed
from passband.replenishing.outlook import INSIDE, Outlook, Supply
from passband.reporting.row_statistics import CONSTANT, RowStatistics

_EXAMPLES_SHOWN = 3
_CHARACTERS_SHOWN = 3000
_SPECIAL = re.compile(r"[\\`*_\[\]<>#|~&$!:@]|(?<=www)\.")


def brief(stats: RowStatistics, outlook: Outlook) -> str:
    return "\n\n".join(_parts(stats, outlook)) + "\n"


def _parts(stats: RowStatistics, outlook: Outlook) -> Iterator[str]:
    record = stats.folder.provenance
    low, high = record.recipe.band
    wanted = [supply for supply in outlook.subjects if supply.short]
    yield f"# New problems for {_inline(record.name.value or '')}"
    yield (
        f"Please write **{counted(sum(supply.write for supply in wanted), 'problem')}**. They will train the model "
        f"{_inline(record.policy.model.value or '')}, which learns from problems that it solves in {low:.0%} to "
        f"{high:.0%} of its attempts. Not every problem will land there, and the counts allow for that."
    )
    lines = [
        "| Subject | Write | Should land in that range | Compared with most of ours |",
        "|---|--:|--:|---|",
    ]
    lines += [f"| {_inline(s.subject)} | {s.write:,} | {s.short:,} | {s.aim} |" for s in wanted]
    yield "\n".join(lines)
    yield "## What makes a problem usable"
    yield (
        "- It has one answer that a program can check, in the form that the examples show. A proof has none.\n"
        "- It is complete as text, with no figure to look at.\n"
        "- Its answer is hard to guess, and someone else has checked it. A wrong answer teaches the wrong thing.\n"
        "- It is new. Copies of our problems and of benchmark problems are removed."
    )
    yield (
        "Send a spreadsheet, a CSV file or JSON Lines with the columns `prompt`, `gold` (the answer alone) and "
        "`subject`. In a spreadsheet, format the answers as text first, so that `1/2` does not become a date."
    )
    for supply in wanted:
        yield from _subject(stats, outlook, supply)


def _subject(stats: RowStatistics, outlook: Outlook, supply: Supply) -> Iterator[str]:
    rows = outlook.rows[supply.subject]
    yield f"## {_inline(supply.subject)}: {counted(supply.write, 'problem')}"
    yield (
        f"Of our {counted(supply.prompts, 'problem')}, about {supply.in_band:,} are in the range now, and "
        f"{supply.forecast:,} should be after more training. We need {supply.target:,}, and expect "
        f"{supply.expected_yield:.0%} of new ones to land in the range."
    )
    # A prompt that failed by running out of tokens or by giving no answer is no example of a hard one.
    heard = 2 * (stats.truncated + stats.no_answer)[rows] <= (stats.rollouts - stats.successes)[rows]
    rows = rows[heard & (stats.place[rows] != CONSTANT)]
    rows = rows[np.argsort(stats.p_hat[rows], kind="stable")]
    grades, solved = outlook.grades[rows], stats.mean_reward[rows] > 0
    # Never-solved prompts come last, since that is where the wrong golds are.
    above_reach, inside = rows[(grades < INSIDE) & solved][::-1][:_EXAMPLES_SHOWN], rows[grades == INSIDE]
    easy, unsolved = rows[grades > INSIDE], rows[~solved][::-1]
    if len(above_reach) or len(inside):
        shown = {
            "Aim here: just above the model's reach": above_reach,
            "Aim here or a little harder: the hardest in the range": inside[
                : _EXAMPLES_SHOWN - len(above_reach)
            ],
            "Too easy, for comparison": easy[-1:],
        }
    else:
        shown = {
            "Write harder ones than these": easy[:_EXAMPLES_SHOWN],
            "Write easier ones than these, which were never solved": unsolved[:_EXAMPLES_SHOWN],
        }
    for title, examples in shown.items():
        if len(examples):
            yield f"### {title}"
            for at in examples.tolist():
                yield from _example(stats, at)


def _example(stats: RowStatistics, at: int) -> Iterator[str]:
    row = stats.row(at)
    # Authors would copy the recipe's instruction, and the build would then add it a second time.
    record = stats.folder.provenance
    question = unframed(row["prompt"], PoolRecipes(record.recipe, record.sources)[row["pool"]]).strip()
    yield f"Solved in {row['successes']} of {row['rollouts']} attempts:"
    gold = "Tests" if row.get("verifier") == "code" else "Answer"
    yield _fenced(
        f"{shortened(question, _CHARACTERS_SHOWN)}\n\n{gold}: {shortened(row['gold'], _CHARACTERS_SHOWN // 5)}"
    )


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def _inline(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(text, 80))
