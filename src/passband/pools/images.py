"""Image files, kept once in a folder under the hash of their bytes. A message holds only that name."""

import base64
import hashlib
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from passband._support.files import replacing
from passband.errors import PassbandError
from passband.text.messages import parts_in, with_parts
from passband.types import Content

_SIGNATURES = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "bmp": rb"BM....\0\0\0\0",
    "tiff": rb"II\*\0|MM\0\*",
}
_STORED = re.compile(rf"images/[0-9a-f]{{64}}\.(?:{'|'.join(_SIGNATURES)})")


def format_of(data: bytes) -> str | None:
    """The image format that these bytes begin as."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)


def name_of(data: bytes) -> str:
    return f"images/{hashlib.sha256(data).hexdigest()}.{format_of(data)}"


def is_stored(url: str) -> bool:
    return bool(_STORED.fullmatch(url))


def urls_in(content: Content) -> Iterator[str]:
    """Each image's name in the folder, or its web address."""
    return (part["image_url"]["url"] for part in parts_in(content) if part["type"] == "image_url")


class Images:
    """The `images/` in a folder. Without a folder, a temporary one is made when it is first needed."""

    def __init__(self, home: Path | None = None) -> None:
        self._given = home

    @cached_property
    def home(self) -> Path:
        if self._given:
            return self._given
        folder = tempfile.mkdtemp(prefix="passband-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def add(self, data: bytes) -> str:
        if not self._intact(name := name_of(data)):
            with replacing(self.home / name) as file:
                file.write(data)
        return name

    def read(self, name: str) -> bytes:
        if data := self._intact(name):
            return data
        raise PassbandError(
            f"{self.home / name} is missing or has changed. Run the build again to restore it."
        )

    def damaged(self, content: Content) -> list[str]:
        """The names of this prompt's images that are missing, or do not have their hash."""
        return [url for url in urls_in(content) if is_stored(url) and not self._intact(url)]

    def _intact(self, name: str) -> bytes | None:
        path = self.home / name
        return (
            data
            if is_stored(name) and path.is_file() and name_of(data := path.read_bytes()) == name
            else None
        )

    def copy(self, contents: Iterable[Content], home: Path) -> None:
        """Put these prompts' images in another folder."""
        target = Images(home)
        for name in {url for content in contents for url in urls_in(content) if is_stored(url)}:
            target.add(self.read(name))

    def inlined(self, content: Content) -> Content:
        """With each stored image as a data URL."""
        return with_parts(content, self._inlined)

    def _inlined(self, part: dict[str, Any]) -> dict[str, Any]:
        if part["type"] != "image_url" or not is_stored(name := part["image_url"]["url"]):
            return part
        url = f"data:image/{name.rpartition('.')[2]};base64,{base64.b64encode(self.read(name)).decode()}"
        return {**part, "image_url": {**part["image_url"], "url": url}}
