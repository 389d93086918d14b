"""The geometry of line charts. The template draws them as SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Point = tuple[float, float]
MOST_TICKS = 6


class Axis(NamedTuple):
    ticks: list[float]

    @classmethod
    def over(cls, values: Sequence[float]) -> Axis:
        """With round ticks that take in all the values."""
        low, high = min(values, default=0), max(values, default=1)
        unit = 10 ** math.floor(math.log10((high - low or 1) / MOST_TICKS))
        step = next(unit * times for times in (1, 2, 5, 10) if (high - low or 1) <= MOST_TICKS * unit * times)
        first = math.floor(low / step)
        return cls([round(number * step, 6) for number in range(first, max(first + 1, math.ceil(high / step)) + 1)])

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


class Line(NamedTuple):
    run: int
    points: Sequence[Point]
    faint: bool = False


class Chart(NamedTuple):
    lines: Sequence[Line]
    x: Axis
    y: Axis

    @classmethod
    def of(cls, lines: Sequence[Line]) -> Chart:
        return cls(lines, *(Axis.over([point[side] for line in lines for point in line.points]) for side in (0, 1)))
