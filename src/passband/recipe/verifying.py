"""Settings for what "solved" means."""

from passband.recipe.base import Settings


class Verifying(Settings):
    """What "solved" means."""

    verifier: str | None = None
    """`math`, `choice`, `code`, `exact`, `math-verify` or `module:function`. Default: what fits each row."""
