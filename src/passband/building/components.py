"""The policy, environment, verifier and matcher that a build works with: a user's own, on a cluster, or here."""

from contextlib import ExitStack
from typing import Any, NamedTuple

from passband.cluster import joined
from passband.contamination import Encoder
from passband.contamination.workers import ChunkMapper
from passband.environments.base import Loaded
from passband.environments.loading import hosted
from passband.errors import PassbandError
from passband.measurement.connection import Connection
from passband.policies import Engine, Policy
from passband.policies.batch import BatchEngine
from passband.recipe import Recipe
from passband.verifiers import Judge


class Components(NamedTuple):
    policy: Connection
    judge: Judge
    encoder: Encoder | None
    mapper: ChunkMapper | None
    loaded: Loaded | None


def open_components(
    recipe: Recipe,
    stack: ExitStack,
    policy: Policy | None,
    loaded: Loaded | None,
    verifier: Any = None,
    encoder: Encoder | None = None,
) -> Components:
    """Objects that the caller passed stay in this process, cluster or not."""
    if recipe.offline and loaded:
        raise PassbandError(
            f"--offline cannot measure episodes in the environment {loaded.facts.name}: each turn depends on the one "
            "before, so they cannot be written to a batch file. Serve the model, and name it with --endpoint."
        )
    if recipe.offline and policy is not None:
        raise PassbandError(
            "An offline build calls no policy. Give either offline=True or policy=, not both."
        )
    cluster = stack.enter_context(joined(recipe.ray))
    judge = cluster.judge(recipe) if cluster and verifier is None else Judge(recipe, verifier)
    engine: Engine | None = BatchEngine(recipe) if recipe.offline else None
    if cluster and not (engine or recipe.endpoint) and policy is None:
        engine = cluster.engine(recipe)
    host = cluster.host(recipe, loaded.facts) if cluster and loaded and not loaded.facts.passed else None
    return Components(
        stack.enter_context(Connection(recipe, policy, engine, loaded and hosted(loaded, recipe, host))),
        stack.enter_context(judge),
        encoder,
        cluster.map if cluster else None,
        loaded,
    )
