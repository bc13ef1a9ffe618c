"""More rollouts for the prompts that are drawn for review. Placements change only at the next build."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from passband.auditing.replay import measured_prompts
from passband.errors import PassbandError, PolicyUnreachable
from passband.measuring.cases import Cases
from passband.measuring.connection import Connection
from passband.measuring.loop import Loop
from passband.measuring.seeds import base_seeds
from passband.notes import log
from passband.pipeline.placing import schedule_of
from passband.policies.base import Policy
from passband.policies.http import Client, Fault
from passband.pools import Pool
from passband.recipe import Serving
from passband.records.folder import Folder
from passband.records.ledger import Ledger
from passband.records.publishing import locked
from passband.review.desk import Desk
from passband.review.queue import Item
from passband.types import CONFIRMED_AT, Ask, Prompt
from passband.verifiers import Judge

FIRST = 200
"""How many prompts of a list are topped up, unless the user says otherwise."""

T = TypeVar("T")
_PASSES = 3
_PATIENCE = 2.0
_NO_KEY = "PASSBAND_REVIEW_API_KEY"


def is_short(item: Item) -> bool:
    return item.bucket != "removed" and item.rollouts < CONFIRMED_AT


def no_top_ups(error: Exception) -> str:
    return f"Prompts that stopped early are shown with the rollouts that they have. {error}"


def top_up_first(
    desk: Desk, listed: Callable[[], Sequence[Item]], count: int | None = None, endpoint: Sequence[str] = (),
    policy: Policy | None = None,
) -> None:  # fmt: skip
    """Top up the head of a list, and what then moves up into it. If that cannot be done, say so and go on."""
    tried: set[str] = set()
    with TopUps(desk, endpoint=endpoint, policy=policy) as top_ups:
        for _ in range(_PASSES):
            head = listed()[: FIRST if count is None else count]
            short = [item for item in head if is_short(item) and item.id not in tried]
            if not short:
                break
            tried.update(item.id for item in short)
            try:
                if count is None and top_ups.loads_a_model:
                    raise PassbandError(f"To load the policy here and draw more, pass --top-up {len(head)}.")
                top_ups.connect()
                log.info("Topping up %s prompts to %s rollouts.", f"{len(short):,}", CONFIRMED_AT)
                top_ups.run(list(map(desk.queue.prompt, short)))
            except (PassbandError, OSError) as error:
                log.info(no_top_ups(error))
                break
            finally:
                desk.queue.reassess(short)


class TopUps:
    """The build's policy, met at the first top-up. Use it in a `with` block.

    `endpoint` is where the server has moved to, and `policy` is the object that a build from Python was given.
    """

    def __init__(self, desk: Desk, *, endpoint: Sequence[str] = (), policy: Policy | None = None) -> None:
        self._desk, self._policy, self._named = desk, policy, bool(endpoint)
        self._record = record = desk.folder.provenance
        values = record.recipe.model_dump(include=set(Serving.model_fields))
        self._settings = Serving.of(**values | ({"endpoint": endpoint} if endpoint else {}))
        unserved = not self._settings.endpoint and policy is None
        self._lost_object = unserved and record.policy.server.value == "custom"
        self.loads_a_model = unserved and not self._lost_object
        self._connection: Connection | None = None
        self._task: asyncio.Task[Any] | None = None
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def connect(self) -> tuple[Connection, Judge]:
        """Raises `PassbandError` unless both the build's policy and its verifier can be had."""
        if self._desk.judge is None:
            raise PassbandError(self._desk.no_judge)
        if self._lost_object:
            raise PassbandError("The build's policy was an object passed from Python.")
        if self._connection is None:
            # A notebook's own thread has an event loop already.
            with ThreadPoolExecutor(1) as thread:
                settings = thread.submit(asyncio.run, _reachable(self._settings, self._named)).result()
            with ExitStack() as stack:
                connection = stack.enter_context(Connection(settings, self._policy))
                connection.identity = self._await(connection, connection.engine.open())
                if connection.key != self._record.policy.key:
                    raise PassbandError(
                        "The policy that answers is not the build's: its weights, chat template or context differ. "
                        "Name the right server with --endpoint."
                    )
                self._open.enter_context(stack.pop_all())
            self._connection = connection
        return self._connection, self._desk.judge

    def run(self, prompts: Sequence[Prompt]) -> None:
        """Bring each to 16 rollouts. Raises `PassbandError` if the policy or the folder cannot be had."""
        (connection, judge), home = self.connect(), self._desk.store.path.parent
        with Pool.of(prompts) as pool:
            cases, asks = _Drawn(pool, connection.key, judge, self._seeds), _Asks(len(pool))
            with locked(home), Ledger.open(home, write=True) as ledger:
                try:
                    self._await(connection, Loop(cases, asks, connection, judge, ledger, seed=0).run())
                finally:
                    for position in asks.answered:
                        ledger.add_top_up(ledger.find(cases.key(position)) or 0, CONFIRMED_AT)

    def cancel(self) -> None:
        """From another thread: end the wait for the policy."""
        if (task := self._task) and not task.cancelling():
            task.get_loop().call_soon_threadsafe(task.cancel)

    def _await(self, connection: Connection, work: Coroutine[Any, Any, T]) -> T:
        async def cancellable() -> T:
            self._task = asyncio.current_task()
            try:
                return await work
            finally:
                self._task = None

        return connection.run(cancellable())

    @cached_property
    def _seeds(self) -> dict[str, int]:
        """Those that a build gives, which depend on all its prompts."""
        with Folder(self._desk.folder.path) as folder, measured_prompts(folder) as prompts:
            recipe, given = folder.provenance.recipe, folder.decisions
            most = max(schedule_of(prompts, recipe, given, replay=True).most, CONFIRMED_AT)
            return dict(
                zip(given.ids, base_seeds(given.keys.tolist(), recipe.seed, most).tolist(), strict=True)
            )


