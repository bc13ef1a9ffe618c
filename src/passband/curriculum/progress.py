"""Where a run stands: its step and stage, what has happened, and whether the band is running dry."""

from dataclasses import dataclass, field
from typing import Any

from passband._support.logging import log
from passband.curriculum.domains import DomainProgress
from passband.curriculum.earned import Earned
from passband.curriculum.evidence import Id
from passband.curriculum.rules import Rules

# These five decide only when a warning is given and what it says. They were set by hand, and not fitted.
LOW_BATCHES = 16
"""The band is low under this many batches once it has halved, at a tenth of its peak, or under two batches."""
_RECENT_BATCHES = 5
"""The span of the moving averages of mixed groups."""
_GROUPS_BEFORE_PEAK = 100
"""Earlier estimates of the supply lean high, so a fall is not measured from them."""
_GROUPS_BEFORE_SHORT = 16
"""A domain's supply is not judged on fewer."""
_NARROW_SHARE = 0.75
"""A low supply that is still this share of its peak is narrow, and not running dry."""

_ALARMS = {
    "narrow": ("is narrow, so the same prompts will be drawn often", "use a smaller batch"),
    "low": ("is running dry", "end the run soon"),
    "dry": ("has run dry, so batches are filled with silent prompts", "end the run soon"),
}


@dataclass
class Progress:
    """Every field is a JSON value, and is saved as it is."""

    step: int = 0
    batch: int = 0
    """The size of this step's first draw. Later ones are refills."""
    stage: int = -1
    stage_began: int = 0
    stage_size: int = 0
    stage_draws: int = 0
    groups: int = 0
    silent: int = 0
    rollouts: int = 0
    recent_mixed: float = 1.0
    """A moving average of whether a group was mixed, over about `_RECENT_BATCHES`."""
    recent_expected: float = 1.0
    """The same average of what was expected."""
    expected: float = 1.0
    in_use: int = 0
    supply: float = 0.0
    peak_supply: float = 0.0
    alarm: int = 0
    """0, 1 once the band is narrow or low, 2 once it is dry."""
    schedule: list[dict[str, Any]] = field(default_factory=list)

    def advance(self, step: int, count: int, rules: Rules) -> bool:
        """Move to a step, and say whether a stage begins with it."""
        if step == self.step and self.batch:
            return False
        self.step, self.batch = step, count
        if rules.stage_steps:
            over = step - self.stage_began >= rules.stage_steps
        else:
            over = self.stage_draws >= self.stage_size
        if not (rules.prune or self.stage + 1 < len(rules.bands)) or not (over or self.stage < 0):
            return False
        self.stage, self.stage_began, self.stage_draws = self.stage + 1, step, 0
        return True

    def drew(self, count: int, in_use: int, supply: float, expected: float) -> None:
        if not self.stage_draws:
            self.stage_size = in_use
        self.stage_draws += count
        # Beliefs lag behind a policy that learns fast, so they are scaled by how they have lately fared.
        supply *= min(self.recent_mixed / max(self.recent_expected, 1e-9), 1)
        self.in_use, self.supply, self.expected = in_use, supply, expected
        if self.groups >= max(2 * self.batch, min(_GROUPS_BEFORE_PEAK, in_use)):
            self.peak_supply = max(self.peak_supply, supply)
        # Until two batches are in, the supply is mostly a guess.
        if self.groups >= 2 * self.batch or in_use < self.batch:
            self._watch_supply()

    def observed(self, earned: Earned) -> None:
        self.groups += 1
        self.silent += not earned.mixed
        self.rollouts += earned.rollouts
        weight = 1 / max(_RECENT_BATCHES * self.batch, 100)
        self.recent_mixed += weight * (earned.mixed - self.recent_mixed)
        self.recent_expected += weight * (self.expected - self.recent_expected)

    def watch_domain(self, name: str, domain: DomainProgress, places: float) -> None:
        """Warn when a domain cannot fill the `places` that its share of a batch comes to."""
        # Until it has had two batches' worth of groups, its supply is mostly a guess.
        known = domain.groups >= max(2 * places, _GROUPS_BEFORE_SHORT)
        left = min(domain.supply if known else domain.in_use, domain.in_use)
        if left < places - 1e-9 and not domain.short:
            domain.short = True
            self.note("short", domain=name, supply=round(min(domain.supply, left)))
            log.warning(
                "Step %d: the domain %r runs short. Its share of a batch is %.3g prompts. It has %d in use, and about "
                "%d of them would give a mixed group. Add prompts to it, or lower its share of the mix.",
                self.step,
                name,
                places,
                domain.in_use,
                round(domain.supply),
            )
        elif left > 2 * places:
            domain.short = False

    def note(self, event: str, **details: Any) -> None:
        self.schedule.append({"step": self.step, "event": event, **details})

    def note_prompt(self, event: str, id: Id) -> None:
        if not self.schedule or (self.schedule[-1]["step"], self.schedule[-1]["event"]) != (self.step, event):
            self.note(event, ids=[])
        self.schedule[-1]["ids"].append(id)

    def metrics(self) -> dict[str, float]:
        return {
            "rollouts": self.rollouts,
            "silent_so_far": self.silent / max(self.groups, 1),
            "in_use": self.in_use,
            "supply": self.supply,
            "stage": max(self.stage, 0),
        }

    def _watch_supply(self) -> None:
        batches = self.supply / self.batch
        peak = self.peak_supply / self.batch
        low = max(2, min(LOW_BATCHES, peak / 2), peak / 10)
        alarm = 2 if batches < 1 else 1 if batches < low else 0
        if alarm > self.alarm:
            self.alarm = alarm
            event = "dry" if alarm == 2 else "low" if batches < _NARROW_SHARE * peak else "narrow"
            supply, (state, remedy) = round(self.supply), _ALARMS[event]
            self.note(event, supply=supply)
            log.warning(
                "Step %d: the band %s. About %d of the %d prompts in use would still give a mixed group, "
                "and a batch takes %d. Add prompts of the right difficulty (see `passband replenish`), or %s.",
                self.step,
                state,
                supply,
                self.in_use,
                self.batch,
                remedy,
            )
        elif batches > 1.5 * low:
            self.alarm = 0
