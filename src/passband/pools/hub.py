"""Datasets on the Hugging Face Hub, pinned to a commit."""

import re
from contextlib import suppress
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import orjson

from passband._support.files import replacing
from passband._support.logging import log
from passband.errors import PassbandError, require_extra
from passband.pools.folders import license_of, pick_splits
from passband.recipe import Source

VERSION = 1
"""Part of each stored listing's name, so that a release never reads another format."""


class Listing(NamedTuple):
    """What one configuration of a dataset holds at one commit."""

    repository: str
    commit: str
    config: str
    splits: dict[str, list[str]]
    license: str | None


class Download(NamedTuple):
    files: dict[str, Path]
    """By their names in the repository."""
    commit: str
    config: str
    split: str
    license: str | None


def download(source: Source, role: str) -> Download:
    """Fetch one configuration's split, or find it on disk."""
    require_extra("hub", f"Reading {source.path}", "datasets")
    from huggingface_hub import hf_hub_download

    name, _, revision = source.path.removeprefix("hf:").partition("@")
    try:
        listing = _listing(name, source.revision or revision or None, source.config)
        splits = pick_splits(listing.splits, source, role)
        # A file at a commit is found on disk with no request.
        files = {
            path: Path(
                hf_hub_download(listing.repository, path, repo_type="dataset", revision=listing.commit)
            )
            for split in splits
            for path in listing.splits[split]
        }
    except PassbandError:
        raise
    except Exception as error:  # the Hub's client, its HTTP library and `datasets` share no base class
        raise PassbandError(
            f"Cannot fetch {source.path}: {str(error).strip() or type(error).__name__}\n"
            f"Check the name and the network, and HF_TOKEN for a private or gated dataset. Options go after "
            f"the name, as in hf:{name}::config=CONFIG::split=SPLIT::revision=BRANCH"
        ) from None
    return Download(files, listing.commit, listing.config, "+".join(splits), listing.license)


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
