"""What a check found."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ekg.errors import EkgError, LockHeld
from graph.errors import GraphError


@dataclass(frozen=True)
class Problem:
    severity: Literal["error", "warning"]
    """An error would fail a run, or keep rows out of the graph."""
    subject: str
    message: str
    """The fact, then the fix."""


@dataclass
class Findings:
    problems: list[Problem] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """What could not be looked at, and why."""

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    @property
    def exit_code(self) -> int:
        if any(problem.subject == "settings" for problem in self.errors):
            return 2
        return 1 if self.errors else 0

    def add(self, subject: str, message: str, is_error: bool = True) -> None:
        problem = Problem("error" if is_error else "warning", subject, message)
        if problem not in self.problems:
            self.problems.append(problem)

    def warn(self, subject: str, message: str) -> None:
        self.add(subject, message, is_error=False)

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """Record an error from the block as a problem. `LockHeld` is raised, since a busy store is no problem."""
        try:
            yield
        except LockHeld:
            raise
        except (EkgError, GraphError) as error:
            self.add(subject, str(error))

    def to_dict(self) -> dict[str, Any]:
        return {"exit_code": self.exit_code, **asdict(self)}
