"""Each trainer's rows, and its names for the settings that keep a measurement valid."""

import json
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from passband.environments.base import EnvironmentFacts
from passband.recipe import Sampling
from passband.types import Prompt, as_messages, question_of
from passband.verifiers.rewards import MEASURED


@dataclass(frozen=True)
class Run:
    """What the trainer has to reproduce."""

    file: Path
    sampling: Sampling
    context: int | None
    prompt_tokens: int
    """A bound on the prompts' length, capped by what the context leaves."""
    reward_keywords: dict[str, Any]
    """What a reward function takes only from its caller: the user's functions to import, and the judge's key."""
    waits: bool
    """Whether a verifier may wait on a network."""
    thinking: bool
    """Whether a completion that closes no reasoning block earns nothing."""
    bos: str | None
    """What the policy's tokenizer put before plain text, if that is known. Only TRL adds it by itself."""
    images: bool
    shorter_limits: Sequence[int] = ()
    """The token limits of some pools, below the one in `sampling`."""
    environment: EnvironmentFacts | None = None

    @property
    def max_tokens(self) -> int | None:
        room = self.context - self.prompt_tokens if self.context else None
        return self.sampling.max_tokens or room

    @property
    def reward_arguments(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.reward_keywords.items())

    def on_environment(self) -> list[str]:
        if not (facts := self.environment):
            return []
        same = "environment and reward" if facts.gives_reward else "tools"
        return [
            f"# These tasks were measured as episodes of at most {facts.max_turns} turns with {facts.name!r}. "
            f"Give the trainer the same {same}."
        ]

    def on_shorter_limits(self, consequence: str) -> list[str]:
        limits = " or ".join(map(str, self.shorter_limits))
        lead = f"# Some rows were measured with a limit of {limits} tokens. A trainer has one limit: the longest."
        return [f"{lead} {consequence}"] if limits else []

    def unmatched(self, trainer: str, *names: str) -> list[str]:
        """A warning for each of these settings that the build used, since the trainer lacks them."""
        used = self.sampling.model_dump(include=set(names), exclude_defaults=True)
        fix = "so pass rates will differ in training. Build without it to match."
        return [f"# {trainer} has no option for {name}={value!r}, {fix}" for name, value in used.items()]


class Trainer(NamedTuple):
    suffixes: tuple[str, ...]
    row: Callable[[Prompt, dict[str, Any], int], dict[str, Any]]
    """From a prompt, what its reward function needs besides the gold, and its position."""
    settings: Callable[[Run], list[str]]
    whole_prompts: bool = False
    """Whether `row` itself places a prompt's tools and its images, which it is given as data URLs."""


NO_LIMIT = "# The build set no token limit and the context is unknown: allow the whole context."
NEEDS_CLOSING_TAG = (
    "# The policy reasons first, so a completion must close its reasoning to be rewarded. If its tokenizer drops "
    "that tag as a special token, give the reward function thinking=False."
)
_NO_LENGTHS = (
    "gives a reward function no lengths, so those rows may pass more often. Build with one limit to match."
)


def _trl_row(prompt: Prompt, judging: dict[str, Any], position: int) -> dict[str, Any]:
    return {"id": prompt.id, "prompt": prompt.prompt, "gold": prompt.gold, **judging}


def _trl_settings(run: Run) -> list[str]:
    sampling = run.sampling
    options = sampling.model_dump(include={"temperature", "top_p", "top_k", "min_p", "repetition_penalty"})
    options |= {"max_completion_length": run.max_tokens, "shuffle_dataset": False}
    if sampling.chat_template_kwargs:
        options["chat_template_kwargs"] = sampling.chat_template_kwargs
    if run.environment:
        options["max_tool_calling_iterations"] = run.environment.max_turns - 1
    verified = not (run.environment and run.environment.gives_reward)
    notes = [] if run.max_tokens else [NO_LIMIT]
    if sampling.stop:
        options["generation_kwargs"] = {"stop": list(sampling.stop)}
        notes.append("# `stop` is vLLM's name, so it needs use_vllm=True.")
    loader = "parquet" if run.file.suffix.lower() == ".parquet" else "json"
    reward = "make_trl_reward" if run.reward_keywords else "trl_reward"
    allowed = f"({run.reward_arguments})" if run.reward_keywords else ""
    notes += [NEEDS_CLOSING_TAG] * run.thinking
    notes += run.on_shorter_limits(
        "The reward is 0 for a completion that is longer than its row's `max_tokens`."
    )
    paths = run.images and loader == "json"
    return [
        f"from datasets import {'Image, List, ' * paths}load_dataset",
        "from trl import GRPOConfig",
        *[f"from passband.verifiers.rewards import {reward}"] * verified,
        "",
        f"train_dataset = load_dataset({loader!r}, data_files={str(run.file)!r}, split='train')",
        *["train_dataset = train_dataset.cast_column('images', List(Image()))"] * paths,
        *[f"reward_funcs = [{reward}{allowed}]"] * verified,
        *notes,
        "args = GRPOConfig(",
        *(f"    {name}={value!r}," for name, value in options.items()),
        ")",
    ]


