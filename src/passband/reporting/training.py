"""The report of a training run."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from passband._support.files import sha256_of
from passband._support.wording import counted, of_all, percent, shortened, spoken
from passband.curriculum.log import FOLDER, GROUPS
from passband.history import History, read_history
from passband.history.files import files_of
from passband.records import provenance
from passband.records.publishing import REPORT
from passband.reporting import charts
from passband.reporting.facts import plain
from passband.reporting.page import MOST_ROWS, Block, Page, Paragraph, Series, Table
from passband.reporting.settings import Reporting
from passband.reporting.timeline import FLAT, INSIDE, Timeline
from passband.types import Band

_MOST_BANDS_NAMED = 8
_MOST_FILES = 10
_KINDS = (
    Series("none solved", charts.RUST),
    Series("below the band", charts.SAND),
    Series("in the band", charts.TEAL),
    Series("above the band", charts.PALE_BLUE),
    Series("all solved", charts.BLUE),
    Series("one partial reward", charts.GREY),
)
_ALARMS = {"narrow": "the band is narrow", "low": "the band is running dry", "dry": "the band has run dry"}


def training_page(path: Path, **settings: Any) -> tuple[Page, Path]:
    """The page, and where it belongs. `settings` are the fields of `Reporting`."""
    asked = Reporting.of(**settings)
    sizes = {file: file.stat().st_size for file in files_of(path)[:_MOST_FILES]}
    run = read_history(path, solved_by=asked.solved_by, solved_at=asked.solved_at)
    time, log = Timeline(run, asked.band), run.files[0]
    if log.name == GROUPS and not log.with_name(provenance.FILE).exists():
        home = log.with_name(REPORT)
    else:
        # Neither another log's report nor a build's is overwritten.
        home = path / REPORT if path.is_dir() else path.with_name(f"{path.stem}.{REPORT}")
    folder = home.resolve().parent
    title = (folder.parent if folder.name == FOLDER else folder).name if home.name == REPORT else path.stem
    kind = f"Curriculum recipe {run.record['recipe']}" if "recipe" in run.record else f"{run.format} log"
    rollouts = f", of {counted(int(run.rollouts.sum()), 'rollout')}" * (run.format != "trace")
    page = Page(
        "training report",
        shortened(title),
        f"{shortened(kind)} · {time.unit}s {time.first:,} to {time.last:,}",
        [
            (f"{len(run.step):,}", f"groups{rollouts}"),
            (percent(time.silent.mean()), "of groups were silent"),
            (percent((time.kind == INSIDE).mean()), "of groups were in the band"),
            (f"{len(run.ids):,}", "distinct prompts drawn"),
        ],
        _abstract(run, time),
        {
            "Silent groups": _silence(run, time),
            "Band occupancy": _occupancy(time),
            "Domains": _domains(run, time),
            "Prompts and retirements": _prompts(run, time),
            "Schedule": _schedule(time),
            "Provenance": _provenance(run, asked, sizes),
        },
    )
    return page, home


def _abstract(run: History, time: Timeline) -> str:
    text = f"{percent(run.rollouts[time.silent].sum(), run.rollouts.sum())} of the rollouts went into silent groups."
    if (quarter := (time.last - time.first + 1) // 4) > 0:
        early, late = run.step < time.first + quarter, run.step > time.last - quarter
        silent = [percent(time.silent[part].mean()) for part in (early, late)]
        solved = [percent(run.reward[part].sum(), run.rollouts[part].sum()) for part in (early, late)]
        text += (
            f" From the first quarter of the run ({counted(int(early.sum()), 'group')}) to the last ({late.sum():,}), "
            f"the silent share went from {silent[0]} to {silent[1]}, "
            f"and the {time.rate} of the drawn prompts from {solved[0]} to {solved[1]}."
        )
    if alarm := next((event for event in reversed(time.events) if event["event"] in _ALARMS), None):
        text += f" At step {alarm['step']:,} the curriculum warned that {_ALARMS[alarm['event']]}."
    return f"{text} {run.leaves_out}".strip()


def _silence(run: History, time: Timeline) -> Iterator[Block]:
    axes = time.axes("Share")
    time.draw_mean(axes, Series(f"{time.rate} of the drawn prompts", charts.GREY), run.reward / run.rollouts)
    if not run.used.all():
        time.draw_mean(axes, Series("groups left out of the loss", charts.SAND), 1 - run.used)
    time.draw_mean(axes, Series("silent groups", charts.PLUM), time.silent)
    yield axes.plot(
        f"The share of generated groups that were silent: all of their rollouts earned the same. The {time.rate} is "
        "that of the prompts that were drawn, so it is no measure of the policy's progress."
        + time.pooling("A hollow point")
    )


def _occupancy(time: Timeline) -> Iterator[Block]:
    axes = time.axes("Share of groups")
    kinds = _KINDS if time.graded else _KINDS[:FLAT]
    axes.areas(time.edges, {series: time.share(time.kind == kind) for kind, series in enumerate(kinds)})
    time.ring_thin(axes)
    (_, first), *later = time.bands.items()
    axes.divide([step - 0.5 for step, _ in later], [f"{low:g}–{high:g}" for low, high in time.bands.values()])
    bands = _rates(first) + "".join(
        f"; from step {step:,}, {_rates(band)}" for step, band in later[:_MOST_BANDS_NAMED]
    )
    if len(later) > _MOST_BANDS_NAMED:
        bands += f"; and {len(later) - _MOST_BANDS_NAMED:,} more"
    yield axes.plot(
        f"Groups by their observed {time.rate}, against {time.band_origin}: {bands}."
        + " Dashed lines mark the changes." * bool(later)
        + " A group is a small sample: a prompt whose true pass rate is in the band often gives a group outside it."
        + time.pooling("A column with a ring")
    )


def _domains(run: History, time: Timeline) -> Iterator[Block]:
    if not run.domains:
        return
    names, of_prompt = np.unique([run.domains.get(str(id), "") for id in run.ids], return_inverse=True)
    domain, mix = of_prompt[run.prompt], run.record.get("mix") or {}
    groups, silent, inside, reward, rollouts = (
        np.bincount(domain, values)
        for values in (None, time.silent, time.kind == INSIDE, run.reward, run.rollouts)
    )
    rows = [
        (
            shortened(names.item(at), 40) or "no domain",
            f"{groups[at]:,}",
            percent(groups[at], len(domain)),
            percent(mix[names[at]]) if names[at] in mix else "–",
            percent(silent[at], groups[at]),
            percent(inside[at], groups[at]),
            percent(reward[at], rollouts[at]),
        )
        for at in np.argsort(-groups, kind="stable")[:MOST_ROWS].tolist()
    ]
    yield Table(
        "Each domain's groups. Its share of them stands beside its share in the curriculum's mix. Groups that were "
        f"left out of the loss count too.{of_all(len(rows), len(names))}",
        ("Domain", "Groups", "Share", "Mix", "Silent", "In the band", time.rate.capitalize()),
        rows,
    )


def _prompts(run: History, time: Timeline) -> Iterator[Block]:
    first_span = np.full(run.prompt.max() + 1, len(time.groups))
    np.minimum.at(first_span, run.prompt, time.span)
    curves = {
        Series("distinct prompts drawn", charts.TEAL): np.bincount(first_span, minlength=len(time.groups))
    }
    totals = Counter[str]()
    for name, series in (
        ("retired", Series("retirements", charts.BLUE)),
        ("returned", Series("returns", charts.RUST)),
    ):
        if events := [event for event in time.events if event["event"] == name]:
            spans = (
                np.clip([event["step"] for event in events], time.first, time.last) - time.first
            ) // time.width
            curves[series] = np.bincount(spans, [len(event["ids"]) for event in events], len(time.groups))
            totals[name] = int(curves[series].sum())
    visits, pool = np.bincount(run.prompt), run.record.get("prompts")
    yield Paragraph(
        f"The run drew {counted(len(visits), 'distinct prompt')}{f' of {pool:,}' if pool else ''}; the median one "
        f"gave {counted(int(np.median(visits)), 'group')} and the most used one {visits.max():,}. "
        f"The effective number of prompts, (Σ groups)² / Σ groups², is {visits.sum() ** 2 / (visits @ visits):,.0f}. "
        + (
            f"The curriculum made {counted(totals['retired'], 'retirement')} of prompts that kept being solved, and "
            f"undid {totals['returned']:,} after a failure."
            if totals
            else "No retirement is recorded."
        )
    )
    axes = time.axes("Prompts so far", max(curve.sum() for curve in curves.values()))
    for series, curve in curves.items():
        time.draw(axes, series, curve.cumsum())
    again = " A prompt whose retirement has run out may be retired, and counted, again." * bool(totals)
    yield axes.plot(
        f"Running totals of prompts, by the {time.unit} in which each was first drawn or was retired.{again}"
    )


def _schedule(time: Timeline) -> Iterator[Block]:
    events = [event for event in time.events if "ids" not in event]
    shown = events if len(events) <= MOST_ROWS else events[: MOST_ROWS // 2] + events[-MOST_ROWS // 2 :]
    if shown:
        yield Table(
            f"Band changes, warnings and changes of settings.{of_all(len(shown), len(events))}",
            ("Step", "Event"),
            [(f"{event['step']:,}", _told(event)) for event in shown],
            2,
        )


def _told(event: dict[str, Any]) -> str:
    kind = event["event"]
    if kind == "stage":
        return f"Stage {event['stage'] + 1} begins" + (
            f", with the band {_rates(event['band'])}" if event["band"] else ""
        )
    if kind in _ALARMS:
        return f"{_ALARMS[kind].capitalize()}: about {event['supply']:,.0f} prompts would still give a mixed group"
    if kind == "short":
        domain = shortened(event["domain"])
        return f"The domain {domain} runs short: about {event['supply']:,} prompts would give a mixed group"
    if kind == "measured":
        return f"New measurements of {counted(event['prompts'], 'prompt')} are added, as of step {event['at_step']:,}"
    return f"{spoken(kind).capitalize()}: {plain({k: v for k, v in event.items() if k not in ('step', 'event')})}"


def _provenance(run: History, asked: Reporting, sizes: dict[Path, int]) -> Iterator[Block]:
    """`sizes` are those of the log's first files before it was read."""
    facts: dict[str, Any] = {"solved read from": run.solved_from, "solved at": asked.solved_at}
    facts |= {name: value for name, value in run.record.items() if name not in ("schedule", "version")}
    rows = [(spoken(name), plain(value)) for name, value in facts.items() if value not in (None, [])]
    if rows:
        yield Table("How the log was written and read.", ("Fact", "Value"), rows[:MOST_ROWS], 2)
    files = []
    for file, size in sizes.items():
        digest = sha256_of(file)
        grew = "none: the file changed while it was read"
        files.append((shortened(str(file.resolve()), 200), digest if file.stat().st_size == size else grew))
    yield Table(
        f"The log, as it was when this report was written.{of_all(len(files), len(run.files))}",
        ("File", "SHA-256"),
        files,
        2,
    )


def _rates(band: Band | list[float]) -> str:
    return f"{band[0]:g} to {band[1]:g}"
