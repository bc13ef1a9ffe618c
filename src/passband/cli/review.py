"""`passband review`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from passband._support.wording import counted
from passband.cli.options import given
from passband.errors import PassbandError
from passband.recipe.base import typed
from passband.reviewing.settings import Choosing, Gathering, Reviewing

if TYPE_CHECKING:
    from passband.reviewing.page import PageState

_INSTEAD, _CHOICE = "Instead of the page", "Which prompts"


def review(
    folder: Path,
    /,
    *,
    list: Annotated[bool, Parameter(group=_INSTEAD, negative=())] = False,
    export: Annotated[Path | None, Parameter(group=_INSTEAD)] = None,
    import_: Annotated[Path | None, Parameter(name="--import", group=_INSTEAD)] = None,
    estimates: Annotated[bool, Parameter(group=_INSTEAD, negative=())] = False,
    compare: Annotated[tuple[str, ...], Parameter(group=_INSTEAD)] = (),
    choosing: Annotated[Choosing | None, Parameter(name="*", group=_CHOICE, negative=())] = None,
    add: Annotated[Path | None, Parameter(group=_CHOICE)] = None,
    gathering: Annotated[Gathering | None, Parameter(name="*", group="Evidence")] = None,
    reviewer: str | None = None,
    port: int = 0,
    browser: bool = True,
) -> None:
    """Review the prompts that are never or rarely solved, on a local page. The next build applies the verdicts.

    Parameters
    ----------
    folder
        A build folder.
    list
        Print the queue as JSON Lines, most suspect first.
    export
        Write the queue as a spreadsheet, .xlsx or .csv.
    import_
        Save the verdicts of a spreadsheet that has been filled in.
    estimates
        Print each verdict's share of the buckets that were sampled.
    compare
        A verifier to compare with the reviewers' verdicts. Repeat for several.
    add
        Queue the prompts that this file's `id` column names, such as the output of `passband select`.
    reviewer
        The name to save with verdicts. Default: your user name.
    port
        The page's port on 127.0.0.1. Default: a free one.
    browser
        Open the page in a browser.
    """
    from passband._support.files import print_jsonl
    from passband.estimating import estimates_of
    from passband.records.folder import Folder
    from passband.reporting import report
    from passband.reviewing import Desk, comparing, sheets
    from passband.reviewing.listing import listed

    if sum(map(bool, (list, export, import_, estimates, compare))) > 1:
        raise PassbandError("Give only one of --list, --export, --import, --estimates and --compare.")
    if export:
        sheets.check_destination(export)
    if estimates:
        print(estimates_of(Folder(folder)) or "There are no verdicts yet.")
        return

    asked = Reviewing.of(**given(choosing), **given(gathering))
    with Desk(
        folder,
        reviewer=reviewer,
        verifier=asked.verifier,
        second_verifier=asked.second_verifier,
        environment=asked.environment,
        environment_options=typed(asked.environment_options),
    ) as desk:
        if add:
            _say(f"Queued {counted(desk.add(add), 'prompt')} of {add}.")
        if compare:
            print(*comparing.compare(desk, compare), sep="\n")
            return
        if list:
            print_jsonl(map(desk.describe, listed(desk, asked)))
            return
        if export:
            sheets.export_sheet(desk, items := listed(desk, asked), export)
            then = f"passband review {folder} --import {export}"
            _say(f"Wrote {counted(len(items), 'prompt')}. Once it is filled in: {then}")
            return
        if import_:
            _say(f"Saved {counted(len(sheets.import_sheet(desk, import_)), 'new verdict')} from {import_}.")
        else:
            from passband.reviewing.page import PageState

            # The page tops up as the reviewer goes, so only a number that was asked for is drawn ahead.
            listed(desk, asked.model_copy(update={"top_up": asked.top_up or 0}))
            with PageState(
                desk, view=asked.sampled, top_up=asked.top_up != 0, endpoint=asked.endpoint
            ) as state:
                _serve(state, port, browser)
    if found := estimates_of(Folder(folder)):
        print(found)
        _say(f"To apply the verdicts: passband build --config {folder}")
    report(folder)


def _serve(state: "PageState", port: int, browser: bool) -> None:
    import os
    import signal
    import threading
    import webbrowser

    from passband.reviewing.page import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with serving(state, port) as address, suppress(KeyboardInterrupt):
        print(address, flush=True)
        if state.desk.judge is None:
            _say(f"Corrections cannot be checked or saved. {state.desk.no_judge}")
        _say("Open that address to review. Each verdict is saved at once. Press Ctrl-C to finish.")
        # Without a desktop, Python would start a text browser in this terminal.
        if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
            webbrowser.open(address)
        threading.Event().wait()


def _say(text: str) -> None:
    print(text, file=sys.stderr)
