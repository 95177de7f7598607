"""How long to wait for a database that may come back."""

import logging
from collections.abc import Callable

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from ekg.errors import EkgError

ATTEMPTS = 5
FIRST_WAIT = 0.25

log = logging.getLogger(__name__)


def with_retries(is_transient: Callable[[BaseException], bool]) -> Retrying:
    """Calls a function, and tries again with back-off after each error that `is_transient` accepts."""
    return Retrying(
        retry=retry_if_exception(is_transient),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(FIRST_WAIT),
        before_sleep=_announce,
        reraise=True,
    )


def _announce(state: RetryCallState) -> None:
    # Only our own errors are sure to hold no password.
    error = state.outcome and state.outcome.exception()
    fact = str(error).partition(". ")[0] if isinstance(error, EkgError) else "a database connection failed"
    log.warning("Trying again in %.2f s: %s.", state.upcoming_sleep, fact.rstrip("."))
