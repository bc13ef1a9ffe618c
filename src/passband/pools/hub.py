"""Datasets on the Hugging Face Hub, pinned to a commit."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import orjson

from passband._support.files import replacing
from passband._support.logging import log
from passband.errors import PassbandError, require_extra
from passband.pools import formats
from passband.pools.folders import license_of, pick_splits
from passband.pools.values import Row
from passband.recipe import Source

VERSION = 1
"""Part of each stored listing's name, so that a release never reads another format."""
_BLOCK_BYTES = 2**20
"""The least that one request fetches of a streamed file. Set by judgement."""


class Listing(NamedTuple):
    """What one configuration of a dataset holds at one commit."""

    repository: str
    commit: str
    config: str
    splits: dict[str, list[str]]
    license: str | None


class Split(NamedTuple):
    listing: Listing
    name: str
    files: list[str]
    """Their names in the repository."""


def find_split(source: Source, role: str) -> Split:
    require_extra("hub", f"Reading {source.path}", "datasets")
    name, _, revision = source.path.removeprefix("hf:").partition("@")
    with _fetching(source):
        listing = _listing(name, source.revision or revision or None, source.config)
    splits = pick_splits(listing.splits, source, role)
    return Split(listing, "+".join(splits), [path for split in splits for path in listing.splits[split]])


def download(split: Split, source: Source) -> dict[str, Path]:
    """Fetch the split's files. A file at a commit is found on disk with no request."""
    from huggingface_hub import hf_hub_download

    repository, commit = split.listing.repository, split.listing.commit
    with _fetching(source):
        return {
            path: Path(hf_hub_download(repository, path, repo_type="dataset", revision=commit))
            for path in split.files
        }


def streamed_rows(split: Split, source: Source) -> Iterator[Row]:
    """The split's rows. Of a large file that is not on disk, only the parts that are read are fetched."""
    from huggingface_hub import HfFileSystem, try_to_load_from_cache

    repository, commit = split.listing.repository, split.listing.commit
    for path in split.files:
        remote = f"datasets/{repository}@{commit}/{path}"
        with _fetching(source):
            on_disk = try_to_load_from_cache(repository, path, revision=commit, repo_type="dataset")
            if isinstance(on_disk, str) or HfFileSystem().size(remote) <= _BLOCK_BYTES:
                yield from formats.rows_of(download(split._replace(files=[path]), source)[path], source)
            else:
                with HfFileSystem().open(remote, block_size=_BLOCK_BYTES) as file:
                    yield from formats.rows_of(Path(path), source, file)


@contextmanager
def _fetching(source: Source) -> Iterator[None]:
    try:
        yield
    except PassbandError:
        raise
    except Exception as error:  # the Hub's client, its HTTP library and `datasets` share no base class
        raise PassbandError(
            f"Cannot fetch {source.path}: {str(error).strip() or type(error).__name__}\n"
            f"Check the name and the network, and HF_TOKEN for a private or gated dataset. Options go after "
            f"the name, as in {source.path.partition('@')[0]}::config=CONFIG::split=SPLIT::revision=BRANCH"
        ) from None


def _listing(name: str, revision: str | None, config: str | None) -> Listing:
    """The Hub's listing, or the last one if the revision is a commit or the Hub does not answer."""
    from huggingface_hub import HfApi

    stored = _stored_at(name, revision, config)
    last = Listing(**orjson.loads(stored.read_bytes())) if stored.exists() else None
    if last and re.fullmatch("[0-9a-f]{40}", revision or ""):
        return last
    try:
        info = HfApi().dataset_info(name, revision=revision, timeout=30)
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if not last or status in (401, 403, 404):
            raise
        log.warning("hf:%s: the Hub cannot be reached. Reading commit %s, as last time.", name, last.commit)
        return last
    if last and last.commit == info.sha:
        return last
    listing = Listing(
        info.id, str(info.sha), *_files_by_split(info.id, str(info.sha), config), license_of(info.card_data)
    )
    for names in product({revision, listing.commit}, {config, listing.config}):
        # A cache that is mounted read-only still serves its files.
        with suppress(OSError), replacing(_stored_at(name, *names)) as file:
            file.write(orjson.dumps(listing._asdict()))
    return listing


def _files_by_split(repository: str, commit: str, config: str | None) -> tuple[str, dict[str, list[str]]]:
    """The configuration's name, and its files. passband reads them itself: `datasets` turns `007` into 7."""
    import datasets

    found = datasets.load_dataset_builder(repository, config, revision=commit).config
    return found.name, {
        str(split): [unquote(url.partition(f"@{commit}/")[2]) for url in urls]
        for split, urls in found.data_files.items()
    }


def _stored_at(name: str, revision: str | None, config: str | None) -> Path:
    """Beside the Hub's own cache, so that a copy of HF_HOME carries the listings with the files."""
    from huggingface_hub import constants

    key = sha256(orjson.dumps([name, revision or "main", config])).hexdigest()
    return Path(constants.HF_ASSETS_CACHE, "passband", f"listing-v{VERSION}-{key[:32]}.json")
