"""Reward functions for trainers. Each gives 1 for solved and 0 otherwise, by the build's own definition."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, Unpack

from passband._support.logging import log
from passband.errors import PassbandError, VerifierFailed
from passband.recipe.keywords import RewardKeywords
from passband.recipe.signatures import takes
from passband.recipe.verifying import BUILT_IN, Verifying
from passband.types import Prompt, Rollout
from passband.verifiers.golds import as_gold
from passband.verifiers.judge import Judge, as_response, shared_judge

_ROW_KEYS = ("id", "gold", "verifier", "verifying", "max_tokens")


@lru_cache(maxsize=64)
def _judge_for(exported: str, own: str) -> Judge:
    """Exported settings are data, so only the caller's own may name a function to import."""
    settings = {
        name: value
        for name, value in json.loads(exported).items()
        if name not in ("verifier", "row_verifiers")
    }
    return shared_judge(json.dumps(settings | json.loads(own), sort_keys=True))


def _task(
    row: Mapping[str, Any], question: Any, response: str, truncated: bool, settings: Mapping[str, Any]
) -> tuple[Judge, Prompt, Rollout]:
    judge = _judge_for(as_gold(row.get("verifying") or "{}"), json.dumps(settings))
    columns = {name: value for name, value in row.items() if name not in _ROW_KEYS}
    prompt = Prompt(
        str(row.get("id", "")),
        question or "",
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
    if isinstance(question, str) and question.rstrip().endswith("<think>"):
        response = "<think>" + response
    return judge, prompt, Rollout(response, 0, truncated)


def _reward(task: tuple[Judge, Prompt, Rollout]) -> float:
    judge, prompt, rollout = task
    return float(judge.judge(prompt, rollout).solved)


def _reward_or_none(task: tuple[Judge, Prompt, Rollout]) -> float | None:
    try:
        return _reward(task)
    except VerifierFailed as failure:
        log.warning("%s That completion gets no reward and is left out.", failure)
        return None


def _each(reward: Callable[[Any], Any], tasks: list[tuple[Judge, Prompt, Rollout]]) -> list[Any]:
    if not any(judge.blocks(prompt) for judge, prompt, _ in tasks):
        return list(map(reward, tasks))
    with ThreadPoolExecutor(tasks[0][0].workers) as threads:
        return list(threads.map(reward, tasks))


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
    endings = {eos_token_id} if isinstance(eos_token_id, int) else eos_token_id

    def trl_reward(
        completions: Sequence[Any],
        gold: Sequence[Any] | None = None,
        prompts: Sequence[Any] | None = None,
        completion_ids: Sequence[Sequence[int]] | None = None,
        **columns: Any,
    ) -> list[float | None]:
        """For TRL's `reward_funcs`. If the verifier crashes the reward is None, which TRL leaves out."""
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
            tokens, most = completion_ids[i] if completion_ids else (), max_tokens or row.get("max_tokens")
            cut = len(tokens) > 0 and (
                tokens[-1] not in endings if endings else bool(most and len(tokens) >= most)
            )
            tasks.append(_task(row, prompts[i] if prompts else "", as_response(completion), cut, settings))
        return _each(_reward_or_none, tasks)

    return trl_reward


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
    """For verl's `custom_reward_function`. Its `reward_kwargs` may hold `Verifying` settings."""
    row = {**(extra_info or {}), "gold": ground_truth, "data_source": data_source}
    settings = {
        name: list(value) if name == "row_verifiers" else value
        for name, value in reward_kwargs.items()
        if name in Verifying.model_fields
    }
    return _reward(_task(row, row.get("question"), solution_str, bool(row.get("truncated")), settings))


def reward_func(
    queries: Sequence[str], prompts: Sequence[str], labels: Sequence[Any], **_: Any
) -> dict[str, Any]:
    """For OpenRLHF's `remote_rm_url`. A label is the gold, or an object with `gold`, `verifier` and `verifying`."""
    import torch

    tasks = []
    for query, prompt, label in zip(queries, prompts, labels, strict=True):
        if isinstance(label, str) and label.startswith("{") and '"gold"' in label:
            label = json.loads(label)
        row = label if isinstance(label, Mapping) and "gold" in label else {"gold": label}
        tasks.append(_task(row, prompt, _completion(query, prompt), False, {}))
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
