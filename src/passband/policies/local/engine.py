"""A transformers checkpoint in this process."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from passband._support.logging import log
from passband.errors import NeedsImage, NeedsTools, PassbandError, PromptFailed, PromptTooLong
from passband.policies import weights
from passband.policies.background import abandonable
from passband.policies.base import Engine, Identity, overflow, require_room
from passband.policies.local.decoding import Decoder, SequenceRequest
from passband.policies.local.loading import (
    context_of,
    download,
    end_of_turn,
    load_model,
    pick_device,
    prompt_prefix,
    rows_that_fit,
)
from passband.policies.local.tools import prepare_for_tools, with_reply
from passband.recipe.policy import Serving
from passband.text.messages import flattened, has_images
from passband.text.tool_calls import for_template
from passband.types import Chat, Content, PolicyInput, Rollout, as_messages, content_of

BATCHES_TO_SORT = 4
"""How many batches' worth of calls are collected, so that prompts of like length can run together. A judgement."""


@dataclass(eq=False)
class _GenerateCall:
    tokens: tuple[int, ...]
    seeds: range
    limit: int
    answer: asyncio.Future[list[Rollout]]
    read: Callable[[Rollout, list[int]], Rollout] | None
    rollouts: dict[int, Rollout] = field(default_factory=dict)
    """By seed."""

    @property
    def missing(self) -> list[int]:
        return [seed for seed in self.seeds if seed not in self.rollouts]


