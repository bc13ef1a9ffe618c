"""Finding a row's images, in its columns and its messages, and putting each in its place in the prompt."""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from passband.pools import names
from passband.pools.images import format_of
from passband.pools.values import Row, listed
from passband.text.messages import has_images, image_part, parts_in, with_parts
from passband.types import Content, Message, as_messages, as_text

MAX_IMAGE_BYTES = 32 * 2**20
MISSING = "missing"
"""The type of a part that stands for what could not be read. Its `detail` says why."""

_TAG = "<image>"
_FILE = re.compile(r"\.(?:png|jpe?g|gif|webp|bmp|svg|tiff?|avif|heic)\Z", re.IGNORECASE)
_EMBEDDED = (
    "data:",
    "iVBOR",
    "/9j/",
    "R0lGOD",
    "UklGR",
)  # The last four are PNG, JPEG, GIF and WebP in base64.
_WEB = ("http://", "https://")
_IMAGE_PARTS = ("image", "image_url", "input_image", "image_pil")
_PLACEHOLDER = {"type": "image"}


class _UnreadableImage(Exception):
    """Why a row's images cannot be sent."""


@lru_cache(maxsize=256)
def media_keys(keys: tuple[str, ...]) -> list[str]:
    """The columns that may hold images, or else video or sound."""
    return [key for key in keys if names.MEDIA.fullmatch(names.folded(key))]


class ImageReader:
    """Reads one source's images. Their paths start from `folders`; with none, no file is opened.

    `keep` stores an image's bytes and gives its name.
    """

    def __init__(self, folders: Sequence[Path], keep: Callable[[bytes], str]) -> None:
        self._folders, self._keep = folders, keep

    def attached(self, prompt: Content, columns: Row) -> Content:
        """The prompt with its images as parts. The columns that held them are taken out of `columns`."""
        try:
            placed = with_parts(prompt, self._part)
            keys = self._image_keys(columns, _TAG in as_text(prompt))
            urls: list[str] = []
            seen = {part["image_url"]["url"] for part in parts_in(placed) if part != _PLACEHOLDER}
            for key in keys:
                found = [self._url(source) for source in _sources(columns[key])]
                # A numbered column is one place in the text. Otherwise two columns may hold one picture.
                urls += found if key[-1].isdigit() else [url for url in found if url not in seen]
                seen.update(found)
            if urls or has_images(placed) or (media_keys(tuple(columns)) and _TAG in as_text(prompt)):
                placed = _placed(as_messages(placed), urls)
        except _UnreadableImage as error:
            return _placed_first(
                _without_parts(as_messages(prompt)), [{"type": MISSING, "detail": str(error)}]
            )
        for key in keys:
            del columns[key]
        return placed

    def _image_keys(self, columns: Row, tagged: bool) -> list[str]:
        filled = {key: found for key in media_keys(tuple(columns)) if (found := list(_sources(columns[key])))}
        for key in [key for key in filled if names.folded(key).startswith(("video", "audio"))]:
            if any(map(names.RECORDING.search, filled.pop(key))):
                raise _UnreadableImage(
                    f"the column {key} holds a recording, and only text and images are sent"
                )
        # Text under such a name may also be `NONE`, a caption or a container's name.
        keys = [key for key, found in filled.items() if any(map(_is_image, found))] or list(filled) * tagged
        # Beside the bytes, a path or an address only says where they came from.
        embedded = [key for key in keys if any(source.startswith(_EMBEDDED) for source in filled[key])]
        return [key for key in keys if key in embedded or key[-1].isdigit() or not embedded]

    def _part(self, part: dict[str, Any]) -> dict[str, Any]:
        if part["type"] not in _IMAGE_PARTS:
            raise _UnreadableImage(
                part.get("detail", "")
                if part["type"] == MISSING
                else f"a part of type {part['type']!r:.40} is not sent"
            )
        if (source := next(_sources(part), None)) is None:
            if part.keys() - {"type", "text", "index", "detail"}:
                raise _UnreadableImage("an image part holds no bytes, path or address")
            return _PLACEHOLDER
        inner = part.get("image_url")
        detail = part.get("detail") or (inner.get("detail") if isinstance(inner, dict) else None)
        return {
            "type": "image_url",
            "image_url": {"url": self._url(source)} | ({"detail": detail} if detail else {}),
        }

    def _url(self, source: str) -> str:
        if source.startswith(_WEB):
            return source
        embedded = source.startswith(_EMBEDDED) and not _FILE.search(source[-6:])
        what = "an image" if embedded else f"the image {source!r:.200}"
        try:
            data = base64.b64decode(source.rpartition(",")[2]) if embedded else self._file(source)
        except (OSError, ValueError) as error:
            raise _UnreadableImage(f"{what} cannot be read ({getattr(error, 'strerror', error)})") from None
        if len(data) > MAX_IMAGE_BYTES:
            raise _UnreadableImage(f"{what} is larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB")
        if not format_of(data):
            raise _UnreadableImage(f"{what} is not in PNG, JPEG, GIF, WebP, BMP or TIFF format")
        return self._keep(data)

    def _file(self, source: str) -> bytes:
        for path in (folder / source.removeprefix("file://") for folder in self._folders):
            if path.is_file():
                with path.open("rb") as file:
                    return file.read(MAX_IMAGE_BYTES + 1)
        raise _UnreadableImage(f"the image {source!r:.200} is not beside the pool, nor in its images/ folder")


