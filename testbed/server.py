"""A stand-in for an OpenAI-compatible server, with the habits of five real ones.

with StandIn(by_pass_rate({"What is 2 + 2?": ("4", 0.5)})) as server:
    passband.build(..., endpoint=server.url, model=server.model, checkpoint="step-0")
    assert server.completions > 0
"""

import asyncio
import hashlib
import itertools
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson
from aiohttp import web

from passband.text.messages import parts_in
from passband.types import Rollout, as_text
from testbed.server_pages import SPECIAL_IDS, pages, tokenizer_page

CHARACTERS_PER_TOKEN = 4


def uniform(*parts):
    """A number in [0, 1) that depends on the parts alone."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) / 2**64


def by_pass_rate(table, *, length=0):
    """A `respond` that solves each prompt of {text: (gold, pass rate)} at its rate.

    The text may be a part of what is sent. `length` pads each completion to about that many characters.
    """
    filler = "We add the terms and check the result. "
    padding = filler * (length // len(filler))

    def respond(prompt, seed):
        known = prompt if prompt in table else max((t for t in table if t in prompt), key=len, default=None)
        if known is None:
            return f"Here is thought number {seed}."
        gold, rate = table[known]
        answer = gold if uniform(known, seed) < rate else -987_654 - seed % 3
        return f"Attempt {seed}. {padding}The answer is \\boxed{{{answer}}}."

    return respond


def calling(name, content=None, **arguments):
    """What a `respond` returns to call a tool."""
    function = {"name": name, "arguments": orjson.dumps(arguments).decode()}
    call = {"id": f"call_{name}", "type": "function", "function": function}
    return Rollout(
        content or "", 8, messages=[{"role": "assistant", "content": content, "tool_calls": [call]}]
    )


class Request(NamedTuple):
    """A request for completions, as the log and `faults` see it."""

    number: int
    prompt: str
    seeds: range
    body: dict


def reply(body, status=200, **headers):
    return web.Response(
        body=orjson.dumps(body), status=status, content_type="application/json", headers=headers
    )


def error(status, message, **headers):
    return reply({"error": {"message": message, "code": status}}, status, **headers)


def count_tokens(text):
    return max(1, len(text) // CHARACTERS_PER_TOKEN)


@dataclass
class StandIn:
    """The server, on loopback in a background thread. Its options may be changed while it runs."""

    respond: Callable[[str, int], str | Rollout]
    """From the prompt's text (messages joined by blank lines, then each image's URL) and the sample's seed."""
    flavour: str = "vllm"
    """vllm, llama, transformers, sglang, ollama, or plain for a server that shows only its model's name."""
    model: str = "stand-in"
    slots: int = 64
    latency: Callable[[Rollout], float] | float = 0.0
    """Seconds for which a completion holds its slot."""
    context: int = 32768
    faults: Callable[[Request], int | str | web.Response | None] | None = None
    """Gives a status, a response, "hang", "broken_json", "drop" or "abort" to fail a request."""
    queue: int | None = None
    """Completions that may wait for a slot. More get a 503."""
    greedy: bool = False
    identical_choices: bool = False
    """Every choice of a request has the request's seed, as in SGLang's deterministic mode."""
    split_reasoning: bool = False
    """Moves the text in <think> tags to a field of its own."""
    api_key: str | None = None
    root: str | None = None
    """The path or Hub name that the server says it loaded."""
    adapters: dict[str, Callable] = field(default_factory=dict)
    """The `respond` of each LoRA adapter, by its name."""
    max_new_tokens: int | None = None
    """The checkpoint's own limit, which vLLM applies to a request that has none."""
    cap: int | None = None
    """The server's own limit, which no request can raise."""
    clamps: bool = True
    """Whether vLLM shortens a `max_tokens` that does not fit. Its older releases refuse it."""
    end_of_turn: str = ""
    """The template's token, in a base model's text. It ends a completion only if its id is sent."""
    bos: str = ""
    vision: bool = True
    """Whether the model sees images. If not, vLLM and llama-server refuse them, and the others drop them."""
    tool_parser: bool = True
    """Whether the server was started so that it takes tools."""
    drops_tools: bool = False
    """Takes tools, but leaves them out of the prompt."""
    port: int = 0
    keep_log: bool = True

    def __post_init__(self):
        self.log = []
        self.requests = self.completions = self.in_flight = self.most_in_flight = 0
        self.busy = []
        """(start, end) of every completion that held a slot, by time.monotonic."""
        self._unseeded = itertools.count()
        self._thread = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def busy_seconds(self):
        return sum(end - start for start, end in self.busy)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Listen. After `stop`, on the same port."""
        listener = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        self.port = listener.getsockname()[1]
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listener, ready)], daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def stop(self):
        """Die, dropping what is in flight."""
        if self._thread:
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()
            self._thread = None

    async def _serve(self, listener, ready):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        self._slots = asyncio.Semaphore(self.slots)
        runner = web.ServerRunner(web.Server(self._handle, access_log=None, handler_cancellation=True))
        await runner.setup()
        site = web.SockSite(runner, listener, backlog=4096)
        await site.start()
        ready.set()
        await self._stopping.wait()
        listener_closed = asyncio.create_task(site.stop())
        await asyncio.sleep(0.01)
        for connection in runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await listener_closed

    async def _handle(self, http):
        if http.path == "/counters":
            names = ("requests", "completions", "most_in_flight", "busy")
            return reply({name: getattr(self, name) for name in names})
        given = http.headers.get("Authorization")
        if self.api_key and given != f"Bearer {self.api_key}":
            return error(401, f"Incorrect API key provided: {given}")
        if http.method == "POST" and http.content_type != "application/json":
            return error(415, "Unsupported Media Type: only 'application/json' is allowed")
        if http.path in ("/v1/chat/completions", "/v1/completions"):
            return await self._complete(http, orjson.loads(await http.content.read()))
        if http.path in ("/tokenize", "/detokenize") and self.flavour in ("vllm", "sglang", "llama"):
            return reply(tokenizer_page(self, orjson.loads(await http.content.read())))
        page = pages(self).get(http.path)
        return reply(page) if page else error(404, "Not Found")

    def _refusal(self, body, n, room):
        flavour, asked = self.flavour, body.get("max_tokens")
        if body.get("model") not in (self.model, *self.adapters) and flavour in ("vllm", "ollama", "plain"):
            return error(404, f"The model `{body.get('model')}` does not exist.")
        unknown = {"top_k", "min_p", "repetition_penalty", "repeat_penalty"} & set(body)
        if flavour == "transformers" and unknown:
            return reply({"detail": f"Unexpected fields in the request: {unknown}"}, 422)
        if flavour == "sglang" and body.get("top_k") == 0:
            return error(400, "top_k must be -1 (disable) or at least 1, got 0.")
        if flavour == "llama" and n > self.slots:
            return error(400, f"n_cmpl cannot be greater than the number of slots, {self.slots}")
        if flavour == "llama" and room <= 0:
            return error(400, f"request exceeds the available context size ({self.context} tokens)")
        if flavour == "vllm" and self.clamps and (asked or 0) <= self.context:
            asked = 1
        if flavour in ("vllm", "sglang", "plain") and room < (asked or 1):
            return error(400, f"This model's maximum context length is {self.context} tokens.")
        if body.get("tools") and not self.tool_parser:
            return error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser')
        if not self.vision and flavour in ("vllm", "llama") and any(parts_in(body.get("messages", ""))):
            return error(400 if flavour == "vllm" else 500, "image input is not supported")
        if self.queue is not None and self.in_flight + n > self.slots + self.queue:
            return error(503, "The server is overloaded.")
        return None

    async def _complete(self, http, body):
        chat = "messages" in body
        if self.drops_tools:
            body.pop("tools", None)
        prompt = as_text(body["messages"]) if chat else body["prompt"]
        images = (
            [part["image_url"]["url"] for part in parts_in(body["messages"])] if chat and self.vision else []
        )
        prompt_tokens = count_tokens(prompt) + 16 * (len(images) + len(body.get("tools", ())))
        prompt = "\n\n".join([prompt, *images])
        n = 1 if self.flavour in ("transformers", "ollama") else body.get("n", 1)
        first = body.get("seed", 0)
        request = Request(self.requests, prompt, range(first, first + n), body)
        self.requests += 1
        if self.keep_log:
            self.log.append(request)
        fault = self.faults(request) if self.faults else None
        if fault not in (None, "abort"):
            return await self._fail(http, fault)
        room = self.context - prompt_tokens
        if (refusal := self._refusal(body, n, room)) is not None:
            return refusal

        default = (
            16 if not chat and self.flavour not in ("llama", "ollama") and "max_tokens" not in body else None
        )
        default = default or (self.max_new_tokens if self.flavour == "vllm" else None)
        limit = max(1, min(room, body.get("max_tokens") or default or room, self.cap or room))
        rollouts = [self._sample(request, seed, limit) for seed in self._seeds(request)]
        self.in_flight += n
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            if self.latency:
                await asyncio.gather(*map(self._hold_slot, rollouts))
        finally:
            self.in_flight -= n
        self.completions += n
        counted = rollouts[:1] if self.flavour == "llama" else rollouts
        usage = {"prompt_tokens": prompt_tokens, "completion_tokens": sum(r.tokens for r in counted)}
        choices = [self._choice(index, rollout, chat, fault) for index, rollout in enumerate(rollouts)]
        echoes = self.flavour == "sglang" or body.get("model") in self.adapters
        return reply(
            {"model": body.get("model") if echoes else self.model, "choices": choices, "usage": usage}
        )

    async def _fail(self, http, fault):
        if isinstance(fault, web.Response):
            return fault
        if isinstance(fault, int):
            return error(fault, f"Fault {fault}.")
        if fault == "hang":
            await asyncio.Event().wait()
        if fault == "drop":
            http.transport.abort()
        return web.Response(body=b'{"choices": [{"message": {"con', content_type="application/json")

    def _seeds(self, request):
        sampling = orjson.loads(request.body.get("generation_config", "{}")).get("do_sample")
        if self.greedy or (self.flavour == "transformers" and not sampling):
            return [0] * len(request.seeds)
        if self.identical_choices:
            return [request.seeds[0]] * len(request.seeds)
        if self.flavour in ("transformers", "sglang"):
            return [next(self._unseeded) for _ in request.seeds]
        return request.seeds

    def _sample(self, request, seed, limit):
        prompt, body = request.prompt, request.body
        name = body.get("model", "")
        adapter = name.partition(":")[2] if self.flavour == "sglang" else name
        drawn = self.adapters.get(adapter, self.respond)(prompt, seed)
        text, tokens, truncated, messages, *_ = Rollout(drawn) if isinstance(drawn, str) else drawn
        if messages and body.get("tools") and tokens <= limit:
            return drawn
        keeps = body.get({"vllm": "include_stop_str_in_output", "sglang": "no_stop_trim"}.get(self.flavour))
        ends = [text.index(stop) + len(stop) * bool(keeps) for stop in body.get("stop", ()) if stop in text]
        if SPECIAL_IDS["end_of_turn"] in body.get("stop_token_ids", ()) and self.end_of_turn in text:
            ends.append(text.index(self.end_of_turn))
        if ends:
            text, tokens, truncated = text[: min(ends)], 0, False
        tokens = tokens or count_tokens(text)
        if tokens > limit:
            return Rollout(text[: max(1, len(text) * limit // tokens)], limit, True)
        # One that `respond` calls truncated ran to the limit, unless it stands for a server that cuts at once.
        return Rollout(text, limit if truncated and tokens > 4 else tokens, truncated)

    async def _hold_slot(self, rollout):
        async with self._slots:
            start = time.monotonic()
            await asyncio.sleep(self.latency(rollout) if callable(self.latency) else self.latency)
            self.busy.append((start, time.monotonic()))

    def _choice(self, index, rollout, chat, fault):
        choice = {"index": index, "finish_reason": fault or ("length" if rollout.truncated else "stop")}
        if not chat:
            return choice | {"text": rollout.text}
        if rollout.messages:
            return choice | {"finish_reason": fault or "tool_calls", "message": rollout.messages[-1]}
        message = {"role": "assistant", "content": rollout.text}
        if self.split_reasoning and rollout.text.startswith("<think>"):
            reasoning, _, content = rollout.text.removeprefix("<think>").partition("</think>")
            field = "reasoning" if self.flavour in ("vllm", "ollama") else "reasoning_content"
            message |= {field: reasoning, "content": content or (None if self.flavour == "vllm" else "")}
        return choice | {"message": message}
