"""Sampling a batch from a transformers model.

`generate` would prefill a prompt once for each sample, run finished rows to the end, draw every row from one
random stream, and fill unset options from the checkpoint's `generation_config.json`.
"""

import inspect
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

import torch
import transformers
from transformers.cache_utils import DynamicCache, DynamicLayer

from passband.policies.local.loading import ends_of
from passband.policies.local.threads import ThreadSearch
from passband.recipe.policy import Sampling
from passband.types import Rollout

PREFILL_TOKENS = 2048
"""Most tokens in one forward pass on a CPU, which bounds its memory and the wait after Ctrl-C. A judgement."""


class SequenceRequest(NamedTuple):
    prompt: tuple[int, ...]
    seed: int
    limit: int
    read: Callable[[Rollout, list[int]], Rollout] | None = None
    """Adds to the finished rollout what only its tokens show."""


@dataclass(slots=True)
class _Sequence:
    """A row on its way: its place among the rows, its random stream and the tokens drawn so far."""

    place: int
    row: SequenceRequest
    stream: Random
    drawn: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.row.prompt) + len(self.drawn)


class Decoder:
    """`end_of_turn` is a token that ends a completion beside the model's own end-of-sequence tokens."""

    def __init__(
        self, model: Any, tokenizer: Any, settings: Sampling, end_of_turn: int | None = None
    ) -> None:
        self._model, self._tokenizer, self._stops = model, tokenizer, settings.stop
        self._ends = {*ends_of(model.generation_config, tokenizer), end_of_turn}
        self._stop_window = max((len(stop.encode()) for stop in settings.stop), default=0) + 2
        self._processors = _processors(settings)
        self._accepts = inspect.signature(model.forward).parameters.keys()
        self._short_context = _short_context(model.config)
        self.threads = ThreadSearch(
            torch.get_num_threads() if model.device.type == "cpu" else 1, torch.set_num_threads
        )

    @torch.inference_mode()
    def sample(
        self, rows: Sequence[SequenceRequest], cancelled: threading.Event
    ) -> Iterator[tuple[int, Rollout]]:
        """Each row's place and rollout, as it finishes."""
        sequences = [_Sequence(place, row, Random(row.seed)) for place, row in enumerate(rows)]
        short = [sequence for sequence in sequences if len(sequence) <= self._short_context]
        long = [sequence for sequence in sequences if len(sequence) > self._short_context]
        yield from self._decode(short, cancelled, outgrown=long)
        yield from self._decode(long, cancelled)

    def _decode(
        self, running: list[_Sequence], cancelled: threading.Event, outgrown: list[_Sequence] | None = None
    ) -> Iterator[tuple[int, Rollout]]:
        """With `outgrown`, these are short sequences, and one that leaves the short context moves there."""
        if not running:
            return
        starts = [(*sequence.row.prompt, *sequence.drawn) for sequence in running]
        batch = _LiveBatch(
            self._model, self._accepts, list(dict.fromkeys(starts)), in_parts=outgrown is not None
        )
        self.threads.start()
        if not batch.prefill(cancelled):
            return
        batch.select([batch.prompts.index(start) for start in starts])
        while not cancelled.is_set():
            self.threads.step()
            tokens = self._draw(batch, [sequence.stream.random() for sequence in running])
            unfinished = []
            for line, (sequence, token) in enumerate(zip(running, tokens.tolist(), strict=True)):
                sequence.drawn.append(token)
                if rollout := self._finished(sequence.drawn, sequence.row.limit):
                    read = sequence.row.read
                    yield sequence.place, read(rollout, sequence.drawn) if read else rollout
                elif outgrown is not None and len(sequence) > self._short_context:
                    outgrown.append(sequence)
                else:
                    unfinished.append(line)
            if not unfinished:
                return
            if len(unfinished) < len(running):
                unfinished = _fill_gaps(unfinished)
                batch.select(unfinished)
                tokens, running = tokens[unfinished], [running[line] for line in unfinished]
            batch.step(tokens)

    def _draw(self, batch: "_LiveBatch", uniforms: list[float]) -> torch.Tensor:
        """Invert each row's distribution at its own random number, so that no row depends on another."""
        scores = self._processors(batch.tokens, batch.logits.float())
        cumulative = scores.softmax(dim=-1).cumsum(dim=-1)
        total = cumulative[:, -1:]
        if not total.isfinite().all():
            raise FloatingPointError("the model's output is not finite")
        # Targets lie in (0, total], so a token of probability zero is never the first to reach one.
        targets = torch.tensor([[1 - uniform] for uniform in uniforms], device=total.device) * total
        return torch.searchsorted(cumulative, targets).squeeze(1)

    def _finished(self, tokens: list[int], limit: int) -> Rollout | None:
        if tokens[-1] in self._ends:
            return Rollout(self._text(tokens[:-1]), len(tokens))
        if self._stops:
            tail = self._tokenizer.decode(tokens[-self._stop_window :])
            if any(stop in tail for stop in self._stops):
                text = self._text(tokens)
                ends = (text.index(stop) + len(stop) for stop in self._stops if stop in text)
                return Rollout(text[: min(ends, default=None)], len(tokens))
        return Rollout(self._text(tokens), len(tokens), truncated=True) if len(tokens) >= limit else None

    def _text(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))


