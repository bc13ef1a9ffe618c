"""`passband inspect`."""

import sys
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Annotated

from passband._support.wording import shortened
from passband.cli.options import FLAGS, SWITCH, given
from passband.recipe import Reading, Recipe
from passband.recipe.verifying import Verifying
from passband.types import Origin, Prompt, Removal, as_messages, text_of

if TYPE_CHECKING:
    from passband.pools import Pool
    from passband.verifiers import Judge

HUB_ROWS = 1000
"""How many rows of a Hub dataset a summary reads. Set by judgement."""
_CAUSES_SHOWN = 10
"""For each reason. Set by judgement."""
_COPIES = {
    "duplicate": "repeats an earlier row",
    "conflicting_gold": "copies of the prompt have different golds",
}


def inspect(
    pool: str,
    /,
    *more: str,
    jsonl: Annotated[bool, SWITCH] = False,
    set_aside: Annotated[bool, SWITCH] = False,
    suite: Annotated[bool, SWITCH] = False,
    rows: int = 3,
    settings: Annotated[Reading | None, FLAGS] = None,
    verifying: Annotated[Verifying | None, FLAGS] = None,
) -> None:
    """Show how a pool is read, and what a build would set aside.

    Parameters
    ----------
    pool
        A file, a folder or hf:NAME. Options for it alone follow it, as in pool.csv::gold=Result.
    more
        Further pools, as a build would read them after the first.
    jsonl
        Print `id`, `prompt`, `gold` and `verifier` for every row.
    set_aside
        Print `id`, `verifier`, `reason` and `detail` for every row that a build would set aside.
    suite
        Read it as an eval suite, which needs no golds.
    rows
        How many rows to show.
    """
    from passband._support.files import print_jsonl
    from passband.pools.inspecting import read_as
    from passband.verifiers import Judge

    limit = None if jsonl or set_aside else max(rows, HUB_ROWS)
    recipe = Recipe.of(pools=[pool, *more], **given(settings), **given(verifying))
    prompts = read_as([pool, *more], recipe, suite=suite, hub_rows=limit)
    with prompts, Judge(recipe) as judge:
        name = judge.name_for
        if jsonl and not set_aside:
            print_jsonl(
                {"id": p.id, "prompt": p.prompt, "gold": p.gold, "verifier": name(p)}
                | ({"tools": p.tools} if p.tools else {})
                for p in prompts
            )
        else:
            from passband.building.screening import Forecast, forecast
            from passband.building.tools import tool_notes

            removed, refusal = Forecast({}, None) if suite else forecast(prompts, judge)
            if set_aside:
                print_jsonl(
                    {
                        "id": p.id,
                        "verifier": name(p),
                        "reason": removed[at].reason,
                        "detail": removed[at].detail,
                    }
                    for at, p in enumerate(prompts)
                    if at in removed
                )
                if refusal:
                    raise refusal
            else:
                lines = _sources(prompts, None if suite else judge, limit) + _causes(prompts, removed)
                lines += [] if suite else tool_notes(prompts)
                lines += [f"A build would stop. {refusal}"] if refusal else []
                for at, prompt in enumerate(prompts[: max(rows, 0)]):
                    lines += ["", *_row(prompt, "" if suite else name(prompt), removed.get(at))]
                sys.stdout.buffer.write(_printable("\n".join(lines) + "\n").encode(errors="replace"))
    sys.stdout.flush()


def _sources(prompts: "Pool", judge: "Judge | None", limit: int | None) -> list[str]:
    verifiers: dict[str, Counter[str]] = defaultdict(Counter)
    if judge:
        for prompt in prompts:
            verifiers[prompt.source][judge.name_for(prompt)] += 1
    lines = []
    for origin in prompts.origins:
        facts = {"config": origin.config, "split": origin.split, "revision": origin.revision}
        facts["licence"] = origin.declared_license or origin.card_license
        facts["verifiers"] = ", ".join(f"{name} {n:,}" for name, n in verifiers[origin.name].most_common())
        lines.append(f"{origin.name}: {_extent(origin, limit)}")
        lines += [f"  {name:<9} {value}" for name, value in {**origin.mapping, **facts}.items() if value]
    return lines


def _extent(origin: Origin, limit: int | None) -> str:
    if origin.rows == limit and (origin.location or "").startswith("hf:"):
        return f"the first {origin.rows:,} rows (--jsonl and --set-aside download them all)"
    return f"{origin.rows:,} rows"


def _causes(prompts: "Pool", removed: dict[int, Removal]) -> list[str]:
    """One line for each cause, with a row that shows it. Rare causes of one reason share a line."""
    reasons: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, removal in sorted(removed.items()):
        reasons[removal.reason][_COPIES.get(removal.reason, removal.detail)].append(at)
    lines = []
    for reason, causes in reasons.items():
        ranked = sorted(causes.items(), key=lambda cause: -len(cause[1]))
        if rare := [at for _, places in ranked[_CAUSES_SHOWN:] for at in places]:
            ranked[_CAUSES_SHOWN:] = [("other causes, which --set-aside lists", rare)]
        lines += [
            f"{len(places):,} to set aside: {cause} ({reason}; see row {prompts[places[0]].id})"
            for cause, places in ranked
        ]
    return lines


def _row(prompt: Prompt, verifier: str, removal: Removal | None) -> list[str]:
    from passband.pools.images import urls_in

    shown = [("id", prompt.id), *((m["role"], text_of(m)) for m in as_messages(prompt.prompt))]
    shown += [("images", "\n".join(urls_in(prompt.prompt)))]
    shown += [("tools", ", ".join(tool["function"]["name"] for tool in prompt.tools or ()))]
    shown += [("gold", prompt.gold), ("subject", prompt.subject or ""), ("verifier", verifier)]
    shown += [("set aside", removal.detail if removal else ""), ("columns", ", ".join(prompt.columns))]
    return [f"{name:<9} {_excerpt(text)}" for name, text in shown if text or name == "gold"]


def _printable(text: str) -> str:
    """A pool's control characters must not reach the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _excerpt(text: str) -> str:
    return shortened(text, 600).strip("\n").replace("\n", "\n" + " " * 10)
