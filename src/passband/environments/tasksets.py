"""A taskset of the `verifiers` library as an environment.

Left to itself, that library sends work to a vendor's cloud and installs packages. Here its only endpoint is a relay
to the measured policy, and whatever else would leave this machine is refused unless the user's options name it.
So is a harness that would run the policy's commands on this machine, unless the options choose that runtime.
"""

import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack
from importlib.metadata import PackageNotFoundError, version
from statistics import fmean
from typing import Any
from unittest.mock import patch

from pydantic import BaseModel
from verifiers.v1.clients import BaseClientConfig, EvalClientConfig, ModelContext
from verifiers.v1.configs.agent import agent_config_fields
from verifiers.v1.dialects.chat import message_to_wire
from verifiers.v1.runtimes import SubprocessRuntime, runtime_is_local
from verifiers.v1.types import SamplingConfig
from verifiers.v1.utils import loaders

from passband.environments.conversation import Conversation
from passband.environments.hosting import explained
from passband.environments.options import flat
from passband.environments.relay import Relay
from passband.errors import EpisodeFailed, PassbandError
from passband.types import Prompt, as_messages
from passband.verifiers.dependencies import digest

_DEFAULT_ENDPOINT = "PRIME_INFERENCE_URL"
"""The variable that replaces the vendor's address in a client that a task's own code makes."""
_NOWHERE = "no-endpoint-was-chosen://"
_NO_KEY = "PASSBAND_RELAY_NEEDS_NO_KEY"
_INSTALL_NOTHING = ("null", "bash")
_SCRIPT_HEADER = re.compile(r"^# /// script\n(.*?)^# ///", re.MULTILINE | re.DOTALL)


class Taskset:
    """`options` are the library's `env` settings, nested or with dots in their names."""

    def __init__(self, name: str, options: Mapping[str, Any], max_turns: int) -> None:
        self._name, self._relay, self._open = name, Relay(), AsyncExitStack()
        self._chosen = flat(options)
        self._named = set(_paths(self._chosen))
        try:
            with _kept_local():
                self._env = self._load(max_turns)
                if not self._env.taskset.bounded:
                    raise PassbandError(f"The taskset {name} is infinite, so it cannot be a pool.")
                self._tasks = {_key(task): task for task in self._env.taskset}
        except PassbandError:
            raise
        except Exception as error:
            raise PassbandError(f"The taskset {name} cannot be loaded: {explained(error)}") from error
        self.version = (
            f"verifiers {version('verifiers')}, code {digest(loaders.import_taskset(name), ())[:16]}"
        )

    def tasks(self) -> Iterator[Prompt]:
        for key, task in self._tasks.items():
            data = task.data
            asked = data.prompt or ""
            messages = as_messages(asked) if isinstance(asked, str) else list(map(message_to_wire, asked))
            system = [{"role": "system", "content": data.system_prompt}] if data.system_prompt else []
            state = data.model_dump(
                mode="json", exclude_defaults=True, exclude={"idx", "prompt", "system_prompt"}
            )
            yield Prompt(task.key, system + messages, columns={"task": state, "task_hash": key})

    async def __aenter__(self) -> None:
        async with AsyncExitStack() as stack:
            stack.enter_context(_kept_local())
            await stack.enter_async_context(self._relay.serving())
            await stack.enter_async_context(self._env.serving())
            self._open = stack.pop_all()

    async def __aexit__(self, *error: object) -> None:
        await self._open.aclose()

    async def run(self, task: Prompt, chat: Conversation) -> float:
        if (theirs := self._tasks.get(task.columns.get("task_hash", ""))) is None:
            raise EpisodeFailed(f"{self._name} has no task with this row's `task_hash`")
        client = EvalClientConfig(base_url=self._relay.url, api_key_var=_NO_KEY)
        with self._relay.model_for(chat) as model:
            context = ModelContext(client=client, model=model, sampling=SamplingConfig())
            episode = await self._env.run_episode(theirs, context)
        if not self._env.complete(episode):
            errors = [*episode.errors, *(error for trace in episode.traces for error in trace.errors)]
            raise EpisodeFailed(
                "; ".join(f"{e.type}: {e.message[-500:]}" for e in errors) or "the episode failed"
            )
        if any(trace.stop_condition == "max_turns" for trace in episode.traces):
            chat.end("max_turns")
        return fmean(trace.reward for trace in episode.traces if trace.agent.trainable)

    def _load(self, max_turns: int) -> Any:
        settings = self._chosen | {"taskset.id": self._name}
        for role, agent in agent_config_fields(loaders.resolve_env_config(_nested(settings))).items():
            settings.setdefault(f"{role}.runtime.type", "subprocess")
            settings.setdefault(f"{role}.max_turns", min(agent.max_turns or max_turns, max_turns))
        config = loaders.resolve_env_config(_nested(settings))
        self._refuse_unchosen(config, "")
        for role, harness in config.agent_harnesses().items():
            if settings[f"{role}.runtime.type"] == "subprocess":
                self._check_harness(role, harness.id)
        return loaders.load_environment(config)

    def _refuse_unchosen(self, part: Any, path: str) -> None:
        """Judges, tool servers and other agents have addresses and runtimes of their own."""
        flag = f"--environment-options.{path}"
        if isinstance(part, BaseClientConfig) and f"{path}base_url" not in self._named:
            raise PassbandError(
                f"{self._name} also asks another model. Give {path}base_url in the environment's options."
            )
        remote = path.endswith("runtime.") and isinstance(part, BaseModel) and not runtime_is_local(part)
        if remote and f"{path}type" not in self._named:
            raise PassbandError(f"{self._name} would run elsewhere. Choose a runtime: {flag}type subprocess")
        if isinstance(part, BaseModel | list):
            for name, value in enumerate(part) if isinstance(part, list) else part:
                self._refuse_unchosen(value, f"{path}{name}.")

    def _check_harness(self, role: str, harness: str) -> None:
        kind = loaders.harness_class(harness)
        built_in = {
            base.__module__.split(".")[3] for base in kind.__mro__ if ".v1.harnesses." in base.__module__
        }
        if built_in - {*_INSTALL_NOTHING} and f"{role}.harness.id" not in self._named:
            raise PassbandError(
                f"{self._name} uses the harness {harness}, which installs its program on this machine. To allow that, "
                f"pass --environment-options.{role}.harness.id {harness}"
            )
        # Naming the harness is not enough: under the library's own defaults it would run in a sandbox.
        if kind.EXECUTES_CODE and f"{role}.runtime.type" not in self._named:
            flag = f"--environment-options.{role}"
            raise PassbandError(
                f"{self._name} uses the harness {harness}, which would run the policy's shell commands on this "
                "machine, with no sandbox. Pass one of these:\n"
                f"  {flag}.runtime.type docker      to run them in a container\n"
                f"  {flag}.harness.id null          to give the policy no shell\n"
                f"  {flag}.runtime.type subprocess  to run them on this machine"
            )


