"""The `passband` command: parsing and printing only."""

import errno
import os
import sys

from cyclopts import App, CycloptsError, Parameter

from passband._support.logging import printed_notes
from passband.errors import AwaitingResults, PassbandError

# A command's module loads only when it runs, so that `passband --help` is quick.
COMMANDS = {
    "demo": "Build a small prompt set with a small real model.",
    "build": "Turn pools into a training set. Run it again to resume.",
    "inspect": "Show how a pool is read.",
    "audit": "Recheck a prompt set against its provenance and ledger.",
    "decontaminate": "Remove eval items and duplicates from pools.",
    "verify": "Score rows of `response` and `gold`.",
    "export": "Write a set or a bucket for a trainer.",
    "plan": "Steps, generations and silent groups for a training budget.",
    "review": "Review the never-solved prompts.",
    "select": "Rank prompts from training history.",
    "replenish": "Say what the pool will run out of, and draw new prompts.",
    "report": "Rewrite report.html.",
}
_DISK_FULL = (
    ". The disk that holds the output, or the temporary folder (TMPDIR), is full. What was stored is safe: "
    "free some space, then run the same command again."
)


def parser() -> App:
    app = App(
        name="passband",
        help="Choose the prompts that teach in reinforcement learning from verifiable rewards.",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        result_action="return_value",
    )
    for rank, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"passband.cli.{name}:{name}", name=name, help=summary, sort_key=rank)
    return app


def main(arguments: list[str] | None = None) -> None:
    try:
        with printed_notes():
            parser()(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        print(f"passband: {_explain(error)}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("\npassband: interrupted. What was stored is safe; the same command resumes.", file=sys.stderr)
        sys.exit(130)
    except AwaitingResults as waiting:
        print(waiting)
        sys.exit(3)
    except PassbandError as error:
        sys.exit(f"passband: {error}")
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        sys.exit(f"passband: {error}{_DISK_FULL * full}")


def _explain(error: Exception) -> str:
    from pydantic import ValidationError

    from passband.recipe import Recipe

    cause = error.__cause__ or error.__context__
    return Recipe.explain(cause, flags=True) if isinstance(cause, ValidationError) else str(error)
