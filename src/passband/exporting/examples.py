"""Stored rollouts as training examples, in the shapes that TRL's SFTTrainer and DPOTrainer read."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from passband.errors import PassbandError
from passband.exporting.attachments import Attachments
from passband.records.folder import Folder, StoredRollout
from passband.records.rows import prompt_of
from passband.text.tool_calls import for_template, reply_in
from passband.types import Content, Message, Prompt, as_messages
from passband.verifiers.rewards import MEASURED

EXAMPLE_FORMATS = ("sft", "dpo")
_REASONING_FIELDS = ("reasoning", "reasoning_content")


class _Attempt(NamedTuple):
    """A finished rollout, with what the policy was sent."""

    sent: Prompt
    reply: Content
    reward: float
    solved: bool


class Examples:
    """The examples of the `stored` rows. Making it goes through them once, to count them and to see what they hold."""

    def __init__(
        self,
        build: Folder,
        stored: Callable[[], Iterator[dict[str, Any]]],
        format: str,
        per_prompt: int | None,
        path: Path,
    ) -> None:
        self._build, self._stored, self._format = build, stored, format
        self._per_prompt, self._path = per_prompt, path
        self._chat = build.provenance.recipe.api == "chat"
        self.attachments = Attachments()
        self.count, self._several_turns = 0, False
        for _, attempts in self._chosen():
            self.count += 1
            for sent, reply, *_ in attempts:
                self.attachments.note(replace(sent, prompt=[*as_messages(sent.prompt), *as_messages(reply)]))
                self._several_turns |= len(as_messages(reply)) > 1
        if not self.count:
            lacking = "a solved rollout" if format == "sft" else "two finished rollouts whose rewards differ"
            raise PassbandError(
                f"None of these prompts has {lacking} in the ledger. Choose another --bucket."
            )

    def rows(self) -> Iterator[dict[str, Any]]:
        options = self._chat and self._build.provenance.recipe.chat_template_kwargs
        for measured, attempts in self._chosen():
            sent, (first, *others) = attempts[0].sent, attempts
            if self._format == "sft" and self._chat:
                sent = replace(sent, prompt=[*as_messages(sent.prompt), *as_messages(first.reply)])
            row: dict[str, Any] = {"id": sent.id, "prompt": sent.prompt}
            row = self.attachments.added(row, sent, "trl", self._build.images, self._path)
            if others:
                row |= {"chosen": _templated(first.reply), "rejected": _templated(others[0].reply)}
                row |= {"chosen_reward": first.reward, "rejected_reward": others[0].reward}
            elif self._chat:
                row["messages"] = row.pop("prompt")
            else:
                row["completion"] = first.reply
            row |= measured | {"domain": sent.domain}
            yield row | ({"chat_template_kwargs": options} if options else {})

    def settings(self) -> list[str]:
        config = f"{self._format.upper()}Config"
        loader = "parquet" if self._path.suffix.lower() == ".parquet" else "json"
        paths = self.attachments.images and loader == "json"
        notes = ["# TRL would otherwise shorten each example to 1,024 tokens, which can drop its answer."]
        if self._build.provenance.policy.reasons and self._chat:
            notes.append(
                "# Replies keep their reasoning. Check that the chat template does: DeepSeek-R1's drops it."
            )
        if self._format == "sft" and self._chat:
            notes.append(
                "# Add assistant_only_loss=True to train on the replies alone, if the chat template allows."
            )
        elif self._several_turns:
            notes.append("# TRL scores all turns of an episode, the environment's too.")
        return [
            f"from datasets import {'Image, List, ' * paths}load_dataset",
            f"from trl import {config}",
            "",
            f"train_dataset = load_dataset({loader!r}, data_files={str(self._path)!r}, split='train')",
            *["train_dataset = train_dataset.cast_column('images', List(Image()))"] * paths,
            *notes,
            f"args = {config}(max_length=None)",
        ]

    def _chosen(self) -> Iterator[tuple[dict[str, Any], tuple[_Attempt, ...]]]:
        for row in self._stored():
            attempts = self._attempts(row)
            found = _pairs(attempts) if self._format == "dpo" else ((a,) for a in attempts if a.solved)
            measured = {name: row.get(name) for name in MEASURED}
            yield from ((measured, chosen) for chosen in islice(found, self._per_prompt))

    def _attempts(self, row: dict[str, Any]) -> list[_Attempt]:
        """Each different reply once, in the order drawn. One that was cut off is neither right nor known to be
        worse, and a chat template would end it as if the policy had."""
        prompt, distinct = replace(prompt_of(row), columns={}), dict[bytes, _Attempt]()
        for rollout in self._build.stored(row):
            episode, verdict = rollout.episode, rollout.verdict
            if verdict is None or rollout.truncated or (episode and any(cut for *_, cut in episode.replies)):
                continue
            sent = replace(prompt, prompt=episode.opening, tools=episode.tools) if episode else prompt
            reply: Content = rollout.text
            if self._chat:
                sent, reply = replace(sent, prompt=as_messages(sent.prompt)), _turns(rollout)
            attempt = _Attempt(sent, reply, verdict.reward, verdict.solved)
            distinct.setdefault(orjson.dumps([sent.prompt, reply]), attempt)
        return list(distinct.values())


def _pairs(attempts: list[_Attempt]) -> Iterator[tuple[_Attempt, ...]]:
    """The best with the worst, then the next two, while their rewards differ. No rollout is in two pairs.

    An environment may open each episode differently, and only replies to the same opening can be compared.
    """
    by_opening: dict[bytes, list[_Attempt]] = {}
    for attempt in attempts:
        by_opening.setdefault(orjson.dumps([attempt.sent.prompt, attempt.sent.tools]), []).append(attempt)
    for alike in by_opening.values():
        best, worst = (sorted(alike, key=lambda a: sign * a.reward) for sign in (-1, 1))
        yield from (pair for pair in zip(best, worst, strict=True) if pair[0].reward > pair[1].reward)


def _turns(rollout: StoredRollout) -> list[Message]:
    """Up to the policy's last turn."""
    turns = rollout.messages or [reply_in(rollout)]
    if rollout.episode:
        turns = turns[: rollout.episode.replies[-1][0] + 1]
    return [_with_reasoning(turn) if turn["role"] == "assistant" else turn for turn in turns]


def _with_reasoning(reply: Message) -> Message:
    """Reasoning stands in the content, between both its tags, as chat templates expect to find it."""
    content, reasoning = reply.get("content") or "", reply.get("reasoning") or reply.get("reasoning_content")
    if isinstance(content, str) and reasoning:
        content = f"<think>{reasoning}</think>{content}"
    elif isinstance(content, str) and "</think>" in content and "<think>" not in content:
        content = f"<think>\n{content}"  # The template had opened it.
    return {name: value for name, value in reply.items() if name not in _REASONING_FIELDS} | {
        "content": content
    }


def _templated(reply: Content) -> Content:
    return reply if isinstance(reply, str) else for_template(reply)
