"""`passband verify`."""

import sys
from collections import Counter
from typing import Annotated, Any

from passband._support.wording import spoken
from passband.cli.options import FLAGS
from passband.errors import PassbandError
from passband.recipe.verifying import Verifying


def verify(
    file: str,
    /,
    *,
    response_column: str = "response",
    gold_column: str = "gold",
    ray: str | None = None,
    settings: Annotated[Verifying | None, FLAGS] = None,
) -> None:
    """Score rows of `response` and `gold`. Prints one JSON line a row, in order.

    Parameters
    ----------
    file
        Rows in any format that a pool may have. `id`, `prompt`, `verifier` and `truncated` are used if present.
    response_column
        The column that holds the response.
    gold_column
        The column that holds the reference answer.
    ray
        A Ray cluster's HOST:PORT, to run code and your own verifiers on.
    """
    from passband._support.files import json_line
    from passband.cluster import joined
    from passband.pools import read_rows
    from passband.types import Verdict
    from passband.verifiers import Judge
    from passband.verifiers.scoring import score_rows

    outcomes: Counter[str] = Counter()
    with joined(ray) as cluster, (cluster.judge if cluster else Judge)(settings or Verifying()) as judge:
        scored = score_rows(read_rows(file), judge, response=response_column, gold=gold_column)
        for number, (row, verdict) in enumerate(scored, 1):
            line: dict[str, Any] = {"row": number} | ({"id": row["id"]} if "id" in row else {})
            if isinstance(verdict, Verdict):
                line |= {"solved": verdict.solved, **verdict._asdict(), "reward": verdict.reward}
                del line["partial"]
            else:
                line |= {
                    "solved": None,
                    "outcome": "failed",
                    "answer": None,
                    "reason": str(verdict),
                    "score": None,
                    "reward": None,
                }
            outcomes[line["outcome"]] += 1
            sys.stdout.buffer.write(json_line(line))
    sys.stdout.buffer.flush()
    others = "".join(f", {n:,} {spoken(outcome)}" for outcome, n in outcomes.items() if outcome != "solved")
    print(f"{outcomes['solved']:,} of {outcomes.total():,} solved{others}", file=sys.stderr)
    if outcomes["failed"]:
        raise PassbandError(f"{outcomes['failed']:,} rows have no verdict. Each one's `reason` says why.")
