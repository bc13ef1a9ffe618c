"""The stand-in server in a process of its own."""

import contextlib
import multiprocessing
import urllib.request
from typing import NamedTuple

import orjson

from testbed.server import StandIn


class Separate(NamedTuple):
    """A stand-in in another process."""

    url: str
    model: str

    def counters(self):
        """`requests`, `completions`, `most_in_flight` and `busy`, as on `StandIn`."""
        with urllib.request.urlopen(self.url.removesuffix("/v1") + "/counters") as response:
            return orjson.loads(response.read())


@contextlib.contextmanager
def in_own_process(respond, **options):
    """Run a `StandIn` in a forked process, so that its CPU time and memory are not the caller's."""
    forking = multiprocessing.get_context("fork")
    receiver, sender = forking.Pipe(duplex=False)

    def serve():
        with StandIn(respond, keep_log=False, **options) as server:
            sender.send(Separate(server.url, server.model))
            multiprocessing.parent_process().join()

    process = forking.Process(target=serve, daemon=True)
    process.start()
    sender.close()
    try:
        yield receiver.recv()
    finally:
        process.kill()
        process.join()
