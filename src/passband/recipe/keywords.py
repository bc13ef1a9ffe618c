"""Settings for type checkers. Do not edit: `python -m tests.settings_page` writes this file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from passband.contamination import Encoder
    from passband.environments import Environment
    from passband.recipe import Settings
    from passband.verifiers.base import Verifier


class InspectKeywords(TypedDict, total=False):
    prompt_column: str | int | None
    gold_column: str | int | None
    id_column: str | int | None
    subject_column: str | int | None
    domain_column: str | int | None
    choices_column: str | int | None
    split: str | int | None
    eval_prompt_column: str | int | None
    eval_gold_column: str | int | None
    eval_id_column: str | int | None
    eval_split: str | int | None


class DecontaminateKeywords(InspectKeywords, total=False):
    matcher: Literal["evidence", "plain"]
    leak_threshold: float
    ngram_threshold: float
    cosine_threshold: float


class VerifyKeywords(TypedDict, total=False):
    row_verifiers: Sequence[str]
    answer_format: Literal["any", "boxed", "tags", "hashes"]
    thinking: bool
    solved_at: float | None
    verifier_timeout: float
    code_memory: int
    verifier_concurrency: int
    judge_model: str | None
    judge_endpoint: str | None
    judge_api_key_env: str | None


class RewardKeywords(VerifyKeywords, total=False):
    verifier: str | None


class BuildKeywords(VerifyKeywords, DecontaminateKeywords, total=False):
    out: str | PathLike[str] | None
    no_eval: bool
    name: str | None
    license: str | None
    from_: str | PathLike[str] | Sequence[str | PathLike[str]] | None
    rollouts_from: str | PathLike[str] | Sequence[str | PathLike[str]] | None
    columns: str | Sequence[str] | None
    max_truncated: float
    shards: int
    ray: str | None
    temperature: float
    top_p: float
    top_k: int
    min_p: float
    repetition_penalty: float
    max_tokens: int | None
    stop: str | Sequence[str] | None
    api: Literal["chat", "completions"]
    chat_template_kwargs: Mapping[str, Any]
    model: str | PathLike[str] | None
    endpoint: str | Sequence[str] | None
    checkpoint: str | int | None
    concurrency: int | None
    api_key_env: str
    retries: int
    request_timeout: float
    outage_timeout: float
    band: Sequence[float]
    rollouts: int | None
    as_accurate_as: int
    keep: int | None
    budget: int | None
    budget_unit: Literal["rollouts", "tokens"]
    sample: int | None
    confirm: int | None
    prior_column: str | None
    offline: bool
    seed: int
    mix: Mapping[str, float] | None
    system: str | None
    instruction: str | None
    examples: Sequence[Settings | Mapping[str, Any]]
    verifier: str | Verifier | Callable[..., Any] | None
    environment: str | Environment | type[Any] | None
    environment_options: Mapping[str, Any]
    tools: str | Sequence[str] | Sequence[Callable[..., Any]] | None
    environment_factory: str | Callable[[], Any] | Mapping[str, Callable[[], Any]] | None
    reward_funcs: str | Sequence[str] | Callable[..., Any] | Sequence[Callable[..., Any]] | None
    max_turns: int
    episode_timeout: float
    episodes_in_flight: int | None
    encoder: str | PathLike[str] | Encoder
    order: Literal["shuffle", "easy_to_hard"]
    accumulation_window: int


class PlanKeywords(TypedDict, total=False):
    prompts: int | None
    batch_size: int
    group_size: int
    passes: float | None
    steps: int | None
    generations: int | None
    pass_rate: float | None
    max_tokens: Sequence[int]


class ReviewKeywords(TypedDict, total=False):
    top_up: int | None
    endpoint: str | Sequence[str] | None
    verifier: str | None
    environment_options: Mapping[str, Any]
    second_verifier: str | None
    ask_model: str | None
    ask_endpoint: str | None
    ask_key_env: str
    sample: int | None
    bucket: Literal["never_solved", "prompts"] | None
    redraw: bool
    limit: int | None
    reviewed: bool


class SelectKeywords(TypedDict, total=False):
    solved_by: str | None
    solved_at: float | None
    keep: str | int | None
    min_score: float | None
    seed: int
    epoch_steps: int | None
    epochs: int | None


class ReplenishKeywords(TypedDict, total=False):
    keep: int | None
    steps: int | None
    batch_size: int | None
    passes: float | None
    author_yield: float | None
    generator: str | Sequence[str] | None
    count: int | None
    endpoint: str | Sequence[str] | None
    out: str | PathLike[str] | None


class ReportKeywords(TypedDict, total=False):
    solved_by: str | None
    solved_at: float | None
    band: Sequence[float] | None


class CurriculumKeywords(TypedDict, total=False):
    order: Literal["promise", "shuffle"]
    rest: int
    breadth: float
    lean: float
    retry: float
    retry_after: int
    half_life: float
    carry: float
    keep: Sequence[float] | None
    bands: Sequence[Sequence[float]]
    stage_steps: int | None
    replay: float
    replay_band: Sequence[float]
    replay_cap: int
    admit: Sequence[float] | None
    drop: bool
    refills: int
    retire_at: float | None
    retire_after: int
    retire_for: float | None
    prune: bool
