"""Reading pools and suites."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import orjson

from passband.errors import PassbandError
from passband.pools import formats
from passband.pools.domains import with_domains
from passband.pools.ids import UniqueNames, hashed_id
from passband.pools.image_columns import ImageReader, media_keys
from passband.pools.images import Images, name_of
from passband.pools.mapping import Role, RowMapper
from passband.pools.pool import Pool
from passband.pools.sources import (
    NamedRows,
    SourceLike,
    files_at,
    is_stored,
    local_path,
    open_stored,
    rows_in_memory,
)
from passband.pools.tools import TOOL_KEYS, take_tools
from passband.pools.values import BadRow, Row, encoded
from passband.recipe import Reading, Source
from passband.text.messages import has_images
from passband.types import Origin, Suite


def read_pools(
    sources: Sequence[SourceLike],
    settings: Reading,
    *,
    need_gold: bool = True,
    hub_rows: int | None = None,
    images_in: Path | None = None,
    stateful: bool = False,
) -> Pool:
    """Every row of every source, in order, with distinct ids. Rows that lack a prompt or a gold are kept.

    With `hub_rows`, only so many rows of a Hub dataset are fetched. Images are stored in the folder `images_in`,
    or else in a temporary one. `stateful` rows are tasks, whose columns an environment reads.
    """
    if not sources:
        raise PassbandError("No pool was given. Name at least one file, folder or hf:NAME.")
    images = Images(images_in)
    reader, ids = _Reader(settings, "pool", need_gold, hub_rows, images.add, stateful), UniqueNames()
    pool = Pool(chain.from_iterable(reader.lines(source, ids) for source in sources))
    pool.origins, pool.images = reader.origins, images
    return pool


def read_suites(
    sources: Sequence[SourceLike], settings: Reading, *, hub_rows: int | None = None
) -> list[Suite]:
    """Eval sets. They need no golds, but one without prompts would protect nothing, and is refused."""
    reader, suites = _Reader(settings, "suite", need_gold=False, hub_rows=hub_rows, keep_image=name_of), []
    for source in sources:
        with Pool(reader.lines(source, UniqueNames())) as pool:
            suite = Suite(reader.origins[-1], list(pool))
        if not any(item.text.strip() for item in suite.items):
            raise PassbandError(
                f"The suite {suite.origin.name} is empty: no row has text in "
                f"{suite.origin.mapping['prompt']}. Name the prompt's column with --eval-prompt-column."
            )
        suites.append(suite)
    return suites


def read_rows(source: SourceLike) -> Iterator[Row]:
    """Plain rows of any format, as JSON values. A CSV cell is text, and so is an answer such as `3.10`."""
    options = Source.parse(source) if is_stored(source) else Source(path="rows")
    if not is_stored(source):
        rows = rows_in_memory(source, options, "pool")
    elif options.path.startswith("hf:"):
        rows, _ = open_stored(options, "pool")
    else:
        files, _ = files_at(local_path(options), options, "pool")
        rows = chain.from_iterable(formats.rows_of(file, options) for file in files)
    count = 0
    try:
        for row in rows:
            yield orjson.loads(encoded(row))
            count += 1
    except BadRow as error:
        raise PassbandError(f"{options.path}, row {count + 1}: {error}") from None


def _image_folders(origin: Origin) -> list[Path]:
    """Where a source's paths start. A Hub dataset names no file of this machine."""
    if (origin.location or "").startswith("hf:"):
        return []
    path = Path(origin.location or Path.cwd())
    folder = path if path.is_dir() else path.parent
    # The earlier outputs of a build share its images.
    return [folder, folder / "images", *([folder.parent.parent] if folder.parent.name == "history" else [])]


class _Reader:
    """Reads sources of one role, and gives each a name of its own."""

    def __init__(
        self,
        settings: Reading,
        role: Role,
        need_gold: bool,
        hub_rows: int | None,
        keep_image: Callable[[bytes], str],
        stateful: bool = False,
    ) -> None:
        self.settings, self.role, self.need_gold = settings, role, need_gold
        self.hub_rows, self._keep_image, self._stateful = hub_rows, keep_image, stateful
        self.origins: list[Origin] = []
        self._names = UniqueNames()

    def lines(self, value: SourceLike, ids: UniqueNames) -> Iterator[bytes]:
        """The source's rows as `Pool` stores them. Its origin is added once they are all read."""
        stored = is_stored(value)
        source = self.settings.applied_to(Source.parse(value if stored else self.role), self.role)
        if stored:
            rows, origin = open_stored(source, self.role, self.hub_rows)
        else:
            called = value.name if isinstance(value, NamedRows) else self.role
            rows, origin = rows_in_memory(value, source, self.role), Origin(called, None, 0, "", {})
        name = self._name(source, origin)
        mapper = RowMapper(source, self.role, self.need_gold, self._stateful)
        rows, domains = with_domains(rows, source, name)
        images = ImageReader(_image_folders(origin), self._keep_image)
        digest, count = hashlib.sha256(), 0
        try:
            for own_id, prompt, gold, subject, verifier, columns in mapper.parts(rows):
                tools = None if TOOL_KEYS.isdisjoint(columns) else take_tools(columns)
                if media_keys(tuple(columns)) or (type(prompt) is not str and has_images(prompt)):
                    prompt = images.attached(prompt, columns)
                if not stored:
                    parts = (own_id, prompt, gold, subject, verifier, columns)
                    digest.update(encoded((*parts, tools) if tools else parts))
                state = orjson.loads(encoded((gold, columns))) if self._stateful and not own_id else None
                row_id = ids.claim(own_id or hashed_id(prompt, tools, state))
                row = row_id, prompt, gold, name, subject, source.verifier or verifier, columns, tools
                yield encoded((*row, next(domains), source.max_tokens))
                count += 1
        except BadRow as error:
            raise PassbandError(f"{source.path}, row {count + 1}: {error}") from None
        if not count:
            raise PassbandError(f"The {self.role} {source.path} is empty: it has no rows. Check the file.")
        if source.domain_column:
            mapper.mapping["domain"] = source.domain_column
        sha256 = origin.sha256 or digest.hexdigest()
        self.origins.append(replace(origin, name=name, rows=count, sha256=sha256, mapping=mapper.mapping))

    def _name(self, source: Source, origin: Origin) -> str:
        name = source.name or origin.name
        if not source.name and origin.location and any(name == other.name for other in self.origins):
            on_hub = origin.location.startswith("hf:")
            name = f"{name}/{origin.config}" if on_hub else f"{Path(origin.location).parent.name}/{name}"
        return self._names.claim(name)
