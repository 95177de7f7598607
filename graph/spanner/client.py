"""The client for Spanner: its address, reads, transactions and error messages."""

# mypy: allow-untyped-calls

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from google.api_core import exceptions as errors
from google.api_core.retry import Retry, if_exception_type
from google.auth.exceptions import GoogleAuthError
from google.cloud.spanner_v1 import Client, KeySet, _helpers, param_types

from graph.base import GraphTargetConfig
from graph.batching import PAGE_BYTES, TooLarge, size_of
from graph.errors import GraphConfigError, GraphError, GraphRefused, GraphUnavailable
from graph.options import retry_seconds, stall_limit
from graph.records import Statement
from graph.watchdog import Watchdog

T = TypeVar("T")

_DDL_SECONDS = 6 * 3600
_ROWS_PER_PAGE = 10_000
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:-]*")
_TOO_LARGE = re.compile("too many mutations|exceeds the maximum|larger than max", re.IGNORECASE)
_VIOLATIONS = (errors.AlreadyExists, errors.FailedPrecondition, errors.OutOfRange)

# Even with metrics off, the client asks the metadata host for a region to label them with. It has no switch for that.
_helpers._cloud_region = "global"


class SpannerClient:
    """Its errors are never chained to Spanner's own, which quote keys and cell values."""

    def __init__(self, config: GraphTargetConfig) -> None:
        project, instance, database = ids = locate(config)
        self._address = "/".join(ids)
        self._seconds = retry_seconds(config)
        # By default the library retries a read on an unreachable server for ever, without a pause.
        is_transient = if_exception_type(errors.ServiceUnavailable, errors.ResourceExhausted)
        self._retry = Retry(is_transient, initial=0.1, maximum=5, timeout=self._seconds)
        self._watchdog = Watchdog(f"The Spanner database {self._address}", stall_limit(config), self._ping, self._abort)
        with self._translating_errors():
            self._client: Any = Client(project, disable_builtin_metrics=True)
            self._database = self._client.instance(instance).database(database)

    def query(self, statement: Statement, transaction: Any = None) -> list[list[Any]]:
        text, texts = param_types.STRING, param_types.Array(param_types.STRING)
        types = {name: texts if isinstance(value, list) else text for name, value in statement.parameters.items()}
        with self._reader(transaction) as reader:
            return list(reader.execute_sql(*statement, types, retry=self._retry))

    def read(
        self, table: str, columns: Sequence[str], keys: KeySet, transaction: Any = None, **options: Any
    ) -> Iterator[list[str]]:
        """Streams rows by key, with each cell as text, and "" for NULL."""
        with self._reader(transaction) as reader:
            for row in reader.read(table, columns, keys, retry=self._retry, lazy_decode=True, **options):
                yield [cell.string_value for cell in row]

    def run_user_query(self, statement: Statement) -> Iterator[tuple[list[str], list[list[Any]]]]:
        """The column names and rows of a user's statement, in one page or more. It runs in a read-only transaction."""
        with self._reader(None) as reader:
            rows, held = [], 0
            try:
                result = reader.execute_sql(statement.text, statement.parameters or None, retry=self._retry)
                for row in result:
                    rows.append(row)
                    held += size_of(row)
                    if held >= PAGE_BYTES or len(rows) == _ROWS_PER_PAGE:
                        yield [field.name for field in result.fields], rows
                        rows, held = [], 0
            except (errors.InvalidArgument, errors.OutOfRange, errors.MethodNotImplemented) as error:
                raise GraphError(f"Spanner refuses the query: {error.message}") from None
            yield [field.name for field in result.fields], rows

    def transact(self, work: Callable[[Any], T]) -> T:
        """Run `work` in a read-write transaction, again if Spanner aborts it. It must read or write something."""
        with self._request():
            try:
                done: T = self._database.run_in_transaction(work, timeout_secs=self._seconds, default_retry_delay=0.1)
            except (errors.InvalidArgument, *_VIOLATIONS) as error:
                if isinstance(error, errors.InvalidArgument) and _TOO_LARGE.search(error.message):
                    raise TooLarge("A commit is over Spanner's limits. Drop some indexes of the tables.") from None
                if isinstance(error, _VIOLATIONS):
                    raise GraphRefused(
                        f"Spanner refuses the row ({type(error).__name__}): it breaks a constraint, a unique index "
                        "or a column's size. Mend the row, or the table."
                    ) from None
                raise
            return done

    def change_schema(self, statements: Sequence[str]) -> None:
        with self._request():
            try:
                self._database.update_ddl(list(statements)).result(_DDL_SECONDS)
            except (errors.ClientError, errors.MethodNotImplemented) as error:
                raise GraphError(
                    f"Spanner refuses to change the schema of {self._address}: {error.message} "
                    f"Have an administrator run: {'; '.join(statements)}"
                ) from None

    def close(self) -> None:
        self._database.close()
        self._database.spanner_api.transport.close()

    def _ping(self, seconds: float) -> None:
        # "No such session" is an answer too.
        with suppress(errors.ClientError):
            name = f"{self._database.name}/sessions/ping"
            self._database.spanner_api.get_session(name=name, retry=None, timeout=seconds)

    def _abort(self) -> None:
        for api in self._database.spanner_api, self._client.database_admin_api:
            api.transport.close()

    @contextmanager
    def _reader(self, transaction: Any) -> Iterator[Any]:
        # Errors inside a transaction are not translated: the library needs to see them to retry the transaction.
        if transaction is not None:
            yield transaction
        else:
            with self._request(), self._database.snapshot() as snapshot:
                yield snapshot

    @contextmanager
    def _request(self) -> Iterator[None]:
        with self._watchdog.watching(), self._translating_errors():
            yield

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (GoogleAuthError, errors.Unauthenticated):
            raise GraphUnavailable(
                "Google Cloud credentials are missing or were turned down. "
                "Set GOOGLE_APPLICATION_CREDENTIALS, or run: gcloud auth application-default login"
            ) from None
        except errors.PermissionDenied:
            raise GraphUnavailable(
                f"The account may not use the Spanner database {self._address}. Grant it roles/spanner.databaseUser."
            ) from None
        except errors.NotFound:
            raise GraphUnavailable(
                f"Spanner cannot find the database {self._address}, or a table in it. "
                "Create the database, or correct GCP_PROJECT, EKG_TARGET_INSTANCE and EKG_TARGET_DATABASE."
            ) from None
        except (errors.RetryError, errors.ServiceUnavailable, errors.DeadlineExceeded, TimeoutError):
            raise GraphUnavailable(
                f"The Spanner database {self._address} does not answer in time. "
                "Check the network, the credentials and the instance's load, then run again."
            ) from None
        except errors.Aborted:
            raise GraphError(
                f"Spanner kept aborting a transaction for {self._seconds} seconds. "
                "Stop other writers to these rows, or raise EKG_TARGET_RETRY_SECONDS."
            ) from None
        except errors.GoogleAPICallError as error:
            raise GraphError(
                f"A request to the Spanner database {self._address} failed ({type(error).__name__}). "
                "Run again; if it stays, look in the instance's audit log."
            ) from None


def locate(config: GraphTargetConfig) -> tuple[str, ...]:
    """The ids of the project, the instance and the database."""
    ids = {
        "GCP_PROJECT": config.options.get("gcp_project"),
        "EKG_TARGET_INSTANCE": config.options.get("instance"),
        "EKG_TARGET_DATABASE": config.database,
    }
    for variable, value in ids.items():
        if not _ID.fullmatch(str(value or "")):
            fact = f"is {value!r}" if value else "is not set"
            raise GraphConfigError(f"{variable} {fact}. The spanner target needs it, as a plain id and not a path.")
    return tuple(map(str, ids.values()))
