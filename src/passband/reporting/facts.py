"""The sections of a build's report that restate its provenance."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from passband._support.files import sha256_of
from passband._support.wording import moment, of_all, shortened, spoken
from passband.records import provenance
from passband.records.folder import Folder
from passband.records.provenance import Fact, SourceFacts
from passband.reporting.page import MOST_ROWS, Block, Paragraph, Table


def plain(value: Any) -> str:
    """A setting or a fact, as a line of text."""
    if isinstance(value, datetime):
        return moment(value)
    return shortened(_spelled(value), 900) or "none"


def _spelled(value: Any, nested: bool = False) -> str:
    if isinstance(value, Mapping):
        given = {key: each for key, each in value.items() if each not in (None, [], {})}
        if not nested and any(isinstance(each, Mapping) for each in given.values()):
            return "\n".join(f"{key} – {_spelled(each)}" for key, each in given.items())
        text = "; ".join(f"{key}: {_spelled(each, True)}" for key, each in given.items())
    elif isinstance(value, list | tuple):
        text = ", ".join(_spelled(each, True) for each in value)
    elif isinstance(value, float):
        return str(float(f"{value:.6g}"))
    else:
        return str(value).lower() if isinstance(value, bool) else str(value)
    return f"({text})" if nested else text


def provenance_of(folder: Folder) -> Iterator[Block]:
    record = folder.provenance
    yield Paragraph(
        "A fact is observed if passband saw it, declared if the user stated it, and not measurable if nothing could "
        "reveal it. `provenance.json` holds all of them in full, and `passband audit` rechecks the set against it."
    )
    sources = [
        *(("pool", each) for each in record.sources),
        *(("eval suite", each) for each in record.suites),
    ]
    yield Table(
        f"Pools and eval suites, as the build read them.{of_all(MOST_ROWS, len(sources))}",
        ("Name", "Origin", "Licence", "Rows"),
        [_source(role, source) for role, source in sources[:MOST_ROWS]],
        3,
    )
    facts = {name: fact for name, fact in record.policy if isinstance(fact, Fact)}
    facts |= {
        name: getattr(record, name)
        for name in ("verifier", "band", "seed", "started", "finished", "machine", "packages")
    }
    rows = [_fact(name, fact) for name, fact in facts.items()]
    if record.environment:
        rows.append(("Environment", plain(record.environment.model_dump()), "observed"))
    for name, given in (("Imported rollouts", record.imports), ("Priors", record.priors)):
        if given:
            rows.append((name, plain([file.location for file in given]), "observed"))
    if record.policy.unsent:
        rows.append(("Left to the server", ", ".join(record.policy.unsent), "observed"))
    if leaks := record.decontamination.value:
        encoder = plain({"name": leaks.encoder, "sha256": leaks.encoder_revision})
        rows.append(("Encoder", encoder, "observed" if leaks.encoder_revision else "declared"))
    yield Table("The policy, the verifier and the run.", ("Fact", "Value", "Status"), rows, 3)
    settings = record.recipe.model_dump(mode="json", exclude_defaults=True, exclude={"pools", "eval"})
    rows_of_recipe = [(name, plain(value)) for name, value in settings.items()]
    yield Table(
        "The recipe's settings that differ from the defaults.", ("Setting", "Value"), rows_of_recipe, 2
    )
    files = [(name, output.sha256, f"{output.rows:,}") for name, output in record.outputs.items()]
    files.append((provenance.FILE, sha256_of(folder.path / provenance.FILE), ""))
    yield Table(
        "The files that this report describes, as they were when it was written.",
        ("File", "SHA-256", "Rows"),
        files,
        2,
    )


def _source(role: str, source: SourceFacts) -> tuple[str, ...]:
    mapping = "; ".join(f"{field}: {column}" for field, column in source.mapping.items())
    part = ", ".join(filter(None, (source.config.value, source.split.value)))
    lines = f"{source.location or 'rows in memory'} ({part})", source.revision.value or "", mapping
    return (
        f"{shortened(source.name)}\n({role})",
        "\n".join(shortened(line, 200) for line in lines),
        f"{shortened(source.license.value or '')}\n({spoken(source.license.status)})".strip(),
        f"{source.rows.value or 0:,}",
    )


def _fact(name: str, fact: Fact[Any]) -> tuple[str, str, str]:
    value = "–" if fact.value is None else plain(fact.value)
    if name == "packages" and fact.value:
        value = ", ".join(f"{package} {version}" for package, version in fact.value.items())
    return spoken(name).capitalize().replace("Gpu", "GPU"), value, spoken(fact.status)
