"""More than one machine: the local path's own functions, run on a Ray cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from passband.errors import require_extra

if TYPE_CHECKING:
    from passband.cluster.session import Cluster


@contextmanager
def joined(address: str | None) -> "Iterator[Cluster | None]":
    """The cluster at `address`, or None without one."""
    if address is None:
        yield None
        return
    require_extra("ray", "--ray", "ray")
    from passband.cluster.session import connected

    with connected(address) as cluster:
        yield cluster
