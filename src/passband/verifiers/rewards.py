"""Reward functions for trainers, by the build's own definition.

Each gives the reward that a build measures: 1 for solved, else the verifier's partial credit or 0.
"""

import asyncio
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Unpack

from passband._support.logging import log
from passband.errors import PassbandError, VerifierFailed, VerifierUnavailable
from passband.recipe.keywords import RewardKeywords
from passband.recipe.signatures import takes
from passband.recipe.verifying import BUILT_IN, Verifying
from passband.text.messages import without_images
from passband.types import Prompt, Rollout
from passband.verifiers.golds import as_gold
from passband.verifiers.judge import Judge, as_response, shared_judge
from passband.verifiers.math.verifier import PROSE, needs_reader
from passband.verifiers.reasoning import opens_reasoning, without_end_tokens
from passband.verifiers.stalls import StallWatch

MEASURED = ("domain", "p_hat", "mean_tokens")
"""What an export keeps of a build's row. A source's column of such a name is exported with `source_` before it."""
_ROW_KEYS = ("id", "gold", "verifier", "verifying", "max_tokens", "own_limit", "images")
_CALLERS_ONLY = ("verifier", "row_verifiers", "judge_api_key_env")
"""Exported settings are data, so only the caller's own may name a function to import or a key to send."""
_watch = StallWatch()


@lru_cache(maxsize=64)
def _judge_for(exported: str, own: str) -> Judge:
    settings = {name: value for name, value in json.loads(exported).items() if name not in _CALLERS_ONLY}
    given = json.loads(own)
    if given.get("judge_api_key_env") and not given.get("judge_endpoint"):
        raise PassbandError(
            "Give judge_endpoint with judge_api_key_env: a data file is not trusted to say where a key goes."
        )
    return shared_judge(json.dumps(settings | given, sort_keys=True))


def _task(
    row: Mapping[str, Any], question: Any, response: str, truncated: bool, settings: Mapping[str, Any]
) -> tuple[Judge, Prompt, Rollout]:
    judge = _judge_for(as_gold(row.get("verifying") or "{}"), json.dumps(settings))
    columns = {name: value for name, value in row.items() if name not in _ROW_KEYS}
    if "verifying" in row:
        columns |= {name: columns.pop(f"source_{name}") for name in MEASURED if f"source_{name}" in columns}
    prompt = Prompt(
        str(row.get("id", "")),
        without_images(question or ""),
        as_gold(row["gold"]),
        verifier=row.get("verifier"),
        columns=columns,
    )
    name = judge.name_for(prompt)
    if name not in (*BUILT_IN, judge.settings.verifier, *judge.settings.row_verifiers):
        raise PassbandError(
            f"This set was measured with your own verifier, {name}, and a data file is not trusted to import code. "
            f'Train with that function, or allow it: make_trl_reward(row_verifiers=["{name}"]), or the same '
            "keyword in verl's reward_kwargs."
        )
    # A template that opens the reasoning leaves no opening tag in the completion.
    if isinstance(question, str) and opens_reasoning(question):
        response = "<think>" + response
    return judge, prompt, Rollout(response, 0, truncated)


def _reward_or_none(task: tuple[Judge, Prompt, Rollout]) -> float | None:
    judge, prompt, rollout = task
    try:
        # A build sets such a row aside, so its rewards were never measured.
        if judge.name_for(prompt) == "math" and needs_reader(prompt):
            raise VerifierFailed(f"No verdict: {PROSE}.")
        verdict = judge.judge(prompt, rollout)
    except VerifierUnavailable:
        raise
    except VerifierFailed as failure:
        log.warning("%s That completion gets no reward.", failure)
        _watch.failed(failure)
        return None
    _watch.judged(verdict)
    return verdict.reward


def _reward(task: tuple[Judge, Prompt, Rollout]) -> float:
    """For trainers that cannot leave a completion out. With 0, a policy gains nothing by breaking the verifier."""
    return _reward_or_none(task) or 0.0


def _each(reward: Callable[[Any], Any], tasks: list[tuple[Judge, Prompt, Rollout]]) -> list[Any]:
    if not any(judge.blocks(prompt) for judge, prompt, _ in tasks):
        return list(map(reward, tasks))
    calls = [task[0].submit(task[1], reward, task) for task in tasks]
    try:
        return [call.result() for call in calls]
    finally:
        for call in calls:
            call.cancel()


@dataclass
class _TrlReward:
    """A class and not a closure, so that it pickles. TRL names its metrics after `__name__`."""

    max_tokens: int | None
    endings: Collection[int] | None
    settings: Mapping[str, Any]
    __name__ = "trl_reward"

    def __call__(
        self,
        completions: Sequence[Any],
        gold: Sequence[Any] | None = None,
        prompts: Sequence[Any] | None = None,
        completion_ids: Sequence[Sequence[int]] | None = None,
        **columns: Any,
    ) -> list[float | None]:
        if gold is None:
            raise PassbandError(
                "The dataset has no `gold` column. Make it with `passband export --format trl`."
            )
        lists = {
            name: values
            for name, values in columns.items()
            if isinstance(values, list) and len(values) == len(gold)
        }
        tasks = []
        for i, completion in enumerate(completions):
            row = {name: values[i] for name, values in lists.items()} | {"gold": gold[i]}
            cut = self._is_cut_off(completion_ids[i] if completion_ids else (), row)
            tasks.append(
                _task(row, prompts[i] if prompts else "", as_response(completion), cut, self.settings)
            )
        return _each(_reward_or_none, tasks)

    def _is_cut_off(self, tokens: Sequence[int], row: Mapping[str, Any]) -> bool:
        if (
            row.get("own_limit") and len(tokens) > row["max_tokens"]
        ):  # The trainer's one limit is a longer one.
            return True
        if self.endings:
            return len(tokens) > 0 and tokens[-1] not in self.endings
        most = self.max_tokens or row.get("max_tokens")
        return bool(most and len(tokens) >= most)


