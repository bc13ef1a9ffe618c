"""Which server may be sent which key."""

from collections.abc import Sequence

from passband.recipe.policy import Serving, is_loopback
from passband.recipe.verifying import Verifying

NO_KEY = "PASSBAND_UNNAMED_SERVER_KEY"
"""Stands for the key of a server that only a folder names. Nobody is expected to set it."""

MOVED_KEY = "PASSBAND_ENDPOINT_KEY"
"""Holds the key of another server than the one that a folder's own variable was named for."""


def key_variable(recorded: Serving, named: Sequence[str]) -> str:
    """Which variable's key goes to the endpoints that the user `named` or, with none, to those of a build's folder.

    The folder may be a stranger's, so it must not choose which secret leaves the machine, or where it goes.
    """
    urls = Serving.of(endpoint=named).endpoint
    if all(map(is_loopback, (*urls, *recorded.endpoint))):
        return recorded.api_key_env
    if not urls:
        return NO_KEY
    is_usual = recorded.api_key_env == Serving.model_fields["api_key_env"].default
    meant_for_them = is_usual or set(urls) <= set(recorded.endpoint)
    return recorded.api_key_env if meant_for_them else MOVED_KEY


def judge_key_variable(recorded: Verifying) -> str | None:
    """The judge's key as far as a build's folder may choose it: only for a server on this machine."""
    return recorded.judge_api_key_env if is_loopback(recorded.judge_endpoint or "") else None