async def _reachable(settings: Serving, named: bool) -> Serving:
    """The settings with the endpoints that answer at once. A build would wait for the others; a reviewer should not."""
    quick = settings.model_copy(update={"request_timeout": _PATIENCE, "api_key_env": _NO_KEY})
    clients = [Client(url, quick) for url in settings.endpoint]
    answered = await asyncio.gather(*map(_answers, clients))
    urls = tuple(url for url, up in zip(settings.endpoint, answered, strict=True) if up)
    if clients and not urls:
        raise PolicyUnreachable(
            f"The policy at {', '.join(settings.endpoint)} does not answer. If it has moved, pass --endpoint."
        )
    # The folder may be a stranger's, and must not choose which secret goes to which host.
    trusted = named or all(client.on_this_machine for client in clients)
    return settings.model_copy(update={"endpoint": urls} | ({} if trusted else {"api_key_env": _NO_KEY}))


async def _answers(client: Client) -> bool:
    try:
        await client.get(f"{client.url}/models")
    except Fault as fault:
        # A refusal is an answer: this request carries no key.
        return bool(fault.status) and fault.cause != "busy"
    finally:
        await client.close()
    return True


class _Drawn(Cases):
    """Some of a build's prompts, with the seeds that they have among all of them."""

    def __init__(self, prompts: Pool, policy_key: str, judge: Judge, seeds: dict[str, int]) -> None:
        super().__init__(prompts, policy_key, judge)
        self._seeds = np.array([seeds[id] for id in self.ids], np.int64)

    def seeds(self, seed: int, most: int) -> NDArray[np.int64]:
        return self._seeds


class _Asks:
    most = CONFIRMED_AT

    def __init__(self, prompts: int) -> None:
        self.answered: list[int] = []
        self._unasked, self._open = deque(range(prompts)), prompts

    @property
    def finished(self) -> bool:
        return not self._open

    def next(self) -> Ask | None:
        return Ask(self._unasked.popleft(), 0, self.most) if self._unasked else None

    def tell(self, ask: Ask, solved: Sequence[bool], tokens: Sequence[int]) -> None:
        self.answered.append(ask.position)
        self._open -= 1

    def drop(self, ask: Ask) -> None:
        self._open -= 1
