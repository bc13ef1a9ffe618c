"""The schema of `provenance.json`."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from passband.contamination.record import LeakRecord
from passband.environments.base import EnvironmentFacts
from passband.recipe import Recipe
from passband.recipe.verifying import BUILT_IN
from passband.records.keys import policy_key, task_key
from passband.records.measuring import MeasuringRecord
from passband.types import Bucket, Prompt

FILE = "provenance.json"
VERSION = 2
T = TypeVar("T")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Fact(Record, Generic[T]):
    """A value, and how it is known: passband saw it, the user stated it, or nothing could reveal it."""

    value: T | None
    status: Literal["observed", "declared", "not_measurable"]


def observed(value: Any) -> Any:
    """A fact that passband looked for. It is not measurable if nothing was found."""
    return {"value": value, "status": "not_measurable" if value is None else "observed"}


def declared(value: Any) -> Any:
    return {"value": value, "status": "declared"}


class SourceFacts(Record):
    """A pool or a suite."""

    name: str
    location: str | None
    revision: Fact[str]
    """The Hub's commit, else what the user declared, else the hash."""
    sha256: Fact[str]
    config: Fact[str]
    split: Fact[str]
    license: Fact[str]
    rows: Fact[int]
    mapping: dict[str, str]


class PolicyFacts(Record):
    model: Fact[str]
    checkpoint: Fact[str]
    """The hash of the weights where they could be read, else the user's `--checkpoint`."""
    revision: Fact[str]
    endpoints: Fact[list[str]]
    server: Fact[str]
    server_version: Fact[str]
    context: Fact[int]
    device: Fact[str]
    gpu_driver: Fact[str]
    sampling: Fact[dict[str, Any]]
    unsent: list[str]
    """Sampling settings that the server cannot be told, so that its own values applied."""
    prompt_template: Fact[dict[str, Any]]
    chat_template: Fact[str]
    bos: str | None = None
    """Under `--api completions`: the special tokens that were put before each prompt, if they are known."""
    redrawn: str | None = None
    """Why the rollouts that 0.1.0 stored for this policy were not used."""
    began_offline: tuple[str | None, str | None] | None = None
    """Where a server went on from batch jobs: the weights' hash and revision as those knew them. They make the key."""
    reasons: bool | None = None
    """Whether its rollouts show that it reasons before every answer. Exports then require finished reasoning."""
    key: str
    """Joins this policy to its rollouts in the ledger."""


class Counts(Record):
    """Rows at each stage, and the rollouts that the placements rest on."""

    read: int
    screened: int
    """Rows left after screening. The next two are likewise what is left."""
    decontaminated: int
    deduplicated: int
    measured: int
    buckets: dict[Bucket, int]
    reasons: dict[Bucket, dict[str, int]]
    rollouts: int
    tokens: int
    outcomes: dict[str, int]
    imported: int = 0
    """Those of the rollouts that were made elsewhere, and not at this build's request."""


class Cost(Record):
    """What the run that wrote these outputs paid. Rollouts that it found in the ledger are not counted."""

    rollouts: int = 0
    tokens: int = 0
    probes: int = 0
    seconds: float = 0.0


class Reuse(Record):
    """The rollouts that began under another token limit, by what became of them."""

    whole: int = 0
    cut: int = 0
    continued: int = 0


class Output(Record):
    sha256: str
    rows: int


class Measurement(Record):
    """An earlier build that this one descends from through `--from`."""

    name: str
    location: str
    provenance_sha256: str
    model: str
    checkpoint: str
    sampling: dict[str, Any]
    band: tuple[float, float]
    finished: datetime
    buckets: dict[Bucket, int]
    rollouts: int


class Prior(Record):
    """A training log, or a further build, that `--from` named. It only guided where rollouts were spent."""

    location: str
    format: str
    """`build`, or the kind of log."""
    sha256: str
    prompts: int
    """How many of the prompts to measure it told of."""


class ImportedFile(Record):
    """A file of `--rollouts-from`. It is listed for as long as the ledger holds its rollouts."""

    location: str
    sha256: Fact[str]
    layout: str
    model: Fact[str]
    """That the rollouts are this policy's is the user's word."""
    checkpoint: str | None
    weights_sha256: str | None
    policy_key: str
    pool_sha256: str
    """Of the prompts that it was joined to. With others, it is read again."""
    rows: int
    rollouts: int
    """Those that the ledger lacked."""
    counted: int
    """Those of them that are bare counts."""
    failed: int
    """Rollouts that the file reports as errors."""
    removed: int
    """Rows about prompts that the build removed."""
    unmatched: int
    examples: list[str]
    """The first unmatched rows."""


