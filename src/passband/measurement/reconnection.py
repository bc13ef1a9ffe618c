"""Meeting a finished build's policy again, to draw more of the rollouts that the build would."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import compress
from typing import Any, Self, TypeVar

from passband.environments.loading import hosted, reloaded
from passband.errors import PassbandError, PolicyUnreachable
from passband.measurement.connection import Connection
from passband.policies import batch
from passband.policies.base import Policy
from passband.policies.server.http import Client, Fault
from passband.recipe import Recipe, Serving
from passband.recipe.api_keys import NO_KEY, key_variable
from passband.records.folder import Folder, home_of
from passband.types import as_messages

T = TypeVar("T")
_ANSWER_SECONDS, _OUTAGE_SECONDS, _FIRST_TOKEN_SECONDS = 5.0, 5.0, 10.0
"""Judgements of how long a person at the terminal will wait."""

_BUILDS_OWN = {f"--{name.replace('_', '-')}" for name in Recipe.model_fields} - {
    "--endpoint",
    "--verifier",
    "--environment",
    "--environment-options",
}
BUILD_FLAGS = {flag: f"`build {flag}`" for flag in _BUILDS_OWN}
"""For `flags_renamed`. These are settled by the build's recipe, and only another build changes them."""


class Reconnection:
    """Use it in a `with` block. Nothing is contacted or loaded before `connect`.

    `endpoint` is where the server has moved to, and `policy` is the object that a build from Python was given.
    `environment` and `environment_options` allow the build's to run, as for `environments.loading.reloaded`.
    """

    def __init__(
        self,
        folder: Folder,
        endpoint: Sequence[str] = (),
        policy: Policy | None = None,
        environment: Any = None,
        environment_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._environment, self._options = environment, environment_options or {}
        self._folder, self._policy, record = folder, policy, folder.provenance
        named = bool(endpoint) or policy is not None
        values = record.recipe.model_dump(include=set(Serving.model_fields))
        urls = endpoint if named else record.recipe.endpoint
        key = key_variable(record.recipe, endpoint)
        self._settings = Serving.of(**values | {"endpoint": urls, "api_key_env": key})
        unserved = not urls and policy is None
        self._lost_object = unserved and record.policy.server.value == "custom"
        self._offline = unserved and record.policy.server.value == batch.SERVER
        self.loads_a_model = unserved and not (self._lost_object or self._offline)
        self._connection: Connection | None = None
        self._task: asyncio.Task[Any] | None = None
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def connect(self, *, patient: bool = False) -> Connection:
        """Raises `PassbandError` unless the policy is the build's.

        A `patient` caller treats a server that is down as a build does, and goes on with the stored rollouts.
        """
        if self._connection:
            return self._connection
        if self._offline:
            raise PassbandError(
                "The build was measured offline, so it has no policy to call. Name a server with --endpoint, "
                "or give the unsolved prompts more rollouts by building again with --confirm."
            )
        if self._lost_object:
            raise PassbandError(
                "The build's policy was an object passed from Python. Pass it again, as policy=."
            )
        recipe, facts = self._folder.provenance.recipe, self._folder.provenance.environment
        episodes = (
            hosted(reloaded(recipe, facts, self._environment, self._options), recipe) if facts else None
        )
        if episodes and episodes.facts.options != recipe.environment_options:
            raise PassbandError(
                f"New episodes must be played with the build's environment options: {recipe.environment_options}."
            )
        with ExitStack() as stack:
            connection = stack.enter_context(Connection(self._settings, self._policy, hosted=episodes))
            try:
                if patient:
                    connection.identify(home_of(self._folder.path))
                else:
                    connection.settings = self._run(connection, _reachable(self._settings))
                    connection.identity = self._run(connection, connection.engine.open())
            except PassbandError as error:
                if NO_KEY not in str(error):
                    raise
                flags = " ".join(f"--endpoint {url}" for url in self._settings.endpoint)
                raise PassbandError(
                    "The build's server is on another machine, and needs a key. If it may be sent the one in "
                    f"{self._folder.provenance.recipe.api_key_env}, name it: {flags}"
                ) from None
            connection.compare_with_stored(home_of(self._folder.path))
            if connection.redrawn and not self._folder.provenance.policy.redrawn:
                raise PassbandError(f"The build's rollouts {connection.redrawn}. Run the build again first.")
            if connection.key != self._folder.provenance.policy.key:
                raise PassbandError(
                    "The policy that answers is not the build's: its weights, chat template or context differ. Name "
                    "the right server with --endpoint, or first measure the new policy with `passband build --from`."
                )
            self._open.enter_context(stack.pop_all())
        self._connection = connection
        return connection

    def forget_server(self) -> bool:
        """After a failure, have the next `connect` meet the server afresh. Returns whether another try is cheap.

        A connection notices that its server is back only while it is in use. A model that is loaded here stays.
        """
        if self._settings.endpoint:
            self._connection = None
            self._open.close()
        return not self.loads_a_model or self._connection is not None

    def stalled(self) -> list[str]:
        """The endpoints that give not one token in a short while. A build would wait minutes to call that a hang."""
        connection = self.connect()
        return self.run(_stalled(connection.settings, connection.identity.model))

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait for `work` on the connection's event loop, where `cancel` can end it."""
        return self._run(self.connect(), work)

    def cancel(self) -> None:
        """From another thread: end the wait for the policy."""
        if (task := self._task) and not task.cancelling():
            task.get_loop().call_soon_threadsafe(task.cancel)

    def _run(self, connection: Connection, work: Coroutine[Any, Any, T]) -> T:
        async def cancellable() -> T:
            self._task = asyncio.current_task()
            try:
                return await work
            finally:
                self._task = None

        return connection.run(cancellable())


async def _reachable(settings: Serving) -> Serving:
    """The settings with the endpoints that answer at once, and a short wait for a failing one: someone is waiting."""
    quick = settings.model_copy(update={"request_timeout": _ANSWER_SECONDS})
    answered = await asyncio.gather(*(_answers(Client(url, quick)) for url in settings.endpoint))
    urls = tuple(url for url, up in zip(settings.endpoint, answered, strict=True) if up)
    if settings.endpoint and not urls:
        raise PolicyUnreachable(
            f"The policy at {', '.join(settings.endpoint)} does not answer. If it has moved, pass --endpoint."
        )
    return settings.model_copy(
        update={"endpoint": urls, "outage_timeout": min(settings.outage_timeout, _OUTAGE_SECONDS)}
    )


async def _answers(client: Client) -> bool:
    try:
        await client.get(f"{client.url}/models")
    except Fault as fault:
        # A refusal is an answer, which the engine will explain.
        return bool(fault.status) and fault.cause != "busy"
    finally:
        await client.close()
    return True


async def _stalled(settings: Serving, model: str | None) -> list[str]:
    asked = {"messages": as_messages("Hello")} if settings.api == "chat" else {"prompt": "Hello"}

    async def stalls(client: Client) -> bool:
        try:
            with suppress(Fault):
                await asyncio.wait_for(
                    client.complete({"model": model, "max_tokens": 1, **asked}), _FIRST_TOKEN_SECONDS
                )
        except TimeoutError:
            return True
        finally:
            await client.close()
        return False

    silent = await asyncio.gather(*(stalls(Client(url, settings)) for url in settings.endpoint))
    return list(compress(settings.endpoint, silent))
