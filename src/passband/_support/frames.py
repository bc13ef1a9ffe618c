"""JSON messages over a pipe, each behind its length. This also runs in the sandbox, so it imports nothing of ours."""

import json
import os
from typing import Any

HEADER = 8
MAX_FRAME = 64 << 20


class Broken(BaseException):
    """The other side has gone, or has left the protocol."""


def framed(message: Any) -> bytes:
    body = json.dumps(message, default=str).encode()
    return len(body).to_bytes(HEADER) + body


def write(descriptor: int, message: Any) -> None:
    with open(descriptor, "wb", closefd=False) as file:
        file.write(framed(message))


def read(descriptor: int, limit: int = MAX_FRAME) -> Any:
    """One message, and not a byte of the next."""

    def exactly(size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if size > limit or not (chunk := os.read(descriptor, min(size - len(data), 1 << 20))):
                raise Broken
            data += chunk
        return bytes(data)

    return json.loads(exactly(int.from_bytes(exactly(HEADER))))
