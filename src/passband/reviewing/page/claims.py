"""Which prompt each reviewer has open, shared by every `review` process on a folder."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

_FILE = ".review-claims.json"
_LEASE_SECONDS = 90
"""An open page renews its claim. A browser lets a tab in the background do so only once a minute."""


@dataclass(frozen=True)
class Claim:
    id: str | None
    """None on a page that shows no prompt. The reviewer's name is taken all the same."""
    name: str
    visit: str
    """Tells one loading of the page from the next, so that leaving the old one does not end the new one's claim."""
    until: float = field(default_factory=lambda: time.time() + _LEASE_SECONDS)
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)

    @property
    def is_live(self) -> bool:
        if self.host == socket.gethostname():
            try:
                with suppress(PermissionError):  # It is another user's process.
                    os.kill(self.pid, 0)
            except ProcessLookupError:
                return False
        return time.time() < self.until


_CLAIMS = TypeAdapter(dict[str, Claim])


@contextmanager
def claims_in(folder: Path) -> Iterator[dict[str, Claim]]:
    """The live claims by reviewer's key, to read and change while no other process can.

    Claims only spare reviewers double work. `Desk.save` protects verdicts, so a lost claim costs nothing else.
    """
    path, claims = folder / _FILE, {}
    if not os.access(folder, os.W_OK):
        yield {}
        return
    with FileLock(path.with_suffix(".lock")):
        with suppress(FileNotFoundError, ValidationError):
            claims = {
                key: claim for key, claim in _CLAIMS.validate_json(path.read_bytes()).items() if claim.is_live
            }
        yield claims
        # The file may be another user's, whom the folder allows to replace it but not to write in it.
        path.unlink(missing_ok=True)
        if claims:
            path.write_bytes(_CLAIMS.dump_json(claims))
