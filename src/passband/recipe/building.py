"""The recipe of a build: every group of settings in one flat schema."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from passband.recipe.base import Location, Settings, Several
from passband.recipe.episodes import Acting
from passband.recipe.framing import Framing
from passband.recipe.matching import Matching
from passband.recipe.measuring import Measuring
from passband.recipe.mixing import Mixing
from passband.recipe.policy import Serving
from passband.recipe.reading import OVERRIDES, Reading, Source
from passband.recipe.verifying import BUILT_IN, Verifying

# These change how or where a build runs, and never what it selects.
OPERATIONAL = frozenset(
    {
        "out",
        "ray",
        "shards",
        "rollouts_from",  # The ledger keeps them, and the provenance lists their files.
        "endpoint",
        "concurrency",
        "max_truncated",
        "api_key_env",
        "retries",
        "request_timeout",
        "outage_timeout",
        "episode_timeout",
        "episodes_in_flight",
    }
)


class Building(Settings):
    """What a build reads, writes and records."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    out: Location | None = None
    """The folder to write the build to."""
    no_eval: bool = False
    """Build without an eval suite. The provenance records this."""
    name: str | None = None
    """The set's name. Default: the folder's."""
    license: str | None = None
    """The licence of pools that have no dataset card."""
    from_: Several[Location] = Field((), alias="from")
    """Earlier builds or training logs, whose pass rates serve as hints."""
    rollouts_from: Several[Location] = ()
    """Files or folders of this policy's rollouts, counts or batch results that were made elsewhere."""
    columns: Several[str] | None = None
    """The pool's columns to copy into the outputs. Default: all."""
    max_truncated: float = Field(0.5, ge=0, le=1)
    """Stop early if more than this share of the first rollouts is cut off. Set it to 1 never to stop."""
    shards: int = Field(1, gt=0)
    """With --offline, cut the requests into this many files of equal expected cost."""
    ray: str | None = None
    """A Ray cluster's HOST:PORT, or `auto`, to run decontamination, verification and an in-process policy on."""


class Recipe(Matching, Acting, Verifying, Framing, Reading, Mixing, Measuring, Serving, Building):
    """All the settings of a build. `Recipe.of(**settings)` checks them and makes one."""

    pools: Several[Source] = ()
    eval: Several[Source] = ()

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        for suite in self.eval:
            for name in (*OVERRIDES, "domain", "domain_column"):
                if getattr(suite, name) is not None:
                    raise ValueError(f"{suite.path} is an eval suite, and only a pool takes {name}.")
        if not self.judge_model and any(pool.verifier == "judge" for pool in self.pools):
            raise ValueError("The judge needs both --judge-model and --judge-endpoint.")
        return self

    @property
    def verifies_by_pool(self) -> bool:
        return any(pool.verifier is not None for pool in self.pools)

    def applied_to(self, source: Source, role: Literal["pool", "suite"]) -> Source:
        """Where any pool has its own verifier, the recipe's goes to the rows of the others."""
        if role == "pool" and source.verifier is None and self.verifies_by_pool:
            source = source.model_copy(update={"verifier": self.verifier})
        return super().applied_to(source, role)

    def for_judging(self) -> Self:
        """Where any pool has its own verifier, rows name theirs, and may name the functions in the recipe."""
        if not self.verifies_by_pool:
            return self
        named = (*self.row_verifiers, self.verifier, *(pool.verifier for pool in self.pools))
        allowed = tuple(dict.fromkeys(name for name in named if name and name not in BUILT_IN))
        return self.model_copy(update={"verifier": None, "row_verifiers": allowed})

    def framed_as(self, source: Source) -> Self:
        """The recipe as it frames the rows of one of its pools."""
        own = {name: value for name in Framing.model_fields if (value := getattr(source, name)) is not None}
        unset = {name: Framing.model_fields[name].default for name, value in own.items() if not value}
        return self.model_copy(update=own | unset)

    def changes_from(self, earlier: "Recipe") -> list[str]:
        """A line for each setting that differs and can matter."""
        old, new = (r.model_dump(mode="json", exclude=set(OPERATIONAL)) for r in (earlier, self))
        for dumped, recipe in ((old, earlier), (new, self)):
            for key in ("pools", "eval"):
                sources = (source.model_dump(exclude_defaults=True) for source in getattr(recipe, key))
                dumped[key] = [source if len(source) > 1 else source["path"] for source in sources]
        return [f"{key}: {old[key]!r} -> {new[key]!r}" for key in new if old[key] != new[key]]
