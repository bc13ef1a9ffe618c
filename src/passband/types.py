"""The vocabulary that every stage shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

Message: TypeAlias = dict[str, Any]
"""A chat message in OpenAI's form. `content` is text, a list of parts, or None beside `tool_calls`."""

Tool: TypeAlias = dict[str, Any]
"""A tool's description in OpenAI's form: `{"type": "function", "function": {"name": ...}}`."""

Content: TypeAlias = str | list[Message]
"""What a policy is asked: plain text, or chat messages."""

Bucket: TypeAlias = Literal["prompts", "always_solved", "never_solved", "reserve", "removed"]
"""The output file that a row ends in, without `.jsonl`."""

BUCKETS: tuple[Bucket, ...] = ("prompts", "always_solved", "never_solved", "reserve", "removed")

USABLE = BUCKETS[:-1]
"""Not `removed`, which holds the eval items."""

CONFIRMED_AT = 16
"""Rollouts from which "always solved" and "never solved" count as confirmed."""


@dataclass(frozen=True, slots=True)
class Chat:
    """Messages, with the tools that the policy may call in its reply."""

    messages: list[Message]
    tools: Sequence[Tool]


PolicyInput: TypeAlias = Content | Chat
"""All that a policy is sent."""


def content_of(sent: PolicyInput) -> Content:
    return sent.messages if isinstance(sent, Chat) else sent


def with_tools(content: Content, tools: Sequence[Tool] | None) -> PolicyInput:
    return Chat(as_messages(content), tools) if tools else content


def text_of(message: Message) -> str:
    """A message's words: its text parts and its tool calls, one to a line."""
    content = message.get("content")
    if type(content) is str and "tool_calls" not in message:
        return content
    parts = content if isinstance(content, list) else [content]
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    functions = [call.get("function") or call for call in message.get("tool_calls") or ()]
    calls = [f"{function.get('name')}({function.get('arguments')})" for function in functions]
    return "\n".join(map(str, filter(None, [*texts, *calls])))


def as_messages(content: Content) -> list[Message]:
    """A string is one user message."""
    return [{"role": "user", "content": content}] if isinstance(content, str) else content


def as_text(content: Content) -> str:
    """Every message's text, with a blank line between messages."""
    return content if isinstance(content, str) else "\n\n".join(map(text_of, content))


def question_of(content: Content) -> str:
    """The last thing that the user says: the problem without a system prompt or worked examples."""
    if isinstance(content, str):
        return content
    return text_of(next((m for m in reversed(content) if m["role"] == "user"), content[-1]))


@dataclass(frozen=True, slots=True)
class Prompt:
    """One row of a pool or a suite."""

    id: str
    prompt: Content
    gold: str = ""
    """The reference answer, as the source wrote it. For code, the tests. Empty if there is none."""
    source: str = ""
    """The name of the pool or suite that the row came from."""
    subject: str | None = None
    verifier: str | None = None
    """The verifier that this row asks for, or that its shape implies."""
    columns: Mapping[str, Any] = field(default_factory=dict)
    """The source's other columns, as JSON values."""
    tools: Sequence[Tool] | None = None
    """The tools that the row offers the policy."""
    domain: str = ""
    """What a mix counts the row as: its pool, unless the recipe says otherwise."""
    max_tokens: int | None = None
    """Its pool's own token limit, where 0 is no limit. None where the recipe's applies."""

    @property
    def text(self) -> str:
        return as_text(self.prompt)


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a pool or a suite came from, and how it was read."""

    name: str
    location: str | None
    """An absolute path or `hf:NAME`. None for rows passed in memory."""
    rows: int
    sha256: str
    """Of the file's bytes; of the rows, where there is no single file."""
    mapping: Mapping[str, str]
    """For `id`, `prompt`, `gold` and `subject`: the column or template that gave it."""
    revision: str | None = None
    """The commit of a Hub dataset."""
    config: str | None = None
    split: str | None = None
    card_license: str | None = None
    """The licence on the dataset's card."""
    declared_license: str | None = None
    """The licence that the user gave for this source alone."""


@dataclass(frozen=True, slots=True)
class Suite:
    """An eval set that training must not see."""

    origin: Origin
    items: Sequence[Prompt]


@dataclass(frozen=True, slots=True)
class Removal:
    """Why a row is set aside."""

    reason: str
    """A short name, such as `exact`, `duplicate` or `unverifiable`."""
    detail: str = ""
    match: Mapping[str, Any] | None = None
    """What the row matched: `id` and `score`, and for a leak also `suite`, `layer` and `prompt`."""


Stop: TypeAlias = Literal["done", "length", "context", "max_turns"]
"""Why a rollout ended: by itself, at the token limit, with the policy's context full, or at the limit on turns."""


class Episode(NamedTuple):
    """What a rollout in an environment has beyond one completion."""

    opening: list[Message]
    """What the policy was first sent. An environment may add to a task's prompt, or write its own."""
    tools: list[Tool] | None
    """Those of the first turn."""
    replies: list[tuple[int, int, bool]]
    """For each of the policy's turns: its place in `Rollout.messages`, its tokens, and whether it was cut off."""
    stop: Stop


class Rollout(NamedTuple):
    """One completion of a prompt, or one episode. An episode's `text` is its last reply, and `tokens` counts all."""

    text: str
    """As a trainer would see it. Reasoning stands in `<think>` tags, left open if it was cut off, and each
    tool call in `<tool_call>` tags."""
    tokens: int = 0
    truncated: bool = False
    messages: list[Message] | None = None
    """The turns that the policy and its environment added. None for a reply that is only text."""
    reward: float | None = None
    """What its environment gave it. None where a verifier decides."""
    episode: Episode | None = None

    @property
    def stop(self) -> Stop:
        return self.episode.stop if self.episode else "length" if self.truncated else "done"


Outcome: TypeAlias = Literal["solved", "wrong", "no_answer", "truncated"]


class Verdict(NamedTuple):
    """A verifier's decision. It is truthy when solved, and its `reward` is from 0 to 1."""

    outcome: Outcome
    answer: str | None = None
    """The final answer that was read from the response."""
    reason: str = ""
    score: float | None = None
    """The number that the verifier gave. Between 0 and 1, it is the partial credit of a wrong response."""
    partial: float = 0.0
    """The credit that counts, which `solved_at` may make 0. passband works it out from `score`."""

    @property
    def reward(self) -> float:
        """What is measured, and what a trainer gets: 1 if solved, else the partial credit."""
        return 1.0 if self.outcome == "solved" else self.partial

    @property
    def solved(self) -> bool:
        return self.outcome == "solved"

    def __bool__(self) -> bool:
        return self.outcome == "solved"


class Band(NamedTuple):
    """The pass rates to keep, ends included."""

    low: float
    high: float

    def holds(self, rate: Any) -> Any:
        """Whether a pass rate, or each of an array of them, is in the band."""
        return (self.low <= rate) & (rate <= self.high)


class Ask(NamedTuple):
    """Samples `start` to `stop - 1` of the prompt at `position` are wanted."""

    position: int
    start: int
    stop: int
