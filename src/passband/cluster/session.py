"""Joining a Ray cluster, and running pure functions on it."""

import logging
import pickle
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import ray
from ray import cloudpickle

from passband.cluster.episodes import ClusterHost
from passband.cluster.judging import ClusterJudge
from passband.cluster.replicas import Replicas
from passband.cluster.tasks import result_of, task
from passband.environments.base import EnvironmentFacts
from passband.environments.hosting import Host
from passband.errors import PassbandError
from passband.policies import Engine
from passband.recipe import Recipe, Serving, Verifying
from passband.verifiers import Judge

T = TypeVar("T")
R = TypeVar("R")


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    """A program that has joined a cluster already keeps its connection."""
    if ray.is_initialized():
        yield Cluster()
        return
    try:
        if address != "auto":
            # Ray itself would keep trying for many minutes.
            parts = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((parts.hostname, parts.port or 6379), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise PassbandError(
            f"Cannot join the Ray cluster at {address}: {error}\nGive the HOST:PORT that `ray start --head` printed."
        ) from None
    try:
        yield Cluster()
    finally:
        ray.shutdown()


class Cluster:
    def __init__(self) -> None:
        self.cpus = max(1, int(ray.cluster_resources().get("CPU", 1)))

    def judge(self, settings: Verifying) -> Judge:
        return ClusterJudge(settings, self.cpus)

    def engine(self, settings: Serving) -> Engine:
        return Replicas(settings)

    def host(self, recipe: Recipe, facts: EnvironmentFacts) -> Host:
        return ClusterHost(recipe, facts)

    def map(self, function: Callable[[T], R], chunks: Iterable[T], /) -> Iterator[R]:
        """Results in order. The function goes to each worker once, and only a few chunks are read ahead."""
        # Pickled here, since Ray's own copies of arrays are read-only. In a list, since Ray would fetch it per task.
        held = [ray.put(cloudpickle.dumps(function))]
        apply = task(_apply)
        waiting: deque[Any] = deque()
        for chunk in chunks:
            waiting.append(apply.remote(held, chunk))
            if len(waiting) > 2 * self.cpus:
                yield pickle.loads(result_of(waiting.popleft()))
        for pending in waiting:
            yield pickle.loads(result_of(pending))


_held: dict[str, Callable[[Any], Any]] = {}


def _apply(held: list[Any], chunk: Any) -> bytes:
    if (key := held[0].hex()) not in _held:
        _held.clear()
        _held[key] = pickle.loads(ray.get(held[0]))
    return pickle.dumps(_held[key](chunk))
