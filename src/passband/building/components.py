"""The policy, environment, verifier and matcher that a build works with: a user's own, on a cluster, or here."""

from contextlib import ExitStack
from typing import Any, NamedTuple

from passband.cluster import joined
from passband.contamination import Encoder
from passband.contamination.workers import ChunkMapper
from passband.environments.base import Loaded
from passband.environments.loading import hosted
from passband.measurement.connection import Connection
from passband.policies import Policy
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
    cluster = stack.enter_context(joined(recipe.ray))
    judge = cluster.judge(recipe) if cluster and verifier is None else Judge(recipe, verifier)
    replicas = cluster.engine(recipe) if cluster and policy is None and not recipe.endpoint else None
    host = cluster.host(recipe, loaded.facts) if cluster and loaded and not loaded.facts.passed else None
    return Components(
        stack.enter_context(Connection(recipe, policy, replicas, loaded and hosted(loaded, recipe, host))),
        stack.enter_context(judge),
        encoder,
        cluster.map if cluster else None,
        loaded,
    )