class LocalEngine(Engine):
    """Collects concurrent calls into batches, and decodes them in a thread."""

    def __init__(self, model: str, settings: Serving) -> None:
        self._name, self._settings = model, settings
        self._calls: list[_GenerateCall] = []
        self._closing = threading.Event()
        self._thread = ThreadPoolExecutor(1)
        self._decoder: Decoder | None = None
        self._worker: asyncio.Task[None] | None = None
        self._rows = 1

    async def open(self) -> Identity:
        settings = self._settings
        if settings.top_k == 1:
            raise PassbandError("--top-k 1 samples greedily: every pass rate would be 0 or 1. Leave it out.")
        with self._loading():
            self._folders = await abandonable(download, self._name)
            own = [folder for folder in self._folders if any(folder.glob("tokenizer*"))]
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
                (own or self._folders)[0], trust_remote_code=False
            )
            self._config = transformers.AutoConfig.from_pretrained(self._folders[-1], trust_remote_code=False)
        if settings.api == "chat" and not self._tokenizer.chat_template:
            raise PassbandError(
                f"{self._name} has no chat template. For a base model, add --api completions."
            )
        self._context = context_of(self._config)
        if not (self._context or settings.max_tokens):
            raise PassbandError(f"{self._name} does not say how long its context is. Set --max-tokens.")
        require_room(settings.max_tokens, self._context)
        self._device, self._dtype = pick_device()
        chat = settings.api == "chat"
        with self._loading():
            self._end_of_turn = (
                end_of_turn(self._tokenizer, self._folders[-1], self._config) if chat else None
            )
        return Identity(
            server="transformers",
            model=self._name,
            server_version=transformers.__version__,
            weights_sha256=await weights.checkpoint_sha256(self._folders),
            revision=weights.hub_revision(self._folders[0]),
            chat_template=self._tokenizer.get_chat_template() if chat else None,
            end_of_turn=None if self._end_of_turn is None else self._tokenizer.decode(self._end_of_turn),
            bos=None if chat else prompt_prefix(self._tokenizer),
            context=self._context,
            device=f"{self._device}, {str(self._dtype).removeprefix('torch.')}",
        )

    def require_support(self, prompt: PolicyInput) -> None:
        if has_images(content_of(prompt)):
            raise NeedsImage("a model in this process is sent only text. Serve it, and give --endpoint")
        if isinstance(prompt, Chat) and self._lacks_tools:
            raise NeedsTools(self._lacks_tools)

    @cached_property
    def _lacks_tools(self) -> str | None:
        return prepare_for_tools(self._tokenizer)

    def too_long(self, prompt: PolicyInput, max_tokens: int | None = None) -> str | None:
        try:
            return overflow(len(self._encode(prompt)), self._settings.token_limit(max_tokens), self._context)
        except PromptFailed:
            return None  # `generate` reports it, under its own reason.

    async def preflight(self, prompts: Sequence[PolicyInput]) -> None:
        with self._loading():
            model = await asyncio.get_running_loop().run_in_executor(
                self._thread, load_model, self._folders, self._device, self._dtype
            )
        self._decoder = Decoder(model, self._tokenizer, self._settings, self._end_of_turn)
        longest = self._settings.max_tokens or self._context or 0
        self._resize(self._settings.concurrency or rows_that_fit(model, longest))

    async def generate(
        self, prompt: PolicyInput, seeds: range, max_tokens: int | None = None
    ) -> list[Rollout]:
        return await self._generate(prompt, self._encode(prompt), seeds, max_tokens)

    async def can_continue(self, prompts: Sequence[Content]) -> bool:
        return True

    async def continued(self, prompt: Content, head: str, seed: int, max_tokens: int) -> Rollout:
        written = self._tokenizer.encode(head, add_special_tokens=False, verbose=False)
        (rest,) = await self._generate(
            prompt, (*self._encode(prompt), *written), range(seed, seed + 1), max_tokens, written
        )
        return rest

    async def _generate(
        self,
        prompt: PolicyInput,
        tokens: tuple[int, ...],
        seeds: range,
        max_tokens: int | None,
        written: Sequence[int] = (),
    ) -> list[Rollout]:
        limit = self._settings.token_limit(max_tokens)
        if why := overflow(len(tokens), limit, self._context):
            raise PromptTooLong(why)
        if not (limit := limit or (self._context and self._context - len(tokens))):
            raise PassbandError(
                f"{self._name} does not say how long its context is. Give every pool a token limit."
            )
        read = (
            partial(with_reply, self._tokenizer, tokens, prompt.tools) if isinstance(prompt, Chat) else None
        )
        if written:
            read = partial(self._as_continuation, written[-1])
        call = _GenerateCall(tokens, seeds, limit, asyncio.get_running_loop().create_future(), read)
        self._calls.append(call)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await call.answer

    def _as_continuation(self, last: int, rest: Rollout, drawn: list[int]) -> Rollout:
        """SentencePiece drops the space before a text's first word, which here is not the first."""
        both, *alone = self._tokenizer.batch_decode(
            [[last, drawn[0]], [last], drawn[:1]], skip_special_tokens=True
        )
        return rest._replace(text=" " * (both == " ".join(alone)) + rest.text)

    async def close(self) -> None:
        self._closing.set()
        if self._worker:
            self._worker.cancel()
        if self._decoder:
            self._thread.submit(self._decoder.threads.close)
        await asyncio.to_thread(self._thread.shutdown)
        self._decoder = None
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()

    @contextlib.contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except PassbandError:
            raise
        except Exception as error:  # The Hub, safetensors and transformers have no common base class.
            cause = str(error).strip().partition("\n")[0]
            raise PassbandError(
                f"Cannot load the model {self._name} ({cause}). Give --model a Hub name or a checkpoint's "
                "folder, or serve the model and give --endpoint."
            ) from error

    def _encode(self, prompt: PolicyInput) -> tuple[int, ...]:
        self.require_support(prompt)
        chat = self._settings.api == "chat"
        if chat:
            tools = {"tools": list(prompt.tools)} if isinstance(prompt, Chat) else {}
            messages = [
                {**m, "content": flattened(m.get("content"), "\n")} for m in as_messages(content_of(prompt))
            ]
            try:
                prompt = self._tokenizer.apply_chat_template(
                    for_template(messages),
                    tokenize=False,
                    add_generation_prompt=True,
                    **self._settings.chat_template_kwargs | tools,
                )
            except TemplateError as error:
                raise PromptFailed(f"the chat template refuses it: {error}") from None
        tokens = self._tokenizer.encode(prompt, add_special_tokens=not chat, verbose=False)
        if not tokens:
            raise PromptFailed("it has no tokens")
        return tuple(tokens)

    def _resize(self, rows: int) -> None:
        self._rows = self.group = rows
        self.capacity = self._settings.concurrency or BATCHES_TO_SORT * rows

    async def _work(self) -> None:
        while True:
            await asyncio.sleep(0.005)  # The calls that follow from the last answers join this batch.
            self._calls = [call for call in self._calls if not call.answer.done()]
            if not self._calls:
                return
            batch = self._next_batch()
            try:
                await self._run(batch)
            except Exception as error:
                self._handle(error, batch)

    def _next_batch(self) -> list[tuple[_GenerateCall, int]]:
        """The oldest call, and those nearest to it in length."""
        length = len(self._calls[0].tokens)
        batch: list[tuple[_GenerateCall, int]] = []
        for call in sorted(self._calls, key=lambda call: abs(len(call.tokens) - length)):
            room = self._rows - len(batch)
            # Splitting a call would prefill its prompt twice.
            if len(call.missing) <= room or not batch:
                batch += [(call, seed) for seed in call.missing[:room]]
        return batch

    async def _run(self, batch: list[tuple[_GenerateCall, int]]) -> None:
        loop, decoder = asyncio.get_running_loop(), self._decoder
        assert decoder, "preflight() comes first"
        rows = [SequenceRequest(call.tokens, seed, call.limit, call.read) for call, seed in batch]

        def deliver(place: int, rollout: Rollout) -> None:
            call, seed = batch[place]
            call.rollouts[seed] = rollout
            if len(call.rollouts) == len(call.seeds) and not call.answer.done():
                call.answer.set_result([call.rollouts[seed] for seed in call.seeds])

        def decode() -> None:
            for place, rollout in decoder.sample(rows, self._closing):
                loop.call_soon_threadsafe(deliver, place, rollout)

        await loop.run_in_executor(self._thread, decode)

    def _handle(self, error: Exception, batch: list[tuple[_GenerateCall, int]]) -> None:
        text = str(error)
        out_of_memory = (
            isinstance(error, MemoryError | torch.OutOfMemoryError)
            or "out of memory" in text
            or "can't allocate memory" in text
        )
        if out_of_memory and len(batch) > 1:
            self._resize(len(batch) // 2)
            log.info(f"Out of memory. Batches now hold {self._rows} completions.")
            return
        advice = "Lower --max-tokens, or serve" if out_of_memory else "Serve"
        for call in self._calls:
            if not call.answer.done():
                failure = PassbandError(
                    f"{self._name} failed while generating ({type(error).__name__}: {text:.300}). "
                    f"{advice} the model and give --endpoint."
                )
                failure.__cause__ = error
                call.answer.set_exception(failure)
