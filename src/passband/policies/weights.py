"""Finding a checkpoint's files on this machine, and hashing them."""

import asyncio
import contextlib
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from passband._support.files import cache_folder, replacing, sha256_of
from passband.policies.background import abandonable

_FILES_HASHED_AT_ONCE = 4
# What decides a completion besides the tensors. Trainer state and notes in the same folder do not.
_COMPANIONS = (
    "config.json",
    "adapter_config.json",
    "generation_config.json",
    "params.json",
    "tokenizer*",
    "tekken.json",
    "vocab.*",
    "merges.txt",
    "added_tokens.json",
    "special_tokens_map.json",
    "chat_template.*",
)
_TENSORS = ("*.safetensors", "*model*.bin", "consolidated*.pt*")


def checkpoint_files(path: Path) -> list[Path]:
    """The files that make up the checkpoint at `path`. Empty if there is none, or if it cannot be read."""
    if path.suffix == ".gguf":
        shard = re.fullmatch(r"(.*)-\d{5}-of-(\d{5})", path.stem)
        names = (
            [f"{shard[1]}-{i + 1:05}-of-{shard[2]}" for i in range(int(shard[2]))] if shard else [path.stem]
        )
        files = [path.with_stem(name) for name in names]
    elif os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where a parent is not ours to read)
        tensors = next((found for pattern in _TENSORS if (found := sorted(path.glob(pattern)))), [])
        companions = sorted(
            {file for pattern in _COMPANIONS for file in path.glob(pattern) if file.is_file()}
        )
        files = tensors and tensors + companions
    else:
        files = []
    return files if all(os.access(file, os.R_OK) and file.is_file() for file in files) else []


def find_served(source: str, *, on_this_machine: bool) -> Path | None:
    """The checkpoint that a server says it loaded, if there is no doubt which files those are."""
    path = Path(source)
    if (path.is_absolute() or on_this_machine) and checkpoint_files(path):
        return path
    if not (on_this_machine and re.fullmatch(r"[\w.-]+(/[\w.-]+)?", source)):
        return None
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, f"models--{source.replace('/', '--')}", "snapshots")
    complete = [snapshot for snapshot in snapshots.glob("*") if checkpoint_files(snapshot)]
    return complete[0] if len(complete) == 1 else None


def hub_revision(path: Path) -> str | None:
    """The commit, for a checkpoint in the Hub's cache."""
    found = re.search(r"/snapshots/([0-9a-f]{40})(/|$)", path.as_posix())
    return found[1] if found else None


async def checkpoint_sha256(paths: Sequence[Path]) -> str:
    """A single file's SHA-256, or else the SHA-256 of the lines that `sha256sum` prints for the files."""
    files = [file for path in paths for file in checkpoint_files(path)]
    hashes: list[str] = []
    for start in range(0, len(files), _FILES_HASHED_AT_ONCE):
        some = files[start : start + _FILES_HASHED_AT_ONCE]
        hashes += await asyncio.gather(*(abandonable(_remembered_sha256, file) for file in some))
    if len(hashes) == 1:
        return hashes[0]
    listing = "".join(f"{digest}  {file.name}\n" for digest, file in zip(hashes, files, strict=True))
    return hashlib.sha256(os.fsencode(listing)).hexdigest()


def _remembered_sha256(file: Path) -> str:
    status = file.stat()
    # A copy can keep a file's size and mtime, but not its ctime.
    stamp = repr((str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    note = cache_folder() / "sha256-v1" / hashlib.sha256(stamp.encode()).hexdigest()
    with contextlib.suppress(OSError):
        return note.read_text()
    digest = sha256_of(file)
    with contextlib.suppress(OSError), replacing(note) as draft:
        draft.write(digest.encode())
    return digest