class _LiveBatch:
    """Sequences that advance together: their tokens, padding mask, cache, and logits for the next token."""

    logits: torch.Tensor

    def __init__(self, model: Any, accepts: Any, prompts: list[tuple[int, ...]], *, in_parts: bool) -> None:
        self._model, self._accepts, self.prompts = model, accepts, prompts
        self._cache: Any = DynamicCache(config=model.config)
        self._cache_name = next((n for n in ("cache", "cache_params") if n in accepts), "past_key_values")
        plain = "position_ids" in accepts and all(type(x) is DynamicLayer for x in self._cache.layers)
        self._in_parts = plain and in_parts
        if plain:
            self._cache.layers = [_RoomyLayer() for _ in self._cache.layers]
        # With plain attention the padding may stand in the middle, so a common start, such as worked
        # examples, is computed once for all prompts.
        common = os.path.commonprefix([prompt[:-1] for prompt in prompts])  # noqa: RUF071
        self._shared = shared = len(common) if self._in_parts and len(prompts) > 1 else 0
        width = max(map(len, prompts))
        # The padding repeats one of the row's own tokens, so the repetition penalty sees nothing new.
        tokens = [p[:shared] + p[:1] * (width - len(p)) + p[shared:] for p in prompts]
        mask = [[1] * shared + [0] * (width - len(p)) + [1] * (len(p) - shared) for p in prompts]
        self.tokens = torch.tensor(tokens, device=model.device)
        self._mask = torch.tensor(mask, device=model.device)

    def prefill(self, cancelled: threading.Event) -> bool:
        count, width = self.tokens.shape
        budget = PREFILL_TOKENS * (1 if self._model.device.type == "cpu" else 16)
        for lines, begin, end in [(1, 0, self._shared), (count, self._shared, width)]:
            if begin:
                self._cache.reorder_cache(self.tokens.new_zeros(count))
            stride = max(1, budget // lines) if self._in_parts else width
            for start in range(begin, end, stride):
                if cancelled.is_set():
                    return False
                self._forward(lines, start, min(start + stride, end))
        return True

    def select(self, lines: list[int]) -> None:
        """Keep these rows, with repeats."""
        index = torch.tensor(lines, device=self.tokens.device)
        self._cache.reorder_cache(index)
        self.tokens, self._mask, self.logits = self.tokens[index], self._mask[index], self.logits[index]

    def step(self, tokens: torch.Tensor) -> None:
        self.tokens = torch.cat([self.tokens, tokens[:, None]], dim=1)
        self._mask = torch.cat([self._mask, torch.ones_like(tokens[:, None])], dim=1)
        count, width = self.tokens.shape
        self._forward(count, width - 1, width)

    def _forward(self, lines: int, start: int, end: int) -> None:
        mask = self._mask[:lines, :end]
        optional = {"position_ids": (mask.cumsum(dim=1) - 1).clamp(min=0)[:, start:], "logits_to_keep": 1}
        output = self._model(
            input_ids=self.tokens[:lines, start:end],
            attention_mask=mask,
            use_cache=True,
            **{self._cache_name: self._cache},
            **{name: value for name, value in optional.items() if name in self._accepts},
        )
        self.logits = output.logits[:, -1].to(self.tokens.device)


class _RoomyLayer(DynamicLayer):
    """A layer's cache with room to grow. The stock one copies itself for every token and every dropped row."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._stores: list[torch.Tensor] = []

    def update(self, key_states: Any, value_states: Any, *args: Any, **kwargs: Any) -> Any:
        start = self.get_seq_length()
        end = start + key_states.shape[2]
        if not self._stores or end > self._stores[0].shape[2]:
            length = end + max(64, end // 8)
            grown = [x.new_empty(*x.shape[:2], length, x.shape[3]) for x in (key_states, value_states)]
            for new, old in zip(grown, self._stores, strict=False):
                new[:, :, :start] = old[:, :, :start]
            self._stores, self.is_initialized = grown, True
        for store, states in zip(self._stores, (key_states, value_states), strict=True):
            store[:, :, start:end] = states
        return self._expose(end)

    def reorder_cache(self, beam_idx: Any) -> None:
        if not self._stores:
            return
        index, count = beam_idx.to(self._stores[0].device), len(beam_idx)
        if count > len(self._stores[0]):
            self._stores = [store.index_select(0, index) for store in self._stores]
        else:
            moved = (index != torch.arange(count, device=index.device)).nonzero()[:, 0]
            for store in self._stores:
                store.index_copy_(0, moved, store.index_select(0, index[moved]))
            self._stores = [store[:count] for store in self._stores]
        self._expose(self.get_seq_length())

    def _expose(self, length: int) -> Any:
        self.keys, self.values = (store[:, :, :length] for store in self._stores)
        return self.keys, self.values


def _short_context(config: Any) -> float:
    """The length past which LongRoPE, as in Phi-3, encodes every position differently.

    transformers chooses by the longest sequence in a forward pass. So that no sample depends on its batch, longer
    sequences run apart from the others, and are prefilled afresh and in one pass.
    """
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    kinds = [
        kind for kind in (rope, *rope.values()) if isinstance(kind, dict)
    ]  # Layers may each have their own.
    lengths = (k["original_max_position_embeddings"] for k in kinds if k.get("rope_type") == "longrope")
    return min(lengths, default=math.inf)


def _fill_gaps(lines: list[int]) -> list[int]:
    """The same lines, ordered so that as few as possible move."""
    kept = set(lines)
    last = (line for line in lines if line >= len(lines))
    return [line if line in kept else next(last) for line in range(len(lines))]


def _processors(settings: Sampling) -> Any:
    """In the order in which transformers and vLLM apply them."""
    steps: list[tuple[Any, float, float]] = [
        (transformers.RepetitionPenaltyLogitsProcessor, settings.repetition_penalty, 1),
        (transformers.TemperatureLogitsWarper, settings.temperature, 1),
        (transformers.TopKLogitsWarper, settings.top_k, 0),
        (transformers.TopPLogitsWarper, settings.top_p, 1),
        (transformers.MinPLogitsWarper, settings.min_p, 0),
    ]
    return transformers.LogitsProcessorList(step(value) for step, value, off in steps if value != off)
