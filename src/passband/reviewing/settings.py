"""Which prompts are reviewed, and on what evidence."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from passband.recipe import Serving, Settings
from passband.recipe.base import Several
from passband.types import Bucket


class Choosing(Settings):
    """Which prompts are reviewed."""

    sample: int | None = Field(None, gt=0)
    """Take a random sample of this size in place of the queue. A larger size continues the same sample."""
    bucket: Literal["never_solved", "prompts"] | None = None
    """The bucket to sample. Default: never_solved."""
    redraw: bool = False
    """Draw a new sample from the bucket as it is now."""
    limit: int | None = Field(None, gt=0)
    """List, export and ask a model about only so many prompts."""
    reviewed: bool = False
    """List and export the prompts that have a verdict too."""

    @property
    def sampled(self) -> Bucket | None:
        """The bucket whose sample takes the queue's place, if one does."""
        return (self.bucket or "never_solved") if self.sample or self.bucket or self.redraw else None


class Gathering(Settings):
    """What is gathered beyond the build's own rollouts and verdicts."""

    top_up: int | None = Field(None, ge=0)
    """Bring the first so many prompts to 16 rollouts. Default: 200; the page does it as you go. 0 draws none."""
    endpoint: Several[str] = ()
    """Where the build's policy is served now. Repeat for several."""
    verifier: str | None = None
    """Allow the build's own `module:function` to run. Separate several with commas."""
    environment: str | None = None
    """Allow the build's environment, tools and reward functions to run, for top-ups. Separate several with commas."""
    environment_options: dict[str, Any] = Field(default_factory=dict)
    """The build's options for a `verifiers` taskset, which takes none from the folder."""
    second_verifier: str | None = None
    """Another verifier to look at rejected rollouts, such as math-verify."""
    ask_model: str | None = None
    """A stronger model to ask about the first 200 prompts. Its opinions are marked as model-labelled."""
    ask_endpoint: str | None = None
    """That model's server."""
    ask_key_env: str = "PASSBAND_ASK_KEY"
    """The environment variable that holds that server's key. The policy's key is not used in its place."""

    @model_validator(mode="after")
    def _adviser_has_a_server(self) -> Self:
        if bool(self.ask_model) != bool(self.ask_endpoint):
            raise ValueError("--ask-model and --ask-endpoint go together: name the model and its server.")
        return self

    def adviser(self) -> Serving | None:
        if not self.ask_model:
            return None
        return Serving.of(model=self.ask_model, endpoint=self.ask_endpoint, api_key_env=self.ask_key_env)


class Reviewing(Choosing, Gathering):
    """The settings of `review`."""
