"""Retries a request to a graph server with exponential back-off."""

from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, wait_random_exponential

T = TypeVar("T")

_MIN_ATTEMPTS = 3


def with_retries(
    request: Callable[[], T],
    retry_for: Callable[[BaseException | None], float | None],
    on_retry: Callable[[BaseException | None, float], None],
    first_wait: float = 0.1,
    max_wait: float = 5,
) -> T:
    """Return the request's result, or raise its last error.

    `retry_for` says for how many seconds an error is retried, or None if it is permanent. A transient error gets at
    least three attempts. `on_retry` is given the error and the coming wait, which is its `retry_after` if it has one.
    """

    def error(state: RetryCallState) -> BaseException | None:
        return state.outcome.exception() if state.outcome else None

    def should_stop(state: RetryCallState) -> bool:
        limit = retry_for(error(state))
        return limit is None or (state.attempt_number >= _MIN_ATTEMPTS and (state.seconds_since_start or 0) >= limit)

    back_off = wait_random_exponential(first_wait, max_wait)
    return Retrying(
        stop=should_stop,
        wait=lambda state: getattr(error(state), "retry_after", None) or back_off(state),
        before_sleep=lambda state: on_retry(error(state), state.upcoming_sleep),
        reraise=True,
    )(request)
