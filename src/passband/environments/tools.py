"""TRL's `tools`, `environment_factory` and `reward_funcs`, played as its GRPOTrainer plays them."""

import asyncio
import base64
import inspect
import io
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from statistics import fmean
from typing import Any

from passband._support.logging import log
from passband.environments.conversation import Conversation, EpisodeOver
from passband.environments.hosting import explained, score_of, settle
from passband.errors import EpisodeFailed, PassbandError, require_extra
from passband.policies.server.wire import CHARACTERS_PER_TOKEN
from passband.text.messages import flattened, image_part
from passband.text.tool_calls import for_template
from passband.types import Message, Prompt, Removal, Tool, as_messages
from passband.verifiers.functions import accepted, trl_batch

Function = Callable[..., Any]
_FAILURES_WORTH_A_WARNING = 20
"""Calls of a tool that has never worked. A judgement."""


class _Worker:
    """An instance from a factory, and the one thread that calls it: a database connection may allow no other."""

    def __init__(self) -> None:
        self.instance: Any = None
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        threading.Thread(target=self._serve, name="passband-tools", daemon=True).start()

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        result: Future[Any] = Future()
        self._calls.put((result, work))
        return result

    async def call(self, function: Function, /, **arguments: Any) -> Any:
        result = await asyncio.wrap_future(self.submit(partial(function, **arguments)))
        return await result if inspect.isawaitable(result) else result

    def close(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            settle(*call)


class ToolLoop:
    """Runs the policy's tool calls until it makes none. Instances are made once and reset often.

    `max_tokens` limits all that follows the prompt, as `max_completion_length` does.

    As in TRL, an instance's `reset` gets the task's columns, its other public methods are tools, and the row's
    `environment` column chooses among a dict of factories.
    """

    def __init__(
        self, tools: Sequence[Function], factory: Function | Mapping[str, Function] | None,
        reward_funcs: Sequence[Function], max_tokens: int | None,
    ) -> None:  # fmt: skip
        self._tools, self._reward_funcs, self._max_tokens = list(tools), reward_funcs, max_tokens
        self._routed = isinstance(factory, Mapping)
        self._factories: Mapping[Any, Any] = factory if isinstance(factory, Mapping) else {None: factory}
        self._idle: dict[Any, list[_Worker]] = {}
        self._failures, self._worked = Counter[str](), set[str]()
        self.schemas: dict[Any, list[Tool]] = {}
        self.classes: list[type] = []
        for name, make in self._factories.items():
            worker = _Worker()
            self._idle[name] = [worker]
            if make:
                worker.instance = worker.submit(make).result()
                self.classes.append(kind := type(worker.instance))
                if not inspect.isfunction(getattr(kind, "reset", None)):
                    raise PassbandError(f"{kind.__name__} needs a method reset(self, **row), as in TRL.")
            self.schemas[name] = list(map(_schema, self._functions(worker).values()))
        self.gives_reward = bool(reward_funcs) or any(hasattr(kind, "get_reward") for kind in self.classes)

    def unplayable(self, task: Prompt) -> Removal | None:
        if (name := self._route(task)) not in self.schemas:
            return Removal(
                "unverifiable", f"its `environment` is {name!r}, not one of {', '.join(self.schemas)}"
            )
        offered, known = (_names(tools) for tools in (task.tools or (), self.schemas[name]))
        missing = ", ".join(sorted(offered - known))
        return Removal("needs_tools", f"no function was given for its tool {missing}") if missing else None

    async def run(self, task: Prompt, chat: Conversation) -> float | None:
        name = self._route(task)
        worker = self._idle[name].pop() if self._idle[name] else _Worker()
        try:
            if worker.instance is None and self._factories[name]:
                worker.instance = await worker.call(self._factories[name])
            prompt = await self._reset(worker, task)
            completion = await self._converse(worker, prompt, self.schemas[name], chat, task.max_tokens)
            reward = await self._reward(worker, task, prompt, completion) if self.gives_reward else None
        except BaseException:
            worker.close()
            raise
        self._idle[name].append(worker)
        return reward

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *error: object) -> None:
        for workers in self._idle.values():
            while workers:
                workers.pop().close()

    def _route(self, task: Prompt) -> str | None:
        return str(task.columns.get("environment")) if self._routed else None

    def _functions(self, worker: _Worker) -> dict[str, Function]:
        members = inspect.getmembers(type(worker.instance), inspect.isfunction)
        public = [name for name, _ in members if name[0] != "_" and name not in ("reset", "get_reward")]
        functions = [*self._tools, *(getattr(worker.instance, name) for name in public)]
        return {getattr(function, "__name__", repr(function)): function for function in functions}

    async def _reset(self, worker: _Worker, task: Prompt) -> list[Message]:
        """The prompt, with what `reset` returns at the end of its last message."""
        prompt = as_messages(task.prompt)
        if worker.instance is None:
            return prompt
        row = {"gold": task.gold, **task.columns, "id": task.id, "prompt": prompt}
        if self._routed:
            del row["environment"]
        if (observation := await worker.call(worker.instance.reset, **row)) is None:
            return prompt
        content = prompt[-1]["content"]
        if not (isinstance(content, str) and isinstance(observation, str)):
            content, observation = _parts(content), _parts(observation)
        return [*prompt[:-1], {**prompt[-1], "content": content + observation}]

    async def _converse(
        self,
        worker: _Worker,
        prompt: list[Message],
        schemas: list[Tool],
        chat: Conversation,
        own_limit: int | None,
    ) -> list[Message]:
        functions, messages = self._functions(worker), list(prompt)
        room = self._max_tokens if own_limit is None else own_limit
        while True:
            try:
                reply = await chat(messages, schemas, max_tokens=room - chat.tokens if room else None)
            except EpisodeOver:
                while len(messages) > len(prompt) and messages[-1]["role"] == "tool":
                    messages.pop()
                break
            messages.append(reply)
            if not (calls := _calls_in(reply)):
                break
            if not chat.turns_left:
                chat.end("max_turns")
                break
            results = await self._results(worker, functions, calls)
            size = sum(len(flattened(result["content"])) for result in results) // CHARACTERS_PER_TOKEN
            if room and (room := room - size) <= chat.tokens:
                chat.end("length")
                break
            messages += results
        return messages[len(prompt) :]

    async def _results(
        self, worker: _Worker, functions: Mapping[str, Function], calls: list[dict[str, Any]]
    ) -> list[Message]:
        """Plain functions in turn, and then the `async` ones together. An exception is shown to the policy."""

        async def result(call: dict[str, Any]) -> Message:
            name = call["function"]["name"]
            try:
                if name not in functions:
                    raise ValueError(f"Tool {name} not found.")
                value = await worker.call(functions[name], **call["function"]["arguments"])
                self._worked.add(name)
            except Exception as error:
                value = {"error": str(error)}
                self._failures[name] += name in functions and name not in self._worked
                if self._failures[name] == _FAILURES_WORTH_A_WARNING and name not in self._worked:
                    log.warning("The tool %s has failed every time so far: %s", name, explained(error))
            blocks = isinstance(value, list) and value and all(type(v) is dict and "type" in v for v in value)
            content = _parts(value) if blocks else str(value)
            return {"role": "tool", "name": name, "tool_call_id": call["id"], "content": content}

        def waits(call: dict[str, Any]) -> bool:
            return inspect.iscoroutinefunction(functions.get(call["function"]["name"]))

        plain = [await result(call) for call in calls if not waits(call)]
        return plain + list(await asyncio.gather(*map(result, filter(waits, calls))))

    async def _reward(
        self, worker: _Worker, task: Prompt, prompt: list[Message], completion: list[Message]
    ) -> float:
        """TRL adds the rewards up. Their mean ranks episodes alike, and stays between 0 and 1."""
        results = []
        offered = trl_batch(task, prompt, for_template(completion))
        if worker.instance is not None:
            offered["environments"] = [worker.instance]
        for function in self._reward_funcs:
            (result,) = await worker.call(
                function, **accepted(inspect.signature(function).parameters, offered)
            )
            results.append(result)
        if hasattr(worker.instance, "get_reward"):
            results.append(await worker.call(worker.instance.get_reward))
        if not (scores := [score_of(result) for result in results if result is not None]):
            raise EpisodeFailed("no function gave the episode a reward")
        return fmean(scores)


def _schema(function: Function) -> Tool:
    require_extra("tools", "Describing functions as tools", "transformers")
    from transformers.utils.chat_template_utils import get_json_schema

    try:
        return get_json_schema(function)
    except Exception as error:
        raise PassbandError(
            f"The tool {getattr(function, '__name__', function)} cannot be described to the policy: {error}\n"
            "As in TRL, a tool is a function with type hints and a Google-style docstring."
        ) from None


def _names(tools: Sequence[Tool]) -> set[str]:
    return {tool.get("function", tool).get("name", "") for tool in tools}


def _calls_in(reply: Message) -> list[dict[str, Any]]:
    """With their arguments decoded. TRL takes a reply with a call that it cannot parse for plain text."""
    calls: list[dict[str, Any]] = for_template([reply])[0].get("tool_calls") or []
    return calls if all(isinstance(call["function"]["arguments"], dict) for call in calls) else []


def _parts(content: Any) -> list[dict[str, Any]]:
    """TRL's content blocks, in OpenAI's form."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [image_part(_url(part["image"])) if part["type"] == "image" else part for part in content]


def _url(image: Any) -> str:
    if isinstance(image, str):
        return image
    image.save(file := io.BytesIO(), format="PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