class Movement(Record):
    """What moved since the build named by `--from`."""

    moves: dict[str, dict[str, int]]
    """Prompts by their earlier `reason`, then by the one they have now. `prompts` stands for `in_band`. A prompt may
    also be `new`, `removed`, or `absent` from the pools. Format 1 has buckets in the place of reasons."""
    removed: dict[str, int] = {}
    """Why this build removed prompts of the earlier one."""
    compared: int | None = None
    """Prompts that both builds measured. None in format 1."""
    easier: dict[str, int] = {}
    """Those of them whose pass rate is shown to have risen, by their earlier reason."""
    harder: dict[str, int] = {}
    rechecked: int
    """Prompts of the always-solved archive that were measured again."""
    regressed: int
    """Those of them that are shown to be harder. Format 1 counted any that failed and was no longer above the band."""
    regressions: list[dict[str, Any]]
    """The worst of those, with both counts."""


class Correction(Record):
    """A reviewer's verdict that changed a row."""

    id: str
    verdict: str
    gold: str
    corrected_gold: str | None = None
    """None where the row was set aside."""
    note: str = ""
    reviewer: str
    reviewed: datetime


class Provenance(Record):
    """The record of how a set was made, as in `provenance.json`. A `Folder` has it as `provenance`."""

    schema_version: int = VERSION
    name: Fact[str]
    sources: list[SourceFacts]
    suites: list[SourceFacts]
    no_eval: bool
    """The user declared that there is no eval suite, so nothing was decontaminated."""
    decontamination: Fact[LeakRecord]
    policy: PolicyFacts
    verifier: Fact[dict[str, Any]]
    environment: EnvironmentFacts | None = None
    """None where a rollout is one completion."""
    band: Fact[tuple[float, float]]
    seed: Fact[int]
    measuring: Fact[MeasuringRecord]
    counts: Counts
    corrections: list[Correction] = Field(default_factory=list)
    chain: list[Measurement] = Field(default_factory=list)
    """Earlier measurements, oldest first."""
    movement: Movement | None = None
    priors: list[Prior] = Field(default_factory=list)
    imports: list[ImportedFile] = Field(default_factory=list)
    reuse: Reuse | None = None
    cost: Cost
    started: Fact[datetime]
    finished: Fact[datetime]
    machine: Fact[dict[str, Any]]
    packages: Fact[dict[str, str]]
    outputs: dict[str, Output]
    decisions_sha256: str
    """Of the ledger's record of what was measured and decided."""
    recipe: Recipe

    def policy_key(self, max_tokens: int | None) -> str:
        """The policy's key for a row with this `max_tokens` of its own: the one that the recipe would give with it."""
        return self.policy.key if max_tokens is None else self.derived_key(max_tokens)

    def derived_key(self, max_tokens: int | None = None) -> str:
        policy = self.policy
        observed = policy.checkpoint.status == "observed"
        weights = (policy.checkpoint.value or "").removeprefix("sha256:") if observed else None
        facts = weights, policy.revision.value, policy.chat_template.value, policy.context.value
        if policy.began_offline:
            facts = *policy.began_offline, None, None
        return policy_key(self.recipe.limited_to(max_tokens), *facts, bool(policy.redrawn))

    def key_of(self, task: Prompt) -> bytes:
        """Joins an output row to its rollouts in the ledger."""
        return task_key(self.policy_key(task.max_tokens), task, self.environment)

    @property
    def own_verifiers(self) -> list[str]:
        """The verifiers that were the builder's own code. Those passed as objects are not in the recipe."""
        used = (self.verifier.value or {}).get("names", ())
        settings = self.recipe.for_judging()
        return sorted({*used, settings.verifier or "math", *settings.row_verifiers} - set(BUILT_IN))

    @property
    def verifier_object(self) -> str | None:
        """The name of a verifier that was passed from Python as an object, and judged every row."""
        settings = self.recipe.for_judging()
        named = (settings.verifier, *settings.row_verifiers)
        return next((name for name in self.own_verifiers if name not in named), None)
