"""`passband inspect`."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from passband._support.wording import shortened
from passband.cli.options import FLAGS, given
from passband.recipe import Reading
from passband.types import as_messages

if TYPE_CHECKING:
    from passband.pools import Pool


def inspect(
    pool: str,
    /,
    *more: str,
    jsonl: Annotated[bool, Parameter(negative=())] = False,
    suite: Annotated[bool, Parameter(negative=())] = False,
    rows: int = 3,
    settings: Annotated[Reading | None, FLAGS] = None,
) -> None:
    """Show how a pool is read.

    Parameters
    ----------
    pool
        A file, a folder or hf:NAME. Options for it alone follow it, as in pool.csv::gold=Result.
    more
        Further pools, as a build would read them after the first.
    jsonl
        Print `id`, `prompt` and `gold` for every row.
    suite
        Read it as an eval suite, which needs no golds.
    rows
        How many rows to show.
    """
    from passband._support.files import print_jsonl
    from passband.pools import inspecting

    with inspecting.inspect(pool, *more, suite=suite, **given(settings)) as prompts:
        if jsonl:
            print_jsonl({"id": p.id, "prompt": p.prompt, "gold": p.gold} for p in prompts)
        else:
            sys.stdout.buffer.write(_summary(prompts, rows, screened=not suite).encode(errors="replace"))
    sys.stdout.flush()


def _summary(prompts: "Pool", rows: int, *, screened: bool) -> str:
    from passband.pools import screen

    lines = []
    for origin in prompts.origins:
        facts = {"config": origin.config, "split": origin.split, "revision": origin.revision}
        facts["licence"] = origin.declared_license or origin.card_license
        lines.append(f"{origin.name}: {origin.rows:,} rows")
        lines += [f"  {name:<9} {value}" for name, value in {**origin.mapping, **facts}.items() if value]
    causes = Counter(removal.detail for removal in map(screen, prompts if screened else ()) if removal)
    lines += [f"{count:,} to set aside: {cause}" for cause, count in causes.most_common(10)]
    for prompt in prompts[: max(rows, 0)]:
        shown = [("id", prompt.id), *((m["role"], m["content"]) for m in as_messages(prompt.prompt))]
        shown += [
            ("gold", prompt.gold),
            ("subject", prompt.subject or ""),
            ("verifier", prompt.verifier or ""),
        ]
        shown.append(("columns", ", ".join(prompt.columns)))
        lines += ["", *(f"{name:<9} {_excerpt(text)}" for name, text in shown if text or name == "gold")]
    # A pool's control characters must not reach the terminal.
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in "\n".join(lines)) + "\n"


def _excerpt(text: str) -> str:
    return shortened(text, 600).strip("\n").replace("\n", "\n" + " " * 10)
