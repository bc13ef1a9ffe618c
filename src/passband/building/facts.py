"""Gathering a build's facts, and refusing to start without the ones that matter."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from passband.errors import PassbandError
from passband.measurement.connection import Connection
from passband.recipe import Framing, Recipe, Sampling
from passband.recipe.policy import is_loopback
from passband.records import gate, machine
from passband.records.decisions import Decisions
from passband.records.ledger import Ledger
from passband.records.provenance import declared, observed
from passband.types import Origin
from passband.verifiers import Judge
from passband.verifiers.reasoning import always_reasons

_ROLLOUTS_TO_SEE_REASONING = 256
"""A round number, at which a share near 95% is known to about three points."""


def check_facts(
    recipe: Recipe, pools: Sequence[Origin], suites: Sequence[Origin], policy: Connection
) -> None:
    """Identify the policy, and name everything that is missing in one message."""
    problems = list(gate.missing_facts(recipe, pools, suites))
    identified = False
    # In-process, identifying may download the weights, and can raise no further doubt about the checkpoint.
    if not problems or (policy.served and not gate.is_placeholder(recipe.model)):
        try:
            policy.identify(Path(recipe.out) if recipe.out else None)
            identified = True
        except PassbandError as error:
            if not problems:
                raise
            problems.append(str(error))
    if policy.served and recipe.checkpoint is None:
        if not identified:
            problems.append("--checkpoint: needed too, unless this machine can read the served weights.")
        elif policy.identity.weights_sha256 is None:
            problems.append(gate.NO_CHECKPOINT)
    gate.refuse(problems)


def facts_of(
    recipe: Recipe,
    pools: Sequence[Origin],
    suites: Sequence[Origin],
    policy: Connection,
    judge: Judge,
    started: datetime,
) -> dict[str, Any]:
    """The provenance's account of what went into a build, and of where and when it ran."""
    in_process = ("torch", "transformers") if policy.identity.device else ()
    return declared_facts(recipe) | {
        "sources": [_source_facts(origin, recipe, pool=True) for origin in pools],
        "suites": [_source_facts(origin, recipe, pool=False) for origin in suites],
        "policy": _policy_facts(recipe, policy),
        "verifier": observed(judge.describe()),
        "started": observed(started),
        "finished": observed(datetime.now(UTC)),
        "machine": observed(machine.machine()),
        "packages": observed(machine.packages(*in_process)),
        "recipe": recipe,
    }


def policy_reasons(decisions: Decisions, ledger: Ledger, chat_template: str | None) -> bool:
    """Whether the policy reasons before every answer, by the first rollouts of prompts spread over the pool."""
    measured = decisions.used.nonzero()[0].tolist()
    positions = measured[:: len(measured) // _ROLLOUTS_TO_SEE_REASONING + 1]
    finished: list[str] = []
    for position in positions:
        count = min(decisions.used.item(position), _ROLLOUTS_TO_SEE_REASONING // len(positions))
        rollouts = ledger.rollouts(ledger.find(decisions.key(position)) or 0, 0, count)
        finished += (rollout.text for rollout in rollouts.values() if not rollout.truncated)
    return always_reasons(finished, chat_template or "")


def declared_facts(recipe: Recipe) -> dict[str, Any]:
    """The provenance's facts that repeat the recipe."""
    return {
        "name": declared(recipe.name or Path(recipe.out or "").name),
        "no_eval": recipe.no_eval,
        "band": declared(recipe.band),
        "seed": declared(recipe.seed),
    }


def declared_policy_facts(recipe: Recipe) -> dict[str, Any]:
    return {
        "model": declared(recipe.model),
        "endpoints": declared(list(recipe.endpoint)),
        "sampling": declared(recipe.model_dump(mode="json", include=set(Sampling.model_fields))),
        "prompt_template": declared(recipe.model_dump(mode="json", include=set(Framing.model_fields))),
    }


def _policy_facts(recipe: Recipe, policy: Connection) -> dict[str, Any]:
    identity, jobs = policy.identity, policy.began_offline
    weights = identity.weights_sha256
    # A loopback address may be a tunnel. Only a server whose weights are here too is taken to run here.
    here = not recipe.endpoint or (weights is not None and all(map(is_loopback, recipe.endpoint)))
    driver = machine.gpu_driver() if here else None
    if identity.device and identity.device.startswith("cpu"):
        driver = "none: the policy ran on the CPU"
    return {
        **declared_policy_facts(recipe),
        "checkpoint": observed(f"sha256:{weights}") if weights else declared(recipe.checkpoint),
        **{
            name: observed(getattr(identity, name))
            for name in ("revision", "server", "server_version", "context", "device", "chat_template")
        },
        "gpu_driver": observed(driver),
        "unsent": identity.unsent,
        "bos": identity.bos,
        "redrawn": policy.redrawn,
        "began_offline": jobs and (jobs.weights_sha256, jobs.revision),
        "key": policy.key,
    }


def _source_facts(origin: Origin, recipe: Recipe, *, pool: bool) -> dict[str, Any]:
    hub = (origin.location or "").startswith("hf:")
    terms, seen = gate.license_of(origin, recipe.license if pool else None)

    def chosen(value: str | None) -> Any:
        return declared(value) if value and not hub else observed(value)

    return {
        "name": origin.name,
        "location": origin.location,
        "revision": chosen(origin.revision) if origin.revision else observed(f"sha256:{origin.sha256}"),
        "sha256": observed(origin.sha256),
        "config": chosen(origin.config),
        "split": chosen(origin.split) if origin.split else observed("all rows"),
        "license": observed(terms) if seen or terms is None else declared(terms),
        "rows": observed(origin.rows),
        "mapping": dict(origin.mapping),
    }
