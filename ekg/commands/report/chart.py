"""The scales of the run history's two bar charts."""

from __future__ import annotations

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    ticks: list[float]
    is_log: bool

    def share(self, value: float) -> float:
        """How much of the chart's height a value takes."""
        return math.log1p(value) / math.log1p(self.ticks[-1]) if self.is_log else value / self.ticks[-1]


def linear(greatest: float) -> Scale:
    power = 10 ** math.floor(math.log10(max(greatest, 1)))
    top = next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= greatest)
    return Scale([0, top / 2, top], is_log=False)


def logarithmic(greatest: int) -> Scale:
    """So that a run of ten changes still shows beside a full load."""
    digits = len(str(max(greatest - 1, 1)))
    return Scale([0, *(10**power for power in reversed(range(digits, 0, -(1 + digits // 6))))], is_log=True)
