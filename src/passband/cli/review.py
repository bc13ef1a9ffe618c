"""`passband review`."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, validators

from passband.errors import PassbandError

if TYPE_CHECKING:
    from passband.reviewing.page import Sitting
    from passband.reviewing.queue import Item

_INSTEAD, _CHOICE, _EVIDENCE = "Instead of the page", "Which prompts", "Evidence"
_POSITIVE = validators.Number(gt=0)


def review(
    folder: Path,
    /,
    *,
    list: Annotated[bool, Parameter(group=_INSTEAD, negative=())] = False,
    export: Annotated[Path | None, Parameter(group=_INSTEAD)] = None,
    import_: Annotated[Path | None, Parameter(name="--import", group=_INSTEAD)] = None,
    estimates: Annotated[bool, Parameter(group=_INSTEAD, negative=())] = False,
    compare: Annotated[tuple[str, ...], Parameter(group=_INSTEAD)] = (),
    sample: Annotated[int | None, Parameter(group=_CHOICE, validator=_POSITIVE)] = None,
    bucket: Annotated[Literal["never_solved", "prompts"] | None, Parameter(group=_CHOICE)] = None,
    redraw: Annotated[bool, Parameter(group=_CHOICE, negative=())] = False,
    limit: Annotated[int | None, Parameter(group=_CHOICE, validator=_POSITIVE)] = None,
    reviewed: Annotated[bool, Parameter(group=_CHOICE, negative=())] = False,
    add: Annotated[Path | None, Parameter(group=_CHOICE)] = None,
    top_up: Annotated[int | None, Parameter(group=_EVIDENCE, validator=validators.Number(gte=0))] = None,
    endpoint: Annotated[tuple[str, ...], Parameter(group=_EVIDENCE)] = (),
    verifier: Annotated[str | None, Parameter(group=_EVIDENCE)] = None,
    second_verifier: Annotated[str | None, Parameter(group=_EVIDENCE)] = None,
    ask_model: Annotated[str | None, Parameter(group=_EVIDENCE)] = None,
    ask_endpoint: Annotated[str | None, Parameter(group=_EVIDENCE)] = None,
    ask_key_env: Annotated[str, Parameter(group=_EVIDENCE)] = "OPENAI_API_KEY",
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
    sample
        Take a random sample of this size in place of the queue. A larger size continues the same sample.
    bucket
        The bucket to sample. Default: never_solved.
    redraw
        Draw a new sample from the bucket as it is now.
    limit
        List, export and ask a model about only so many prompts.
    reviewed
        List and export the prompts that have a verdict too.
    add
        Queue the prompts that this file's `id` column names, such as the output of `passband select`.
    top_up
        Bring the first so many prompts to 16 rollouts. Default: 200; the page does it as you go. 0 draws none.
    endpoint
        Where the build's policy is served now. Repeat for several.
    verifier
        Allow the build's own `module:function` to run. Separate several with commas.
    second_verifier
        Another verifier to look at rejected rollouts, such as math-verify.
    ask_model
        A stronger model to ask about the first 200 prompts. Its opinions are marked as model-labelled.
    ask_endpoint
        That model's server.
    ask_key_env
        The environment variable that holds that server's key.
    reviewer
        The name to save with verdicts. Default: your user name.
    port
        The page's port on 127.0.0.1. Default: a free one.
    browser
        Open the page in a browser.
    """
    from passband.files import json_line
    from passband.recipe import Serving
    from passband.records.folder import Folder
    from passband.reporting import report
    from passband.reviewing import Desk, comparing, estimates_of, opinions, sheets, topping

    if sum(map(bool, (list, export, import_, estimates, compare))) > 1:
        raise PassbandError("Give only one of --list, --export, --import, --estimates and --compare.")
    if bool(ask_model) != bool(ask_endpoint):
        raise PassbandError("--ask-model and --ask-endpoint go together: name the model and its server.")
    if export:
        sheets.check_destination(export)
    adviser = ask_model and Serving.of(model=ask_model, endpoint=ask_endpoint, api_key_env=ask_key_env)
    sampled = (bucket or "never_solved") if sample or bucket or redraw else None
    if estimates:
        print(estimates_of(Folder(folder)) or "There are no verdicts yet.")
        return

    with Desk(folder, reviewer=reviewer, verifier=verifier, second_verifier=second_verifier) as desk:
        if add:
            _say(f"{desk.add(add):,} prompts of {add} are in the queue.")
        if compare:
            print(*comparing.compare(desk, compare), sep="\n")
            return
        if import_:
            _say(f"Saved {len(sheets.import_sheet(desk, import_)):,} new verdicts from {import_}.")
        else:
            drawn = desk.sample(sampled, sample, redraw=redraw) if sampled else None

            def chosen() -> "Sequence[Item]":
                items = desk.queue.ranked() if drawn is None else drawn
                return [item for item in items if reviewed or not desk.reviews_of(item)][:limit]

            if list or export or top_up:
                topping.top_up_first(desk, chosen, top_up, endpoint)
            if adviser:
                opinions.ask_model(desk, chosen()[: limit or topping.FIRST], adviser)
            if list:
                sys.stdout.buffer.writelines(json_line(desk.describe(item)) for item in chosen())
                sys.stdout.flush()
                return
            if export:
                sheets.export_sheet(desk, items := chosen(), export)
                _say(
                    f"Wrote {len(items):,} prompts. Once it is filled in: passband review {folder} --import {export}"
                )
                return
            from passband.reviewing.page import Sitting

            with Sitting(desk, view=sampled, top_up=top_up != 0, endpoint=endpoint) as sitting:
                _serve(sitting, port, browser)
    report(folder)
    if found := estimates_of(Folder(folder)):
        print(found)
        _say(f"To apply the verdicts: passband build --config {folder}")


def _serve(sitting: "Sitting", port: int, browser: bool) -> None:
    import os
    import signal
    import threading
    import webbrowser

    from passband.reviewing.page import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with serving(sitting, port) as address, suppress(KeyboardInterrupt):
        print(address, flush=True)
        if sitting.desk.judge is None:
            _say(f"Corrections cannot be checked or saved. {sitting.desk.no_judge}")
        _say("Open that address to review. Each verdict is saved at once. Press Ctrl-C to finish.")
        # Without a desktop, Python would start a text browser in this terminal.
        if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
            webbrowser.open(address)
        threading.Event().wait()


def _say(text: str) -> None:
    print(text, file=sys.stderr)
