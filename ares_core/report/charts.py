"""The geometry of the report's line charts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 300, 120


class Line(NamedTuple):
    name: str
    points: list[tuple[float, float]]
    """In pixels from the top left of the plot."""


class Chart(NamedTuple):
    title: str
    lines: list[Line]
    ticks: list[tuple[float, str]]
    """Where each label of the horizontal axis stands."""
    y_range: tuple[str, str]


def line_chart(
    title: str,
    points: Iterable[tuple[str, float, float]],
    *,
    unit: str = "",
    names: Sequence[str] = (),
    shares: bool = False,
) -> Chart:
    """Plot (line, x, y) points. `names` label x from 0 on. Shares start at 0, in per cent."""
    rows = sorted(points)
    xs, ys = [row[1] for row in rows], [row[2] for row in rows]
    low, high = (0.0, max(ys) or 1.0) if shares else (min(ys), max(ys))
    lines = defaultdict(list)
    for name, x, y in rows:
        across, up = _between(x, min(xs), max(xs)), _between(y, low, high)
        lines[name].append((round(across * WIDTH, 1), round((1 - up) * HEIGHT, 1)))
    labels: list[tuple[float, str]] = [(float(x), name) for x, name in enumerate(names)] or [
        (min(xs), f"{unit} {min(xs):g}"),
        (max(xs), f"{max(xs):g}"),
    ]
    style = ".0%" if shares else ".3g"
    return Chart(
        title,
        [Line(*line) for line in lines.items()],
        [(_between(x, min(xs), max(xs)) * WIDTH, label) for x, label in labels],
        (format(low, style), format(high, style)),
    )


def _between(value: float, low: float, high: float) -> float:
    return (value - low) / (high - low) if high > low else 0.5
