"""passband plan"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import orjson

from passband._support.wording import counted, text_table
from passband.cli.options import FLAGS, SWITCH, given
from passband.recipe.training import Training

if TYPE_CHECKING:
    from passband.planning import Limit, Plan

_MOST_IDS = 3


def plan(
    path: Path | None = None,
    /,
    *,
    json: Annotated[bool, SWITCH] = False,
    settings: Annotated[Training | None, FLAGS] = None,
) -> None:
    """Work out the steps, rollouts and silent groups of a training run, before you start it.

    Parameters
    ----------
    path
        A build folder. Without one, give --prompts, --steps or --generations.
    json
        Print the plan as JSON, with the id of every prompt that a shorter limit would move.
    """
    from passband import planning

    result = planning.plan(path, **given(settings))
    if json:
        print(orjson.dumps(asdict(result), default=lambda row: row._asdict()).decode())
    else:
        print("\n\n".join(_sections(result)))


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n  ".join([title, *text_table(header, rows)])


def _sections(plan: "Plan") -> Iterable[str]:
    from passband.curriculum.fixed_sets import advice

    tokens = f", about {plan.tokens:,} tokens" if plan.tokens else ""
    yield (
        f"{plan.prompts:,} prompts, {plan.passes:,.4g} {'pass' if plan.passes == 1 else 'passes'}, "
        f"{plan.batch_size:,} prompts a step, groups of {plan.group_size:,}:\n"
        f"  {counted(plan.steps, 'step')}, {plan.generations:,} generations{tokens}"
    )
    yield advice(plan.prompts, plan.batch_size, plan.steps)
    yield _table(
        "Expected share of silent groups, at the start of training",
        ["group size", "generations", *plan.group_sizes[0].silent],
        (
            [
                f"{row.group_size:,}",
                f"{row.generations:,}",
                *(f"{share:.1%}" for share in row.silent.values()),
            ]
            for row in plan.group_sizes
        ),
    )
    yield _table(
        "Size against passes, for the same steps (more prompts and fewer passes guard against reward hacking)",
        ["passes", "prompts"],
        ([str(size.passes), f"{size.prompts:,}"] for size in plan.sizes),
    )
    if plan.limits:
        yield _table(
            "A shorter --max-tokens, on the stored rollouts",
            ["max tokens", "rollouts cut", "tokens saved", "in the set", "leave the band", "enter it"],
            map(_limit_row, plan.limits),
        )
    moved = [
        f"  At {limit.max_tokens:,}, {verb}: {', '.join(map(repr, ids[:_MOST_IDS]))}{', ...' * (len(ids) > _MOST_IDS)}"
        for limit in plan.limits
        for verb, ids in (("leaving", limit.leave), ("entering", limit.enter))
        if ids
    ]
    if moved:
        yield "\n".join(["Placements that would flip (--json lists them all)", *moved])


def _limit_row(limit: "Limit") -> list[str]:
    shares = (
        "-" if share is None else f"{share:.1%}" for share in (limit.cut, limit.saved, limit.saved_in_set)
    )
    return [f"{limit.max_tokens:,}", *shares, f"{len(limit.leave):,}", f"{len(limit.enter):,}"]
