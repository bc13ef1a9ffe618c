"""Signs that a whole source was misread. Each stops a build before its first rollout."""

import ast
import json
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from passband.errors import PassbandError, VerifierFailed
from passband.pools import Pool, names
from passband.pools.golds import marked
from passband.types import Prompt, Removal, Rollout, Verdict, question_of
from passband.verifiers import Judge

FEWEST_LOST = 5
"""Fewer rows than this may contradict each other by mistake, even in a tiny source. Set by judgement."""

REFERENCES_TRIED = 12
REFERENCES_NEEDED = 3
"""Published solutions have faults of their own. If 30% of them fail, a sound source is refused once in 5,000."""
_ROWS_SEARCHED = 96

_WORKED = ("solution", "solutions", "referencesolution")
_PROGRAMS = (*_WORKED, "canonicalsolution", "completion", "code")


def refuse_collapse(
    pool: Pool, prompts: Sequence[Prompt], copies: Mapping[int, Removal], judge: Judge
) -> None:
    """Most of a source's rows share their prompts but not their golds, so the prompt is in another column.

    `copies` are by position in `prompts`. Rows that truly repeat have one gold, and do not count.
    """
    lost: Counter[str] = Counter()
    tests: dict[tuple[str, str], set[int]] = defaultdict(set)
    example: dict[str, Prompt] = {}
    for position, removal in copies.items():
        prompt, match = prompts[position], removal.match or {}
        if match.get("pool") != prompt.source:
            continue
        if removal.reason == "conflicting_gold":
            lost[prompt.source] += 1
        elif judge.name_for(prompt) == "code":  # different tests are never called a conflict
            seen = tests[prompt.source, match["id"]]
            lost[prompt.source] += bool(seen) and hash(prompt.gold) not in seen
            seen.add(hash(prompt.gold))
        else:
            continue
        example.setdefault(prompt.source, prompt)
    suspects = {source for source, count in lost.items() if count >= FEWEST_LOST}
    sizes = Counter(prompt.source for prompt in prompts) if suspects else {}
    for origin in pool.origins:
        if origin.name in suspects and 2 * lost[origin.name] > sizes[origin.name]:
            shown = example[origin.name]
            raise PassbandError(
                f"{origin.name} collapses into duplicates: most of its {sizes[origin.name]:,} rows repeat another "
                f"row's prompt with a different gold. The prompt was read from `{origin.mapping['prompt']}`, as in "
                f"{question_of(shown.prompt)[:80]!r}. Name the column that holds the problem with --prompt-column, "
                f"or join several with a template. The other columns are: {', '.join(shown.columns) or 'none'}."
            )


def try_references(
    pool: Pool, removed: Collection[int], judge: Judge, columns: Collection[str] | None = None
) -> None:
    """Judge some of each source's own solutions. If nearly all fail, a policy's right answers would too.

    Solutions are taken only from `columns`, if given.
    """
    start = 0
    for origin in pool.origins:
        spread = range(start, start + origin.rows, max(origin.rows // _ROWS_SEARCHED, 1))
        # Every eighth first, so that the few that are tried come from all over the source.
        rows = (pool[at] for offset in range(8) for at in spread[offset::8] if at not in removed)
        start += origin.rows
        solved, failed = 0, []
        for prompt, column, verdict in islice(_verdicts(rows, judge, columns), REFERENCES_TRIED):
            solved += verdict.solved
            failed += [] if verdict else [(prompt.id, column, verdict.reason)]
            if solved >= REFERENCES_NEEDED:
                break
        else:
            if len(failed) >= REFERENCES_NEEDED and len(failed) > 3 * solved:
                row, column, reason = failed[0]
                raise PassbandError(
                    f"{origin.name}: {len(failed)} of the {len(failed) + solved} reference solutions that were tried "
                    f"fail their own golds. For the `{column}` of row {row}, {reason[:200]}. The golds were read "
                    f"from `{origin.mapping.get('gold')}`. Name the right column with --gold-column, or another "
                    f"--verifier. If `{column}` does not hold right solutions, name the columns to keep with --columns."
                )


def _verdicts(
    rows: Iterator[Prompt], judge: Judge, columns: Collection[str] | None
) -> Iterator[tuple[Prompt, str, Verdict]]:
    """A solution that gives no answer in the form that the settings require says nothing about its gold."""
    for prompt in rows:
        if found := _reference(prompt, judge.name_for(prompt), columns):
            with suppress(VerifierFailed):
                verdict = judge.judge(prompt, Rollout(f"</think>{found[1]}"))
                if verdict.outcome != "no_answer":
                    yield prompt, found[0], verdict


def _reference(prompt: Prompt, verifier: str, columns: Collection[str] | None) -> tuple[str, str] | None:
    """A column, and its solution as a response. A user's verifier or a judge may cost money, and is not asked."""
    wanted = {"code": _PROGRAMS, "math": _WORKED, "choice": _WORKED}.get(verifier, ())
    for column, value in prompt.columns.items():
        if columns is not None and column not in columns:
            continue
        if verifier == "code" and column == "extra_info" and isinstance(value, dict):
            value = value.get("reference")  # Guru
        elif names.folded(column) not in wanted:
            continue
        text = _first(value)
        if verifier == "code":
            if program := _program(text, question_of(prompt.prompt)):
                return column, program
        elif marked(text):
            return column, text
    return None


def _first(value: object) -> str:
    if isinstance(value, str) and value.startswith('["'):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, str) else ""


def _program(text: str, question: str) -> str | None:
    """None for another language than Python. HumanEval's solutions continue their prompts."""
    if "```python" in text:
        return text
    source = question + text if text.startswith((" ", "\t")) else text
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    is_program = any(not isinstance(node, ast.Expr) or isinstance(node.value, ast.Call) for node in body)
    return f"```python\n{source}\n```" if is_program else None
