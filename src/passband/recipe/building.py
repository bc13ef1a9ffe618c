"""The recipe of a build: every group of settings in one flat schema."""

from pydantic import ConfigDict, Field

from passband.recipe.base import Location, Settings, Several
from passband.recipe.framing import Framing
from passband.recipe.matching import Matching
from passband.recipe.measuring import Measuring
from passband.recipe.policy import Serving
from passband.recipe.reading import Reading, Source
from passband.recipe.verifying import Verifying

# These change how or where a build runs, and never what it selects.
OPERATIONAL = frozenset(
    {
        "out",
        "ray",
        "endpoint",
        "concurrency",
        "max_truncated",
        "api_key_env",
        "retries",
        "request_timeout",
        "outage_timeout",
    }
)


class Building(Settings):
    """What a build reads, writes and records."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    out: Location | None = None
    """The build folder."""
    no_eval: bool = False
    """Build without an eval suite. The provenance says so."""
    name: str | None = None
    """The set's name. Default: the folder's."""
    license: str | None = None
    """The licence of pools that have no dataset card."""
    from_: Location | None = Field(None, alias="from")
    """An earlier build, for another policy or checkpoint, as a prior."""
    columns: Several[str] | None = None
    """The source's columns to carry into the outputs. Repeat for several. Default: all."""
    max_truncated: float = Field(0.5, ge=0, le=1)
    """Stop early if more than this share of the first rollouts is cut off. 1 never stops."""
    ray: str | None = None
    """A Ray cluster's HOST:PORT, or `auto`, to run decontamination, verification and an in-process policy on."""


class Recipe(Matching, Verifying, Framing, Reading, Measuring, Serving, Building):
    """Everything that decides a build."""

    pools: Several[Source] = ()
    eval: Several[Source] = ()

    def changes_from(self, earlier: "Recipe") -> list[str]:
        """A line for each setting that differs and can matter."""
        old, new = (r.model_dump(mode="json", exclude=set(OPERATIONAL)) for r in (earlier, self))
        for dumped, recipe in ((old, earlier), (new, self)):
            for key in ("pools", "eval"):
                sources = (source.model_dump(exclude_defaults=True) for source in getattr(recipe, key))
                dumped[key] = [source if len(source) > 1 else source["path"] for source in sources]
        return [f"{key}: {old[key]!r} -> {new[key]!r}" for key in new if old[key] != new[key]]
