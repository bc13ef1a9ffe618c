"""Scoring a stream of rows, in order, with the rows that wait on other processes or a network overlapped."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any

from passband.errors import PassbandError, VerifierFailed, VerifierUnavailable
from passband.recipe.verifying import BUILT_IN
from passband.types import Prompt, Rollout, Verdict
from passband.verifiers.golds import as_gold
from passband.verifiers.judge import Judge, as_response

Row = Mapping[str, Any]
Scored = tuple[Row, Verdict | VerifierFailed]


def score_rows(
    rows: Iterable[Row], judge: Judge, *, response: str = "response", gold: str = "gold"
) -> Iterator[Scored]:
    """Each row with its verdict, or with the failure that kept it from getting one."""

    def score(row: Row, prompt: Prompt, rollout: Rollout) -> Scored:
        if not prompt.gold.strip() and judge.name_for(prompt) in BUILT_IN:
            return row, VerifierFailed("The gold is empty.")
        try:
            return row, judge.judge(prompt, rollout)
        except VerifierUnavailable:
            raise
        except VerifierFailed as failure:
            return row, failure

    waiting: deque[Future[Scored]] = deque()
    try:
        for number, row in enumerate(rows, 1):
            if response not in row or gold not in row:
                row = {name.lower(): value for name, value in row.items()} | dict(row)
            if missing := [name for name in (response, gold) if name not in row]:
                raise PassbandError(
                    f"Row {number} has no `{missing[0]}`. Its columns are: {', '.join(row)}. "
                    "Name the right ones with --response-column and --gold-column."
                )
            task = (row, _prompt_of(row, gold, response), _rollout_of(row, response))
            if waiting or judge.blocks(task[1]):
                waiting.append(judge.submit(task[1], score, *task))
            else:
                yield score(*task)
            while waiting and (waiting[0].done() or len(waiting) > 4 * judge.capacity):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for call in waiting:
            call.cancel()


def _prompt_of(row: Row, gold: str, response: str) -> Prompt:
    question = row.get("prompt") or row.get("question") or row.get("problem") or ""
    columns = {name: value for name, value in row.items() if name not in (gold, response)}
    content = question if isinstance(question, str | list) else str(question)
    return Prompt(
        str(row.get("id", "")),
        content,
        as_gold(row[gold]),
        verifier=row.get("verifier") or None,
        columns=columns,
    )


def _rollout_of(row: Row, response: str) -> Rollout:
    truncated = str(row.get("truncated")).lower() in ("true", "1") or row.get("finish_reason") == "length"
    return Rollout(as_response(row[response]), 0, truncated)
