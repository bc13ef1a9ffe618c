"""Requests in the form that each server honours, and their answers as rollouts."""

import re
from typing import Any, NamedTuple

import orjson

from passband.errors import PassbandError
from passband.policies.server.description import ServerDescription
from passband.policies.server.http import Fault, printable
from passband.recipe.policy import Sampling
from passband.text.messages import has_images
from passband.text.tool_calls import tool_call, with_calls
from passband.types import Chat, Message, PolicyInput, Rollout, as_messages, as_text

CHARACTERS_PER_TOKEN = 4
"""For a server that reports no usage. The usual rule of thumb for English."""

_NEUTRAL = {
    "top_p": 1.0,
    "top_k": -1,
    "min_p": 0.0,
    "repetition_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}
_TOO_LONG = re.compile(
    r"context[ _-](length|size|window)|max(imum)?[ _]model[ _]len|maximum context|too many (input )?tokens"
    r"|\b(prompt|input|messages?|sequence)\b( \(.{0,40}\))?( length)?( is| are)? (too long|longer than)"
    r"|(longer than|exceeds?)\b.{0,50}\b(context|tokens)|tokens\b.{0,40}must be <="
    r"|max_(completion_)?tokens\W+is too large|^HTTP 413|tokens (fill|and \d+ more to generate)",
    re.IGNORECASE,
)
_LONGEST_TEMPLATE = 2048
"""Tokens that a chat template may add to a prompt, with a system prompt of its own. A generous judgement."""
_CUT_OFF = "Could not finish the message"
"""OpenAI's reasoning models can answer a completion that reached its limit with a 400 that says this."""
_KEEPS_STOP = {"vllm": "include_stop_str_in_output", "sglang": "no_stop_trim"}
_OPENS_A_TURN = re.compile(r"\A\s*\Z|\A\n|:\s*\Z")
"""A stop string such as `\\n\\n` or `Question:`. It follows the answer, where others, such as `</answer>`, close it."""
_FINISHED = ("stop", "length", "eos", "eos_token", "stop_sequence", "end_turn", "tool_calls")


class Answer(NamedTuple):
    rollouts: list[Rollout]
    model: str | None
    prompt_tokens: int
    counted: bool = False
    """Whether the rollouts' tokens are the server's count, and not an estimate."""


class Prefilled(list[Message]):
    """Messages whose last is the start of the reply, which the server is to go on with."""


class Rendered(str):
    """A chat to which the server's template has been applied. It goes to the completions API."""


class Dialect:
    """The fields of a request. Every setting is sent, since servers fill gaps with values of their own."""

    def __init__(self, settings: Sampling, found: ServerDescription) -> None:
        server = found.server
        self._settings, self._server = settings, server
        self._chat = settings.api == "chat"
        self._limit_field = "max_tokens"
        self.seeded = True
        self.needs_limit = False
        """Whether the server has no way to say "as many tokens as fit"."""
        self.open_limit = found.context if server == "vllm" and not settings.max_tokens else None
        """How to say that to vLLM, which shortens it to what fits, and without it applies the checkpoint's limit."""
        self.fields: dict[str, Any] = _NEUTRAL | {
            "model": found.request_name or found.model,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "top_k": settings.top_k or -1,  # SGLang refuses 0
            "min_p": settings.min_p,
            "repetition_penalty": settings.repetition_penalty,
        }
        # A trainer's text keeps its stop string. Most servers drop it, and do not say whether it was there.
        sent = [stop for stop in settings.stop if server in _KEEPS_STOP or _OPENS_A_TURN.search(stop)]
        self._own_stops = [stop for stop in settings.stop if stop not in sent]
        if sent:
            self.fields |= {"stop": sent} | ({_KEEPS_STOP[server]: True} if server in _KEEPS_STOP else {})
        if found.end_of_turn:
            self.fields["stop_token_ids"] = [found.end_of_turn.id]
        if settings.chat_template_kwargs and self._chat:
            self.fields["chat_template_kwargs"] = settings.chat_template_kwargs
        if server == "llama-server":
            self._speak_llama()
        if server == "ollama":
            self._speak_ollama()

    def body(self, prompt: PolicyInput, seeds: range, limit: int | None) -> dict[str, Any]:
        body = self.fields.copy()
        if isinstance(prompt, Chat):
            body["messages"], body["tools"] = prompt.messages, list(prompt.tools)
        elif isinstance(prompt, Rendered):
            body["prompt"], body["add_special_tokens"] = prompt, False
        elif isinstance(prompt, Prefilled):
            body |= {"messages": prompt, "continue_final_message": True, "add_generation_prompt": False}
        elif self._chat:
            body["messages"] = as_messages(prompt)
        else:
            body["prompt"] = prompt
        limit = limit or self.open_limit
        # Left out, the completions endpoint's limit is 16 tokens.
        if limit or not ("messages" in body or self._server in ("llama-server", "ollama")):
            body[self._limit_field] = limit
        if self.seeded:
            body["seed"] = seeds.start
        if len(seeds) > 1:
            body["n"] = len(seeds)
        return body

    def stopped(self, answer: Answer) -> Answer:
        """End each rollout after the first of the stop strings that the server was not given."""
        if not self._own_stops:
            return answer
        rollouts = []
        for rollout in answer.rollouts:
            text = rollout.text
            end = min((text.index(s) + len(s) for s in self._own_stops if s in text), default=0)
            if end and not (rollout.messages and end > text.rfind("<tool_call>")):
                rollout = Rollout(text[:end], -(-rollout.tokens * end // len(text)))
            rollouts.append(rollout)
        return answer._replace(rollouts=rollouts)

    def adapt(self, complaint: str) -> bool:
        """Reword the request that drew this complaint, if that leaves the sampling as it is."""
        words = set(re.findall(r"\w+", complaint))
        named = words & self.fields.keys() - {"model"}
        if "Unexpected fields" in complaint and "top_k" in named:
            self._speak_transformers()
        elif "max_completion_tokens" in words and self._limit_field == "max_tokens":
            self._limit_field = "max_completion_tokens"
        elif "seed" in words and self.seeded:
            self.seeded = False
        elif named and all(self._can_leave_out(name) for name in named):
            for name in named:
                del self.fields[name]
        else:
            return False
        return True

    def _can_leave_out(self, name: str) -> bool:
        if name == "generation_config":
            return (self._settings.top_k, self._settings.min_p, self._settings.repetition_penalty) == (
                0,
                0,
                1,
            )
        has_own_defaults = self._server in ("vllm", "sglang", "llama-server")
        return self.fields[name] == _NEUTRAL.get(name) and not has_own_defaults

    def _speak_llama(self) -> None:
        # Its own order applies the temperature last, and holds samplers that no trainer has.
        self.fields["samplers"] = ["penalties", "temperature", "top_k", "top_p", "min_p"]
        self.fields |= {"mirostat": 0, "dynatemp_range": 0.0}
        self.fields["repeat_penalty"] = self._settings.repetition_penalty
        if self._settings.repetition_penalty != 1:
            self.fields["repeat_last_n"] = -1

    def _speak_ollama(self) -> None:
        if not self._chat:
            raise PassbandError(
                "Ollama applies the chat template under --api completions too, so it would not measure the plain "
                "text that is trained on. Serve the model with llama-server or vLLM, or use --api chat."
            )
        options = dict(self.fields.pop("chat_template_kwargs", {}))
        if options.pop("enable_thinking", True) is False:
            self.fields["reasoning_effort"] = "none"
        if options:
            raise PassbandError(
                f"Ollama ignores the chat-template option {', '.join(options)}. Leave it out."
            )

    def _speak_transformers(self) -> None:
        settings = self._settings
        for name in ("top_k", "min_p", "repetition_penalty", "presence_penalty", "frequency_penalty"):
            self.fields.pop(name, None)
        config = {
            "do_sample": True,
            "top_k": settings.top_k,
            "min_p": settings.min_p or None,
            "repetition_penalty": settings.repetition_penalty,
        }
        self.fields["generation_config"] = orjson.dumps(config).decode()
        self.needs_limit = True


def shows_too_long(complaint: str, prompt: PolicyInput, max_tokens: int | None, context: int | None) -> bool:
    """Whether a complaint is about the prompt's length, and can be true: a token is at least one byte."""
    if isinstance(prompt, Chat) or has_images(prompt):  # These take tokens that the text does not show.
        return bool(_TOO_LONG.search(complaint))
    longest = len(as_text(prompt).encode()) + _LONGEST_TEMPLATE + (max_tokens or 1)
    return bool(_TOO_LONG.search(complaint)) and longest > (context or 0)


def cut_off_answer(fault: Fault, limit: int | None) -> Answer | None:
    """The completion that an error stands for, if it only reports that the limit was reached."""
    return Answer([Rollout("", limit or 0, True)], None, 0) if _CUT_OFF in str(fault) else None


def read_answer(reply: Any, asked: int, limit: int | None) -> Answer:
    """The choices in order, up to the first that is missing or did not finish.

    Where a server has no `finish_reason` at all, a completion was cut off if the usage says that it hit the limit.
    """
    try:
        choices = sorted(reply["choices"], key=lambda choice: choice.get("index") or 0)[:asked]
        usage = reply.get("usage") or {}
        total, prompt_tokens = int(usage.get("completion_tokens") or 0), int(usage.get("prompt_tokens") or 0)
        texts, cut, replies = [], [], []
        for place, choice in enumerate(choices):
            ending = choice.get("finish_reason")
            if "finish_reason" not in choice and (_text_of(choice, False) or _calling(choice)):
                ending = "length" if limit and total >= limit * len(choices) else "stop"
            if ending not in _FINISHED or (choice.get("index") or place) != place:
                break
            text, calling = _text_of(choice, ending == "length"), _calling(choice)
            texts.append(with_calls(text, calling["tool_calls"]) if calling else text)
            replies.append([calling] if calling else None)
            cut.append(ending == "length")
        if not texts:
            raise Fault("failed", printable(f"the completion ended with {choices[0].get('finish_reason')!r}"))
        model = str(reply.get("model") or "") or None
    except (LookupError, TypeError, AttributeError, ValueError):
        raise Fault("failed", "the answer holds no completion") from None
    total = total if len(texts) == len(choices) else 0
    tokens = _apportion(total, texts, cut, limit)
    return Answer(list(map(Rollout, texts, tokens, cut, replies)), model, prompt_tokens, total > 0)


def _calling(choice: dict[str, Any]) -> Message | None:
    """The assistant's message, if it calls tools."""
    message = choice.get("message")
    if not (message and message.get("tool_calls")):
        return None
    calls = [tool_call(call, f"call_{at}") for at, call in enumerate(message["tool_calls"])]
    reasoning = {name: message[name] for name in ("reasoning", "reasoning_content") if message.get(name)}
    return {"role": "assistant", "content": message.get("content"), **reasoning, "tool_calls": calls}


def _text_of(choice: dict[str, Any], truncated: bool) -> str:
    message = choice.get("message")
    if message is None:
        text, reasoning = choice["text"], None
    else:
        text = message.get("content") or ""
        reasoning = message.get("reasoning") or message.get("reasoning_content")
    if not isinstance(text, str):
        raise TypeError
    if not reasoning:
        return text
    return f"<think>{reasoning}" if truncated and not text else f"<think>{reasoning}</think>{text}"


def _apportion(total: int, texts: list[str], cut: list[bool], limit: int | None) -> list[int]:
    """Share a summed token count: a truncated choice used the limit, and the others share by characters."""
    if total <= 0:
        estimates = [-(-len(text) // CHARACTERS_PER_TOKEN) for text in texts]
        return [limit if limit and full else n for n, full in zip(estimates, cut, strict=True)]
    if len(texts) == 1:
        return [total]
    each = limit if limit and not all(cut) and limit * sum(cut) < total else 0
    weights = [0 if each and full else len(text) + 1 for text, full in zip(texts, cut, strict=True)]
    left, weight_left, shares = total - each * sum(cut), sum(weights), []
    for weight in weights:
        share = min(round(left * weight / weight_left), limit or left) if weight else 0
        left, weight_left = left - share, weight_left - weight
        shares.append(share if weight else each)
    return shares
