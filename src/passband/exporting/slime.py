"""Rows and settings for slime."""

import json
import shlex
from typing import Any

from passband.exporting.trainers import NEEDS_CLOSING_TAG, NO_LIMIT, Run, Trainer
from passband.types import Prompt, question_of


def _row(prompt: Prompt, judging: dict[str, Any], position: int) -> dict[str, Any]:
    metadata = {**judging, "id": prompt.id, "question": question_of(prompt.prompt)}
    return {"prompt": prompt.prompt, "label": prompt.gold, "metadata": metadata}


def _settings(run: Run) -> list[str]:
    sampling, chat = run.sampling, run.sampling.api == "chat"
    template_options = chat and sampling.chat_template_kwargs
    options = {
        "prompt-data": run.file,
        "input-key": "prompt",
        "label-key": "label",
        "metadata-key": "metadata",
        "multimodal-keys": '{"image": "images"}' if run.images else None,
        "apply-chat-template-kwargs": json.dumps(template_options) if template_options else None,
        "rollout-temperature": sampling.temperature,
        "rollout-top-p": sampling.top_p,
        "rollout-top-k": sampling.top_k or -1,
        "rollout-max-response-len": run.max_tokens,
        "custom-rm-path": None if run.reward_keywords else "passband.verifiers.rewards.slime_reward",
    }
    lines = [f"--{name} {shlex.quote(str(value))}" for name, value in options.items() if value is not None]
    lines += ["--apply-chat-template"] * chat
    lines += [shlex.join(["--rollout-stop", *sampling.stop])] * bool(sampling.stop)
    if run.reward_keywords:
        lines.append(
            f"# Set --custom-rm-path to a function that calls slime_reward with {run.reward_arguments}."
        )
    if run.bos:
        lines.append(
            f"# The prompts were measured after {run.bos!r}, which slime does not put before plain text."
        )
    lines += [NEEDS_CLOSING_TAG] * run.thinking
    lines += run.on_shorter_limits(
        "The reward is 0 for a completion that is longer than its row's `max_tokens`."
    )
    lines += run.unmatched("slime", "min_p", "repetition_penalty")
    lines.append("# Leave out --rollout-shuffle to keep the set's order.")
    return lines if run.max_tokens else [*lines, NO_LIMIT]


SLIME = Trainer((".jsonl",), _row, _settings)