def _verl_row(prompt: Prompt, judging: dict[str, Any], position: int) -> dict[str, Any]:
    return {
        "data_source": prompt.source,
        "prompt": as_messages(prompt.prompt),  # verl takes no plain text
        "ability": prompt.verifier,
        "reward_model": {"style": "rule", "ground_truth": prompt.gold},
        "extra_info": {**judging, "index": position, "id": prompt.id, "question": question_of(prompt.prompt)},
    }


def _verl_settings(run: Run) -> list[str]:
    sampling = run.sampling
    options: dict[str, Any] = {
        "data.train_files": json.dumps(str(run.file), ensure_ascii=False),
        "data.shuffle": False,
        "data.max_prompt_length": run.prompt_tokens,
        "data.max_response_length": run.max_tokens,
        "actor_rollout_ref.rollout.temperature": sampling.temperature,
        "actor_rollout_ref.rollout.top_p": sampling.top_p,
        "actor_rollout_ref.rollout.top_k": sampling.top_k or -1,
        "reward.custom_reward_function.path": "pkg://passband.verifiers.rewards",
        "reward.custom_reward_function.name": "compute_score_async" if run.waits else "compute_score",
    }
    for name, value in sampling.chat_template_kwargs.items():
        options[f"+data.apply_chat_template_kwargs.{name}"] = json.dumps(value, ensure_ascii=False)
    for name, value in run.reward_keywords.items():
        options[f"+reward.custom_reward_function.reward_kwargs.{name}"] = json.dumps(value)
    if sampling.api == "completions":
        bos = "" if run.bos == "" else "{{ bos_token or '' }}"
        options["actor_rollout_ref.model.custom_chat_template"] = f'"{bos}{{{{ messages[0].content }}}}"'
    lines = [shlex.quote(f"{name}={value}") for name, value in options.items() if value is not None]
    if sampling.api == "completions" and run.bos is None:
        lines.append("# If the model's tokenizer puts no BOS token before plain text, take bos_token out.")
    lines += [NEEDS_CLOSING_TAG] * run.thinking
    lines += run.on_shorter_limits(f"verl {_NO_LENGTHS}")
    lines += run.unmatched("verl", "min_p", "repetition_penalty", "stop")
    return lines if run.max_tokens else [*lines, NO_LIMIT]


def _openrlhf_row(prompt: Prompt, judging: dict[str, Any], position: int) -> dict[str, Any]:
    # OpenRLHF hands a reward function one column, so that column holds all that a verdict needs.
    task = json.dumps({"id": prompt.id, "gold": prompt.gold, **judging}, ensure_ascii=False)
    row = {"id": prompt.id, "prompt": prompt.prompt, "label": prompt.gold, "reward_label": task}
    return row | {name: judging[name] for name in ("verifier", "verifying", *MEASURED)}


def _openrlhf_settings(run: Run) -> list[str]:
    sampling, rewards = run.sampling, find_spec("passband.verifiers.rewards")
    limit = sampling.max_tokens
    options = {
        "data.prompt_dataset": run.file,
        "data.input_key": "prompt",
        "data.label_key": "reward_label",
        "data.input_template": run.bos.replace("{", "{{").replace("}", "}}") + "{}" if run.bos else None,
        "data.max_len": run.prompt_tokens + limit if limit else run.context,
        "rollout.max_new_tokens": limit,
        "rollout.temperature": sampling.temperature,
        "rollout.top_p": sampling.top_p,
        "reward.remote_url": rewards.origin if rewards and not run.reward_keywords else None,
    }
    lines = [f"--{name} {shlex.quote(str(value))}" for name, value in options.items() if value is not None]
    if sampling.api == "chat":
        lines.append("--data.apply_chat_template")
    elif run.bos is None:
        lines.append(
            "# If the model's tokenizer puts a BOS token before plain text, add it: --data.input_template '<s>{}'"
        )
    lines += run.on_shorter_limits(f"OpenRLHF {_NO_LENGTHS}")
    lines += run.unmatched("OpenRLHF", "top_k", "min_p", "repetition_penalty", "stop", "chat_template_kwargs")
    if run.reward_keywords:
        lines.append(
            f"# Set --reward.remote_url to a file whose reward_func calls passband's with {run.reward_arguments}."
        )
    lines.append("# OpenRLHF always shuffles, so the set's order is not kept in training.")
    return lines if run.max_tokens else [*lines, NO_LIMIT]


TRAINERS = {
    "trl": Trainer((".jsonl", ".json", ".parquet"), _trl_row, _trl_settings),
    "verl": Trainer((".parquet",), _verl_row, _verl_settings),
    "openrlhf": Trainer((".jsonl", ".json", ".parquet"), _openrlhf_row, _openrlhf_settings),
}