def _sources(value: Any) -> Iterator[str]:
    """Each image in a cell or a part, as base64, a path or an address. A reader has made bytes a data URL."""
    value = listed(value)
    if isinstance(value, list):
        for item in value:
            yield from _sources(item)
    elif isinstance(value, dict):
        keys = ("bytes", "data", "base64", "image", "image_url", "image_pil", "source", "url", "src", "path")
        if held := next((value[key] for key in keys if value.get(key)), None):
            yield from _sources(held)
        elif "type" not in value and any(value.values()):
            raise _UnreadableImage(
                f"an image with the keys {', '.join(value):.100} has no bytes, path or address"
            )
    elif isinstance(value, str) and value.strip():
        yield value.strip()


def _is_image(source: str) -> bool:
    return source.startswith(_EMBEDDED + _WEB) or bool(_FILE.search(source[-6:]))


def _placed(messages: list[Message], urls: list[str]) -> list[Message]:
    """Each image at its tag or placeholder, as in verl. Without any, they open the user's first message, as in TRL."""
    held = [part for part in parts_in(messages) if part == _PLACEHOLDER]
    if not held and (urls or not has_images(messages)):
        messages = list(map(_split_at_tags, messages))
        held = [part for part in parts_in(messages) if part == _PLACEHOLDER]
    if not held:
        return _placed_first(messages, list(map(image_part, urls)))
    if len(held) != len(urls):
        raise _UnreadableImage(f"the prompt has places for {len(held)} images, but the row has {len(urls)}")
    left = iter(urls)
    return as_messages(
        with_parts(messages, lambda part: image_part(next(left)) if part == _PLACEHOLDER else part)
    )


def _parts_of(message: Message) -> list[dict[str, Any]]:
    content = message["content"]
    return content if isinstance(content, list) else [{"type": "text", "text": content}] * bool(content)


def _split_at_tags(message: Message) -> Message:
    parts, split = _parts_of(message), list[dict[str, Any]]()
    for part in parts:
        pieces = filter(None, re.split(f"({_TAG})", part["text"])) if part["type"] == "text" else None
        split += (
            [part] if pieces is None else [_PLACEHOLDER if p == _TAG else {**part, "text": p} for p in pieces]
        )
    return message if split == parts else {**message, "content": split}


def _placed_first(messages: list[Message], parts: list[dict[str, Any]]) -> list[Message]:
    at = next((at for at, message in enumerate(messages) if message["role"] == "user"), len(messages) - 1)
    first = {**messages[at], "content": parts + _parts_of(messages[at])} if parts else messages[at]
    return [*messages[:at], first, *messages[at + 1 :]]


def _without_parts(messages: list[Message]) -> list[Message]:
    return [
        {**m, "content": [part for part in m["content"] if part["type"] == "text"]} if has_images([m]) else m
        for m in messages
    ]
