"""What an episode earns: environments, and playing them against a policy."""

from passband.environments.base import Environment, EnvironmentFacts
from passband.environments.conversation import Conversation, EpisodeOver

__all__ = ["Conversation", "Environment", "EnvironmentFacts", "EpisodeOver"]
