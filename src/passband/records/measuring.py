"""What the provenance says about measuring."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

Method: TypeAlias = Literal["fixed", "curtailed", "adaptive"]
Stopped: TypeAlias = Literal["done", "keep", "budget", "sample"]

Z_90 = 1.645
"""Half of a 90% range, in standard deviations."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Estimate(_Record):
    """An expected value and a 90% range."""

    value: float
    low: float
    high: float


class PoolShares(_Record):
    """The shares of the pool, measured or not, that are below, in and above the band."""

    below: Estimate
    inside: Estimate
    above: Estimate


class Projection(_Record):
    """The full build, as a sample predicts it. The sample's own rollouts are included."""

    sampled: int
    prompts: int
    rollouts: Estimate
    tokens: Estimate
    kept: Estimate


class DomainRecord(_Record):
    """One domain of a mix."""

    share: float
    prompts: int
    """Those that could be measured."""
    measured: int
    rollouts: int
    in_band: int
    kept: int
    short: int
    """If it ran out: how many more in-band prompts it needs for its share of `keep`, or to match the other domains."""
    in_band_share: Estimate | None
    """Of its prompts, measured or not."""
    precision: float | None


class MeasuringRecord(_Record):
    method: Method
    """`curtailed` stops a prompt as soon as the verdict of `matched` fixed rollouts is certain."""
    matched: int
    """The fixed number of rollouts that was used, or whose accuracy was matched."""
    graded: bool = False
    """Whether any rollout earned partial credit. Pass rates are then mean rewards."""
    reward_levels: list[int] = []
    """If so, how many rollouts earned about 0, 1/60, ..., 1."""
    stopped: Stopped
    measured: int
    rollouts: int
    tokens: int
    shortfall: int = 0
    """How many prompts fewer than `keep` were found."""
    price: float | None = None
    """What a rollout had to be worth at the end, in misplaced prompts."""
    misplaced: float | None = None
    """Expected share of the measured prompts that is on the wrong side of the band's ends."""
    misplaced_fixed: float | None = None
    """The same, had each been given `matched` rollouts."""
    precision: float | None = None
    """Expected share of the kept prompts that is truly in the band."""
    trust: dict[str, float] = {}
    """For `text`, `column` and `earlier`: the share of the variance in difficulty that it explains."""
    distribution: list[float] = []
    """The learned share of the pool in each tenth of the pass rate."""
    shares: PoolShares | None = None
    """Estimated where some prompts were not measured, or were given up on."""
    projection: Projection | None = None
    domains: dict[str, DomainRecord] = {}
    """Under a mix."""
