"""Ray tasks that survive a lost worker, and fail with passband's own errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from passband.errors import PassbandError, PromptFailed, PromptTooLong

_TASK_RETRIES = 5


def task(function: Callable[..., Any]) -> Any:
    return ray.remote(function).options(num_cpus=1, max_retries=_TASK_RETRIES)


def result_of(pending: Any) -> Any:
    with explained():
        return ray.get(pending)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, PassbandError | PromptFailed | PromptTooLong):
            raise cause from None
        raise PassbandError(
            f"The Ray cluster failed ({type(cause).__name__}: {str(cause).strip():.300}). Every node needs this "
            "version of passband with the same extras. Run the same command again to resume."
        ) from error
