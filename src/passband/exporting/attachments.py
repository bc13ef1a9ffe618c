"""A prompt's tools, tool history and images, in the shapes that trainers load.

An earlier call's `arguments` are written as an object, which is what a server hands to the chat template. For verl,
images are marked with `<image>` tags, `agent_name` is a column, and the other agent fields go in `extra_info`. The
other formats keep them all as columns.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from passband.errors import PassbandError
from passband.pools.images import Images, is_stored, urls_in
from passband.pools.tools import NO_AGENT, agent_fields
from passband.text.messages import flattened, has_images, has_tool_turns, with_parts
from passband.text.tool_calls import for_template
from passband.types import Message, Prompt, as_messages

IMAGE_TOKENS = 4096
"""Allowed for each image in a prompt's length. A judgement: Qwen2.5-VL takes this many for three megapixels."""

_NO_AGENT = {"agent_name": NO_AGENT, "need_tools_kwargs": False, "tools_kwargs": {}, "interaction_kwargs": {}}
"""What verl takes for a row that lacks these. It would not take a null."""


@dataclass
class Attachments:
    """What some row of an export has beside text. Every row then gets that column."""

    images: bool = False
    tools: bool = False
    other_turns: bool = False
    """Whether a message has more than a role and its content."""
    agent: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.images or self.tools or self.other_turns or self.agent)

    def note(self, prompt: Prompt) -> None:
        messages = as_messages(prompt.prompt)
        self.images |= has_images(messages)
        self.tools |= bool(prompt.tools)
        self.other_turns |= has_tool_turns(messages) or any(len(message) > 2 for message in messages)
        self.agent.update(agent_fields(prompt.columns))

    def added(
        self, row: dict[str, Any], prompt: Prompt, trainer: str, store: Images, path: Path
    ) -> dict[str, Any]:
        """The trainer's row for this prompt, with all of it."""
        if not isinstance(row["prompt"], str):
            row["prompt"] = for_template(row["prompt"])
        if self.images:
            if trainer not in _WITH_PLACES:
                raise PassbandError(
                    f"This set has images, which {trainer} would not get. Choose another --format."
                )
            row["images"] = [_image(url, store, path) for url in urls_in(prompt.prompt)]
            if row["images"]:
                row["prompt"] = _WITH_PLACES[trainer](row["prompt"])
        if self.tools:
            row["tools"] = prompt.tools or ([] if trainer == "slime" else None)  # slime takes no null
        own = agent_fields(prompt.columns)
        for name in sorted(self.agent):
            nested = trainer == "verl" and name != "agent_name"
            (row["extra_info"] if nested else row)[name] = own.get(name, _NO_AGENT.get(name))
        return row

    def notes(self, trainer: str) -> list[str]:
        """What the trainer does not take from the rows."""
        notes = []
        if self.tools and trainer == "slime":
            notes.append("--tool-key tools")
        elif self.tools or "tools_kwargs" in self.agent:
            notes.append(
                f"# {trainer} reads no tool descriptions from the rows. {_TOOLS.get(trainer, '')}".strip()
            )
        if self.images and trainer == "verl":
            notes.append(f"# data.max_prompt_length allows up to {IMAGE_TOKENS} tokens for each image.")
        return notes


def bytes_beside_text(prompt: Prompt) -> int:
    """What tools and images add to the bound on a prompt's tokens. A template writes JSON with spaces."""
    tools = len(orjson.dumps(prompt.tools, option=orjson.OPT_INDENT_2)) * 2 + 256 if prompt.tools else 0
    return tools + IMAGE_TOKENS * len(list(urls_in(prompt.prompt)))


def _image(url: str, store: Images, path: Path) -> Any:
    """Parquet holds the bytes. JSON cannot, so it names a copy beside the file."""
    if path.suffix.lower() == ".parquet":
        return {"bytes": store.read(url), "path": None} if is_stored(url) else {"bytes": None, "path": url}
    return str(path.parent / Images(path.parent).add(store.read(url))) if is_stored(url) else url


def _with_tags(messages: list[Message]) -> list[Message]:
    tagged = as_messages(with_parts(messages, lambda part: {"text": "<image>"}))
    return [{**m, "content": flattened(m["content"])} for m in tagged]


def _with_placeholders(messages: list[Message]) -> list[Message]:
    """TRL puts all images before the first user message that is a string, so either all are strings or none."""
    first = next((message for message in messages if message["role"] == "user"), messages[0])
    kinds = [part["type"] for part in first["content"]] if has_images([first]) else []
    if "text" not in kinds[:-1] and kinds[-1:] == ["text"] and sum(has_images([m]) for m in messages) == 1:
        return [{**m, "content": flattened(m["content"])} for m in messages]
    return [
        {**m, "content": [{"type": "text", "text": m["content"]}]} if isinstance(m["content"], str) else m
        for m in as_messages(with_parts(messages, lambda part: {"type": "image"}))
    ]


_WITH_PLACES = {"trl": _with_placeholders, "verl": _with_tags, "slime": _with_tags}
_TOOLS = {
    "trl": "Give GRPOTrainer the same tools, as functions in tools=.",
    "verl": "Name the same tools in actor_rollout_ref.rollout.multi_turn.tool_config_path.",
}
