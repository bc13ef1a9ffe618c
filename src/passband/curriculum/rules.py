"""A curriculum's settings, and presets of them for the published methods. Users name a preset with `recipe=`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from passband.errors import PassbandError
from passband.recipe.base import Settings


def _ordered(band: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= band[0] <= band[1] <= 1:
        raise ValueError(f"give two pass rates from 0 to 1, the lower first, not {band}")
    return band


Rates = Annotated[tuple[float, float], AfterValidator(_ordered)]


class Rules(Settings):
    """Which prompts are drawn, which groups count, and when a prompt is retired."""

    order: Literal["promise", "shuffle"] = "promise"
    """`promise`: favours the prompts likely to give a mixed group. `shuffle`: each once a pass, at random."""
    rest: int = Field(40, ge=0)
    """Steps over which a prompt regains its promise after use."""
    breadth: float = Field(1.0, ge=0)
    """A prompt's promise is divided by 1 + breadth * its earlier uses. More spreads the draws over more prompts."""
    lean: float = Field(1.0, ge=-5, le=5)
    """The rise in log-odds that a prompt is assumed to make. More favours harder ones."""
    retry: float = Field(0.0, ge=0, le=1)
    """The most of the draws that goes to giving unsolved prompts another chance, longest waiting first."""
    retry_after: int = Field(50, ge=1)
    """Steps that such a prompt waits at least."""
    half_life: float = Field(200, gt=0)
    """Steps after which a rollout counts half."""
    carry: float = Field(0.7, ge=0, le=1)
    """The weight that a prompt's earlier rollouts keep when a new group arrives."""

    keep: Rates | None = None
    """Leave out prompts whose pass rate, as measured before training, is outside this band."""
    bands: tuple[Rates, ...] = ()
    """The band to draw from in each stage; the last one stays. Never-solved prompts are left out."""
    stage_steps: int | None = Field(None, ge=1)
    """Steps in a stage. Default: as many as one pass over the prompts in use takes."""

    replay: float = Field(0.0, ge=0, le=1)
    """The most of a batch that goes to rested prompts whose last group was near 0.5."""
    replay_band: Rates = (0.25, 0.75)
    """What counts as near 0.5."""
    replay_cap: int = Field(15, ge=1)
    """The most times that one prompt is replayed."""

    admit: Rates | None = None
    """A group belongs in the loss if it is mixed and, where this is set, its pass rate is in this band."""
    drop: bool = False
    """Have the trainer mask the other groups. Otherwise they still carry any shaped reward and KL term."""
    refills: int = Field(0, ge=0)
    """The most further rounds of generation that the trainer spends on replacing them. Implies `drop`."""

    retire_at: float | None = Field(1.0, gt=0, le=1)
    """A group with at least this pass rate counts towards retirement. None: no group does."""
    retire_after: int = Field(24, ge=1)
    """Rollouts in an unbroken run of such groups that retire a prompt."""
    retire_for: float | None = Field(2, gt=0)
    """Passes over the pool until a retired prompt may be drawn again. None: for good."""
    prune: bool = False
    """At the end of each stage, retire the prompts that it always solved."""

    def counts_to_retirement(self, mean_reward: float) -> bool:
        return self.retire_at is not None and mean_reward >= self.retire_at

    def changes_from(self, saved: Mapping[str, Any]) -> dict[str, Any]:
        """The rules in effect that differ from the saved ones."""
        unused = {"breadth", "lean"} if self.order == "shuffle" else None
        rules = self.model_dump(mode="json", exclude=unused)
        return {name: value for name, value in rules.items() if saved[name] != value}


_PLAIN: dict[str, Any] = {"order": "shuffle", "retire_at": None, "retire_for": None}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "uniform": _PLAIN,
    "static": {**_PLAIN, "keep": (0.2, 0.8)},
    "balanced": {**_PLAIN, "admit": (0.2, 0.8), "refills": 10},
    "dapo": {**_PLAIN, "refills": 10},
    "scalerl": {**_PLAIN, "drop": True, "retire_at": 0.9, "retire_after": 1},
    "skywork": {**_PLAIN, "keep": (0.001, 0.999), "drop": True, "prune": True},
    "replay": {**_PLAIN, "replay": 0.75, "rest": 10},
    "harder": {"bands": ((0.3, 0.8), (0.2, 0.65), (0.1, 0.5))},
}


def rules_for(preset: str, **settings: Any) -> Rules:
    if preset not in PRESETS:
        raise PassbandError(f"There is no curriculum recipe {preset!r}. Use one of: {', '.join(PRESETS)}.")
    return Rules.of(**{**PRESETS[preset], **settings})
