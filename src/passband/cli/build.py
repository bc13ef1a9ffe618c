"""passband build"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from passband.cli.options import given
from passband.recipe import Acting, Building, Framing, Matching, Measuring, Reading, Serving, Verifying
from passband.recipe.base import typed


def build(
    *pools: str,
    eval: tuple[str, ...] = (),
    config: Path | None = None,
    add: Annotated[tuple[str, ...], Parameter(group="The set")] = (),
    mix: Annotated[tuple[str, ...], Parameter(group="Measuring", negative=())] = (),
    building: Annotated[Building | None, Parameter(name="*", group="The set", negative_bool=())] = None,
    serving: Annotated[Serving | None, Parameter(name="*", group="Policy")] = None,
    measuring: Annotated[Measuring | None, Parameter(name="*", group="Measuring")] = None,
    framing: Annotated[Framing | None, Parameter(name="*", group="Prompt template")] = None,
    verifying: Annotated[Verifying | None, Parameter(name="*", group="Verifying")] = None,
    acting: Annotated[Acting | None, Parameter(name="*", group="Environments")] = None,
    matching: Annotated[Matching | None, Parameter(name="*", group="Overlap and order")] = None,
    reading: Annotated[Reading | None, Parameter(name="*", group="Reading")] = None,
) -> None:
    """Turn pools into a training set. Run it again to resume.

    Parameters
    ----------
    pools
        The candidate prompts: files, folders or hf:NAME. Put them before the flags. Options for one pool follow
        its name, as in `pool.csv::prompt=task::gold=result`.
    eval
        An eval suite to keep out of the set.
    config
        A TOML recipe, or a build folder whose recipe to use again. Flags override it, and `--offline=false` turns
        one of its switches off.
    add
        A new batch of prompts, after the recipe's pools.
    mix
        A domain's share of the set, as in `math=0.6`. Repeat it for each domain.
    """
    from passband.building import build as run

    groups = building, serving, measuring, framing, verifying, acting, matching, reading
    settings = {name: value for group in groups for name, value in given(group).items()}
    if mix:
        settings["mix"] = mix
    for name in settings.keys() & {"chat_template_kwargs", "environment_options"}:
        settings[name] = typed(settings[name])
    print(run(*pools, eval=eval, config=config, add=add, **settings))
