"""The `passband` command: parsing and printing only."""

import errno
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from inspect import getdoc
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from passband._support.logging import printed_notes
from passband.cli.arguments import one_value_per_flag
from passband.cli.help import help_page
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
    "plan": "Work out the steps, rollouts and silent groups of a training run.",
    "review": "Review the never-solved prompts.",
    "select": "Rank prompts from training history.",
    "replenish": "Say what the pool will run out of, and draw new prompts.",
    "report": "Write the report of a build or a training run.",
}
_HELP = ("--help", "-h")
_NO_EMPTY_FLAGS = Parameter(negative_iterable=(), negative_none=())
_DISK_FULL = (
    ". The disk that holds the output, or the temporary folder (TMPDIR), is full. What was stored is safe: "
    "free some space, then run the same command again."
)


def _app() -> App:
    app = App(
        name="passband",
        help="Choose the prompts that teach in reinforcement learning from verifiable rewards.",
        help_epilogue="For an example and a command's flags: passband COMMAND --help",
        default_parameter=_NO_EMPTY_FLAGS,
    )
    for rank, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"passband.cli.{name}:{name}", name=name, help=summary, sort_key=rank)
    return app


def parse(words: Sequence[str]) -> Callable[[], Any]:
    """What the command line asks for, ready to run. A mistake in it raises `CycloptsError`."""
    app, wants_help = _app(), any(word in _HELP for word in words)
    name = next((word for word in words if word not in _HELP), "")
    if name in COMMANDS and "--version" not in words:
        # Reading the docstrings takes a third of a second, and only the help needs them.
        known = app[name].assemble_argument_collection(
            default_parameter=_NO_EMPTY_FLAGS, parse_docstring=wants_help
        )
        if wants_help:
            description = str(getdoc(app[name].default_command)).partition("\n\nParameters\n")[0]
            return partial(print, help_page(name, description, known))
        words = [name, *one_value_per_flag(words[1:], known)]
    command, bound, _ = app.parse_args(words, exit_on_error=False, print_error=False)
    return partial(command, *bound.args, **bound.kwargs)


def main(arguments: list[str] | None = None) -> None:
    try:
        with printed_notes():
            parse(sys.argv[1:] if arguments is None else arguments)()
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
