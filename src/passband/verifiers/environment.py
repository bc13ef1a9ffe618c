"""The verdict on an episode whose environment gave it a reward."""

from passband.errors import VerifierUnavailable
from passband.recipe.verifying import Verifying
from passband.types import Prompt, Rollout, Verdict
from passband.verifiers.base import in_range, scored

_NOT_AN_EPISODE = "its reward comes from an environment, which has to run the episode"


class EnvironmentVerifier:
    def __init__(self, settings: Verifying) -> None:
        self._settings = settings

    def objection(self, prompt: Prompt) -> str | None:
        return None if self._settings.verifier == "environment" else f"{_NOT_AN_EPISODE}: pass --environment"

    def check(self, response: str, prompt: Prompt) -> Verdict:
        raise VerifierUnavailable(f"No text can be judged for this row: {_NOT_AN_EPISODE}.")


def earned(reward: float, episode: Rollout, settings: Verifying) -> Verdict:
    """The reward stands even if the episode met a limit, as it would in training. The outcome names the limit."""
    verdict = in_range(scored(reward, settings.solved_at), "The environment")
    if verdict.solved or episode.stop == "done":
        return verdict
    return verdict._replace(outcome="truncated" if episode.truncated else "no_answer")
