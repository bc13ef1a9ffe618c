"""What became of each pool's rows and each verifier's, so that one that was misread shows."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from passband._support.wording import counted, one_line, percent
from passband.pools.values import Row
from passband.records.measuring import Z_90
from passband.records.rows import total_reward
from passband.reporting.page import MOST_ROWS
from passband.statistics.grid import RATES
from passband.statistics.prior import CountTable, fit_prior
from passband.statistics.refitted_prior import refit
from passband.text.messages import has_images
from passband.types import Bucket, Prompt, question_of
from passband.verifiers import Judge
from passband.verifiers.choice.options import letter_of, options_in

# Every figure in this module is a judgement.
_NO_SKILL, _SOME_SKILL = 0.02, 0.1
"""Pass rates above chance: the first is as good as none, and the second is not guessing."""
_Z_99 = 2.576
_LEAST_PROMPTS = 10
"""Fewer say nothing about their source."""
_MOST_DOMAINS = 12
_HARDLY_EVER, _MOSTLY = 0.01, 0.5


class Guessing(NamedTuple):
    verdict: Literal["at", "below"]
    """Where the pass rate is against chance."""
    prompts: int
    rate: float
    chance: float


@dataclass
class SourceCounts:
    """Of one pool or one verifier."""

    sums: Counter[str] = field(default_factory=Counter)
    choices: Counter[tuple[int, int, int]] = field(default_factory=Counter)
    """Measured multiple-choice prompts, by number of options, successes and rollouts."""

    def guessing(self) -> Guessing | None:
        """An equivalence test of the mean pass rate m against chance, the mean c of 1 / options.

        It is at chance if m >= c + 0.1 is rejected at 5%, and m <= c + 0.02 is not at 0.5%. It is below if
        m >= c - 0.02 is rejected at 0.5%. The mean comes from a prior fitted to these counts, since early stopping
        biases their ratio. Prompts are taken as independent, so always giving one letter counts as guessing too.
        """
        if (prompts := self.choices.total()) < _LEAST_PROMPTS:
            return None
        options, successes, rollouts = np.array(list(self.choices)).T
        counts = np.array(list(self.choices.values()))
        cells = CountTable(0 * options, successes, rollouts, counts.astype(float), np.arange(len(counts)))
        rate, error = refit(cells, fit_prior(cells, 1, 0).weights).mean(RATES, math.inf)
        chance = float(counts @ (1 / options) / prompts)
        if rate + Z_90 * error >= chance + _SOME_SKILL or rate - _Z_99 * error > chance + _NO_SKILL:
            return None
        return Guessing("below" if rate + _Z_99 * error < chance - _NO_SKILL else "at", prompts, rate, chance)

    def cells(self) -> list[str]:
        sums = self.sums
        counts = (f"{sums[name]:,}" if sums["read"] else "" for name in ("read", "removed"))
        shares = (percent(sums[name], sums["rollouts"]) for name in ("earned", "no_answer", "truncated"))
        return [*counts, f"{sums['measured']:,}", f"{sums['kept']:,}", *shares]


class Sources:
    """Counts a build's rows. `judge` names each row's verifier, unless `for_all` judged every one."""

    def __init__(self, judge: Judge, for_all: str | None = None) -> None:
        self._judge, self._for_all = judge, for_all
        self._graded = False
        self.pools: dict[str, SourceCounts] = defaultdict(SourceCounts)
        self.domains: dict[str, SourceCounts] = defaultdict(SourceCounts)
        self.verifiers: dict[str, SourceCounts] = defaultdict(SourceCounts)
        self.images, self.tools = Counter[str](), Counter[str]()
        """Rows that have some: `all` that were not removed, and those `kept`."""

    @property
    def head(self) -> tuple[str, ...]:
        """The last three columns are means over the rollouts."""
        earned = "reward" if self._graded else "solved"
        return "", "read", "removed", "measured", "kept", earned, "no answer", "cut off"

    def over(self, bucket: Bucket, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            self.add(bucket, row)
            yield row

    def add(self, bucket: Bucket, row: Row) -> None:
        pool = self.pools[row.get("pool", "")]
        pool.sums["read"] += 1
        pool.sums["removed"] += bucket == "removed"
        if bucket != "removed":
            for rows, has in ((self.images, has_images(row["prompt"])), (self.tools, row.get("tools"))):
                if has:
                    rows.update(all=1, kept=int(bucket == "prompts"))
        if "rollouts" not in row:
            return
        name = self._for_all or self._judge.name_for(
            Prompt(row["id"], row["prompt"], row["gold"], verifier=row.get("verifier"))
        )
        letter = letter_of(row["gold"])
        options = options_in(question_of(row["prompt"])) if letter or name == "choice" else {}
        earned = total_reward(row)
        self._graded |= "mean_reward" in row
        if abs(earned - row["successes"]) > 1e-9:  # Partial credit is no count of right guesses.
            options = {}
        domain = row.get("domain") or row.get("pool", "")
        for source in (pool, self.verifiers[name], self.domains[domain]):
            source.sums["earned"] += earned  # type: ignore[assignment]
            source.sums["measured"] += 1
            source.sums["kept"] += bucket == "prompts"
            for key in ("rollouts", "no_answer", "truncated"):
                source.sums[key] += row[key]
            if len(options) > 1 and (name == "choice" or letter in options):
                source.choices[len(options), row["successes"], row["rollouts"]] += 1

    def _own_domains(self) -> dict[str, SourceCounts]:
        """The largest, unless they are just the pools."""
        if self.domains.keys() <= self.pools.keys():
            return {}
        return dict(sorted(self.domains.items(), key=lambda each: -each[1].sums["measured"])[:_MOST_DOMAINS])

    def _labelled(self) -> Iterator[tuple[str, SourceCounts]]:
        kinds = ("pool", self.pools), ("domain", self._own_domains()), ("verifier", self.verifiers)
        for noun, sources in kinds:
            yield from ((f"{noun} {one_line(name, 40)}", sources[name]) for name in sorted(sources))

    def lines(self) -> list[list[str]]:
        """The rows of a table under `head`. Of too many, those that kept the least of what they had are shown."""
        labelled = list(self._labelled())
        worst = sorted(labelled, key=lambda each: each[1].sums["kept"] / max(each[1].sums["read"], 1))
        shown = {label for label, source in labelled if not source.sums["read"]}
        shown.update(
            [label for label, source in worst if source.sums["read"]][: max(MOST_ROWS - len(shown), 1)]
        )
        lines = [[label, *source.cells()] for label, source in labelled if label in shown]
        if rest := [source.sums for label, source in labelled if label not in shown]:
            others = [counted(len(rest), "other pool"), *SourceCounts(sum(rest, Counter())).cells()]
            lines.insert(len(lines) - len(self.verifiers) - len(self._own_domains()), others)
        return lines

    def guessed(self) -> dict[str, Guessing]:
        """The multiple-choice prompts that do no better than chance: all of them together, or else by pool."""
        together = SourceCounts(choices=sum((pool.choices for pool in self.pools.values()), Counter()))
        pools = {
            f" of {one_line(name, 40)}": pool for name, pool in sorted(self.pools.items()) if pool.choices
        }
        tests = {label: pool.guessing() for label, pool in pools.items()}
        found = {label: test for label, test in tests.items() if test}
        if len(pools) > 1 and not found and (test := together.guessing()):
            return {"": test}
        return found

    def warnings(self, guessed: Mapping[str, Guessing]) -> Iterator[str]:
        for label, test in list(guessed.items())[:MOST_ROWS]:
            lead = f"The {test.prompts:,} multiple-choice prompts{label} have a pass rate of {test.rate:.0%}"
            yield (
                f"{lead}, which is what guessing would give ({test.chance:.0%}). Those kept may reward luck."
                if test.verdict == "at"
                else f"{lead}, less than guessing would give ({test.chance:.0%}). Check their golds and answers."
            )
        if max(map(len, (self.pools, self.domains, self.verifiers))) > 1:
            odd = [f"{label} {fault}" for label, source in self._labelled() if (fault := _fault(source.sums))]
            yield from (f"The {line}. Check how it was read and judged." for line in odd[:MOST_ROWS])


def _fault(sums: Counter[str]) -> str | None:
    if sums["measured"] < _LEAST_PROMPTS:
        return None
    if sums["no_answer"] > _MOSTLY * sums["rollouts"]:
        return "got no answer in most rollouts"
    return "has hardly a solved rollout" if sums["earned"] < _HARDLY_EVER * sums["rollouts"] else None
