"""Errors that a user can act on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

FAILURES = ("policy_error", "verifier_error", "environment_error")
"""The reasons to set a row aside that are not the row's own. The next run tries it again."""


class PassbandError(Exception):
    """A problem that the user can fix. The message names the cause and the fix."""


class PolicyUnreachable(PassbandError):
    """No endpoint answers."""


class RolloutsSpoiled(PassbandError):
    """A server went bad some rollouts ago, so those have to be drawn again."""


class AwaitingResults(PassbandError):
    """An offline build wrote the requests that it wants, and no set. Build again with their results."""

    def __init__(
        self, message: str, files: Sequence[Path] = (), requests: int = 0, rollouts: int = 0
    ) -> None:
        super().__init__(message)
        self.files, self.requests, self.rollouts = list(files), requests, rollouts


class PromptTooLong(Exception):
    """The policy's context cannot hold this prompt and its completion. Asking again will not help."""


class PromptFailed(Exception):
    """The policy keeps failing on this prompt while it answers others."""

    reason = "policy_error"
    """What its row is set aside as."""


class PromptUnsupported(PromptFailed):
    """The policy cannot take all of this prompt, and it is never sent a part."""


class NeedsImage(PromptUnsupported):
    reason = "needs_image"


class NeedsTools(PromptUnsupported):
    reason = "needs_tools"


class EpisodeFailed(PromptFailed):
    """The environment crashed or hung. That is a missing observation, never a reward of 0."""

    reason = "environment_error"


class VerifierFailed(PassbandError):
    """The verifier crashed or hung. That is a missing observation, never a wrong answer."""


class VerifierUnavailable(VerifierFailed):
    """The verifier can judge no row at present, so trying others is of no use."""


@contextmanager
def flags_renamed(names: Mapping[str, str]) -> Iterator[None]:
    """For a command that borrows another's parts: their errors must not send the user to flags that it lacks."""
    try:
        yield
    except PassbandError as error:
        error.args = (re.sub(r"--[a-z][a-z-]*", lambda flag: names.get(flag[0], flag[0]), str(error)),)
        raise


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Name the extra to install if one of its modules is missing."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise PassbandError(
            f"{purpose} needs {' and '.join(missing)}. Install passband's `{extra}` extra: "
            f'in a clone of passband, run pip install ".[{extra}]"'
        )


def refuse_newer(what: object, version: int, known: int) -> None:
    """Leave alone what a later passband wrote."""
    if version > known:
        raise PassbandError(
            f"{what} was written by a newer passband (format {version}; this one reads up to {known}). "
            "Upgrade passband."
        )