def _kept_local() -> ExitStack:
    stack = ExitStack()
    if not os.environ.get(_DEFAULT_ENDPOINT):
        os.environ[_DEFAULT_ENDPOINT] = _NOWHERE
        stack.callback(os.environ.pop, _DEFAULT_ENDPOINT, None)
    stack.enter_context(patch.object(SubprocessRuntime, "prepare_uv_script", _with_this_python))
    return stack


async def _with_this_python(runtime: Any, script: str | bytes, *_: Any, **__: Any) -> list[str]:
    """In place of the library's own way to run a script, which installs what the script's header lists."""
    text = script if isinstance(script, str) else script.decode()
    header = _SCRIPT_HEADER.search(text)
    listed = tomllib.loads(re.sub(r"(?m)^# ?", "", header[1])).get("dependencies", []) if header else []
    for requirement in listed:
        try:
            version(re.split(r"[^\w.-]", requirement)[0])
        except PackageNotFoundError:
            raise EpisodeFailed(f"a script of the taskset needs {requirement}. Install it") from None
    path = runtime.workdir / f".script-{abs(hash(text))}.py"
    path.write_text(text, encoding="utf-8")
    return [sys.executable, "-P", str(path)]


def _key(task: Any) -> str:
    """The library's hash, without the task's place in its set."""
    return str(task.with_data(idx=None).hash)


def _paths(options: Any, prefix: str = "") -> Iterator[str]:
    """Of every value that the options give, in lists too."""
    for name, value in options.items() if isinstance(options, Mapping) else enumerate(options):
        yield from (
            _paths(value, f"{prefix}{name}.") if isinstance(value, Mapping | list) else [f"{prefix}{name}"]
        )


def _nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, value in dotted.items():
        *parents, name = path.split(".")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = value
    return tree
