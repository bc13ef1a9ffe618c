"""A folder of data files, its splits and its card."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from passband._support.files import sha256_of
from passband._support.logging import log
from passband.errors import PassbandError
from passband.pools import formats
from passband.recipe import Source

_NOT_DATA = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json", "metadata.json"}
_SPLITS = {"train": "train", "training": "train", "test": "test", "eval": "test", "validation": "validation"}
_SPLITS |= dict.fromkeys(("valid", "val", "dev"), "validation")


def data_files(folder: Path) -> list[Path]:
    """In the order of their names. Hidden files and a spreadsheet's lock files are not data."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(
        folder / path
        for path in found
        if formats.split_name(path)[1] in formats.SUFFIXES
        and path.name not in _NOT_DATA
        and not any(part.startswith((".", "~$", "__MACOSX", "cache-")) for part in path.parts)
    )


def sha256_of_files(files: Iterable[tuple[str, Path]]) -> str:
    """One hash for several files' names and bytes."""
    listing = b"".join(os.fsencode(f"{sha256_of(path)}  {name}\n") for name, path in files)
    return hashlib.sha256(listing).hexdigest()


def source_sha256(location: str) -> str:
    """The hash that `Origin.sha256` holds for a local file or folder."""
    path = Path(location)
    if not path.is_dir():
        return sha256_of(path)
    return sha256_of_files((file.relative_to(path).as_posix(), file) for file in data_files(path))


def pick_splits(available: Collection[str], source: Source, role: str) -> list[str]:
    """A pool is the train split. A suite is every split that is not for training, since each may be reported on."""
    if source.split:
        wanted = source.split.split("+")
    elif len(available) == 1:
        wanted = list(available)
    else:
        wanted = ["train"] if role == "pool" else [name for name in available if not _is_training(name)]
    if not wanted:
        raise PassbandError(
            f"{source.path} has only training splits: {', '.join(available)}. If one of them is your eval "
            f"suite, name it, as in {source.path}::split={next(iter(available), 'test')}"
        )
    if not set(wanted) <= set(available):
        raise PassbandError(
            f"{source.path} has no split {'+'.join(wanted)!r}. Its splits are: {', '.join(available)}. "
            f"Name one, as in {source.path}::split={next(iter(available))}"
        )
    if not source.split and len(wanted) < len(available):
        log.warning("%s: reading %s, of the splits %s.", source.path, "+".join(wanted), ", ".join(available))
    return wanted


def _is_training(split: str) -> bool:
    """As `auxiliary_train` and `train_sft` are, but not `constrained` or `train_test`."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", split)}
    kinds = {_SPLITS.get("train" if word in ("pretrain", "trainset") else word) for word in words}
    return kinds - {None} == {"train"}


def chosen_files(folder: Path, source: Source, role: str) -> tuple[list[Path], str | None]:
    """The files to read, and their split if their names give one."""
    for record, kind in (("provenance.json", "build"), ("selection.json", "selection")):
        if (folder / record).exists():
            raise PassbandError(
                f"{folder} is a {kind}'s folder. Name one of its files, such as prompts.jsonl."
            )
    root = folder / source.config if source.config else folder
    files = data_files(root)
    if not files:
        raise PassbandError(f"{root} holds no data files ({', '.join(formats.SUFFIXES)}).")
    splits = _SPLITS | {name.lower(): name for name in (source.split or "").split("+") if name}
    by_split: dict[str, list[Path]] = {}
    for file in files:
        name = file.relative_to(root).as_posix().lower()
        named = (
            split
            for word, split in splits.items()
            if re.search(rf"(?<![a-z]){re.escape(word)}(?![a-z])", name)
        )
        by_split.setdefault(next(named, ""), []).append(file)
    if "" in by_split and not (source.split in by_split or (role == "pool" and "train" in by_split)):
        return files, source.split  # a collection of files, rather than one dataset in splits
    if not source.split and role == "pool" and "" in by_split:
        log.warning("%s: leaving out any files named as test or validation splits.", folder)
        return sorted(by_split["train"] + by_split[""]), None
    by_split.pop("", None)
    wanted = pick_splits(by_split, source, role)
    return [file for name in wanted for file in by_split[name]], "+".join(wanted)


def license_of(card: Any) -> str | None:
    """The licence in a dataset card's metadata."""
    value = card.get("license") if card else None
    if value == "other":
        value = card.get("license_name") or value
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value or "")
    return None if text in ("", "unknown") else text


def card_license(folder: Path) -> str | None:
    readme = folder / "README.md"
    if not readme.is_file():
        return None
    import yaml  # type: ignore[import-untyped, unused-ignore]

    header = re.match(r"\s*---\n(.*?)\n---", readme.read_text("utf-8-sig", "replace"), re.DOTALL)
    try:
        card = yaml.safe_load(header[1]) if header else None
    except yaml.YAMLError:
        log.warning("%s: the card's metadata is not valid YAML, so its licence was not read.", readme)
        return None
    return license_of(card) if isinstance(card, dict) else None