@takes(Verifying)
def make_trl_reward(
    *,
    max_tokens: int | None = None,
    eos_token_id: int | Collection[int] | None = None,
    **settings: Unpack[RewardKeywords],
) -> Callable[..., list[float | None]]:
    """`trl_reward` with settings of your own, and with a way to tell that a completion was cut off.

    A completion is cut off if it does not end in `eos_token_id`; without that, if it has `max_tokens` tokens.
    """
    return _TrlReward(max_tokens, {eos_token_id} if isinstance(eos_token_id, int) else eos_token_id, settings)


def trl_reward(
    completions: Sequence[Any], gold: Sequence[Any] | None = None, **columns: Any
) -> list[float | None]:
    """For TRL's `reward_funcs`. If the verifier crashes the reward is None, which TRL leaves out."""
    return make_trl_reward()(completions, gold, **columns)


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    **reward_kwargs: Any,
) -> float:
    """For verl's `custom_reward_function`. Its `reward_kwargs` may hold the verifier's settings."""
    return _reward(_verl_task(data_source, solution_str, ground_truth, extra_info, reward_kwargs))


async def compute_score_async(
    data_source: str,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    **reward_kwargs: Any,
) -> float:
    """`compute_score` for verifiers that wait on a server, since verl runs a plain function in only a few threads."""
    task = _verl_task(data_source, solution_str, ground_truth, extra_info, reward_kwargs)
    return await asyncio.wrap_future(task[0].submit(task[1], _reward, task))


def _verl_task(
    source: str, response: str, gold: Any, extra_info: Mapping[str, Any] | None, keywords: Mapping[str, Any]
) -> tuple[Judge, Prompt, Rollout]:
    row = {**(extra_info or {}), "gold": gold, "data_source": source}
    return _task(row, row.get("question"), response, bool(row.get("truncated")), _settings_among(keywords))


async def slime_reward(args: Any, sample: Any, **keywords: Any) -> float | list[float]:
    """For slime's `--custom-rm-path`, which passes one sample or a list. `keywords` may hold verifier settings."""
    if isinstance(sample, list):
        return list(await asyncio.gather(*(_slime_reward(each, keywords) for each in sample)))
    return await _slime_reward(sample, keywords)


async def _slime_reward(sample: Any, keywords: Mapping[str, Any]) -> float:
    row = {**sample.metadata, "gold": sample.label}
    too_long = row.get("own_limit") and sample.response_length > row["max_tokens"]
    # Its prompt has been through the chat template, which may have opened the reasoning.
    opened = "<think>" * (isinstance(sample.prompt, str) and opens_reasoning(sample.prompt))
    response, cut = (
        opened + without_end_tokens(sample.response),
        too_long or sample.status.name == "TRUNCATED",
    )
    task = _task(row, row.get("question"), response, bool(cut), _settings_among(keywords))
    return await asyncio.wrap_future(task[0].submit(task[1], _reward, task))


def _settings_among(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Trainers pass keywords of their own as well."""
    return {
        name: list(value) if name == "row_verifiers" else value
        for name, value in keywords.items()
        if name in Verifying.model_fields
    }


def reward_func(
    queries: Sequence[str], prompts: Sequence[str], labels: Sequence[Any], **keywords: Any
) -> dict[str, Any]:
    """For OpenRLHF's `remote_rm_url`. A label is the gold, or an object with `gold`, `verifier` and `verifying`.

    `keywords` may hold the verifier's settings.
    """
    import torch

    tasks = []
    for query, prompt, label in zip(queries, prompts, labels, strict=True):
        if isinstance(label, str) and label.startswith("{") and '"gold"' in label:
            label = json.loads(label)
        row = label if isinstance(label, Mapping) and "gold" in label else {"gold": label}
        completion = without_end_tokens(_completion(query, prompt))
        tasks.append(_task(row, prompt, completion, False, _settings_among(keywords)))
    rewards = torch.tensor(_each(_reward, tasks))
    return {"rewards": rewards, "scores": rewards, "extra_logs": {}}


def _completion(query: str, prompt: str) -> str:
    """A query is the prompt and the completion, decoded together, which may change the prompt's first tokens."""
    if query.startswith(prompt):
        return query[len(prompt) :]
    _, found, completion = query.partition(prompt[-200:])
    if not found:
        raise VerifierFailed("A query does not contain its prompt, so its completion cannot be told apart.")
    return completion
