"""Where rollouts come from: servers, a checkpoint in this process, or a user's own object."""

from passband.errors import PassbandError, require_extra
from passband.policies.base import Engine, Identity, Policy
from passband.recipe.policy import Serving

__all__ = ["Engine", "Identity", "Policy", "make_engine"]


def make_engine(settings: Serving, policy: Policy | None = None) -> Engine:
    """The engine that the settings describe. Nothing is contacted or loaded before its `open`."""
    if policy is not None:
        if settings.endpoint:
            raise PassbandError("Give either a policy object or an endpoint, not both.")
        from passband.policies.custom import CustomEngine

        return CustomEngine(policy, settings)
    if settings.endpoint:
        from passband.policies.server.engine import ServerEngine

        return ServerEngine(settings)
    if not settings.model:
        raise PassbandError("Name the policy with --model, and its server, if it has one, with --endpoint.")
    require_extra("local", "Running a model without --endpoint", "torch", "transformers", "accelerate")
    from passband.policies.local.engine import LocalEngine

    return LocalEngine(settings.model, settings)
