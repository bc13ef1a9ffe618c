"""Results on disk, so that the grid carries on where it stopped and several processes can share it."""

import json

from filelock import FileLock


def _write_json(value, path):
    path.write_text(json.dumps(value))


def _read_json(path):
    return json.loads(path.read_text())


def stored(path, make, write=_write_json, read=_read_json, *, wait=True):
    """What `make` returns, from `path` if it has been made before.

    Without `wait`, raises `filelock.Timeout` if another process is making it.
    """
    if not path.exists():
        with FileLock(f"{path}.lock", timeout=-1 if wait else 0):
            if not path.exists():
                partial = path.with_name(f"{path.name}.partial")
                write(make(), partial)
                partial.replace(path)
    return read(path)
