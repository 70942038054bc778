"""Ranges and ticks for a panel's axes. matplotlib's own would have every web process import it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile

import numpy as np
from numpy.typing import ArrayLike

from perfdb.charts.panels import Floats, LineChart
from perfdb.measure.display import format_value, readable_unit

DAY = 86_400
MAX_TICKS = 6
MAX_DATE_TICKS = 5
# As a share of the axis, so that labels do not touch on a phone.
MIN_TICK_GAP = 0.16
# Without a least range, a series that is flat to within a percent would look wild.
MIN_RANGE = 0.1


@dataclass
class Axis:
    low: float
    high: float
    log: bool = False
    ticks: list[tuple[float, str]] = field(default_factory=list)

    def place(self, values: ArrayLike) -> Floats:
        """From 0 at its low end to 1 at its high end."""
        scale = np.log if self.log else np.asarray
        low, high = scale([self.low, self.high])
        return np.asarray((scale(values) - low) / (high - low), float)


def axes_of(chart: LineChart) -> tuple[Axis, Axis]:
    xs = np.concatenate([line.xs for line in chart.lines])
    ys = np.concatenate([line.ys for line in chart.lines] + [np.ones(int(chart.relative))])
    x = _param_axis(xs, chart) if chart.param else _time_axis(float(xs.min()), float(xs.max()))
    return x, _value_axis(float(ys.min()), float(ys.max()), chart)


def value_text(chart: LineChart, value: float) -> str:
    return (
        f"{value - 1:+.1%}".replace("-", "−") if chart.relative else format_value(value, chart.unit)
    )


def _padded(low: float, high: float, share: float, *, log: bool) -> Axis:
    if log:
        factor = max((high / low) ** share, 1.05)
        return Axis(low / factor, high * factor, log)
    least = MIN_RANGE * max(abs(low), abs(high)) or 1.0
    margin = max(share * (high - low), (least - (high - low)) / 2)
    return Axis(low - margin, high + margin)


def _value_axis(low: float, high: float, chart: LineChart) -> Axis:
    axis = _padded(low, high, 0.07, log=chart.log_y)
    if low >= 0 and not axis.log and (chart.param or axis.low < 0):
        axis.low = 0
    if chart.relative:
        values = _log_ticks(axis) or [1 + t for t in _round_ticks(axis.low - 1, axis.high - 1)]
        axis.ticks = [(value, _ratio_text(value, log=axis.log)) for value in values]
        return axis
    divisor, label = readable_unit(axis.high, chart.unit)
    # A long unit would take the chart's room, and the metric's name is above it.
    unit = chart.unit if len(chart.unit) <= 6 else ""
    if values := _log_ticks(axis, binary=chart.unit in ("B", "B/s")):
        axis.ticks = [(value, _short(value, unit)) for value in values]
    else:
        ticks = _round_ticks(axis.low / divisor, axis.high / divisor)
        axis.ticks = [(t * divisor, _with_unit(t, label if unit else "")) for t in ticks]
    return axis


def _ratio_text(value: float, *, log: bool) -> str:
    if log or value >= 11:
        return f"×{_number(value)}"
    percent = round(100 * (value - 1), 6)
    return f"{percent:+g}%".replace("-", "−") if percent else "0%"


def _short(value: float, unit: str) -> str:
    divisor, label = readable_unit(value * (1 + 1e-9), unit)
    return _with_unit(value / divisor, label)


def _with_unit(value: float, label: str) -> str:
    return f"{_number(value)} {label}".strip() if value else "0"


def _number(value: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e15:
            return f"{value / size:.4g}{letter}".replace("-", "−")
    return f"{value + 0.0:.4g}".replace("-", "−")


def _round_ticks(low: float, high: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / MAX_TICKS))
    step = next(n * power for n in (1, 2, 5, 10) if (high - low) / (n * power) <= MAX_TICKS)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _log_ticks(axis: Axis, *, binary: bool = False) -> list[float]:
    """None for a linear axis, or a short one."""
    if not axis.log or axis.high < 6 * axis.low:
        return []
    base = 2.0 if binary else 10.0
    powers = range(math.floor(math.log(axis.low, base)), math.ceil(math.log(axis.high, base)) + 1)
    for factors in [(1,)] if binary else [(1, 2, 5), (1, 3), (1,)]:
        every = (factor * base**power for power in powers for factor in factors)
        if len(values := [v for v in every if axis.low <= v <= axis.high]) <= MAX_TICKS + 1:
            break
    return values[:: -(-len(values) // (MAX_TICKS + 1))]


def _param_axis(xs: Floats, chart: LineChart) -> Axis:
    """Its ticks are the values that were measured, as many as fit."""
    axis = _padded(float(xs.min()), float(xs.max()), 0.05, log=chart.log_x)
    last = -1.0
    for value, text in chart.param_labels.items():
        if (place := float(axis.place(value))) - last >= MIN_TICK_GAP:
            axis.ticks.append((value, _param_text(value, text)))
            last = place
    return axis


def _param_text(value: float, text: str) -> str:
    if len(text) > 4 and text.isdigit():
        for size, letters in ((2**30, "Gi"), (2**20, "Mi"), (2**10, "Ki")):
            if value % size == 0 and value % 1000:
                return f"{_number(value / size)} {letters}"
    return text if len(text) <= 5 else _number(value)


def _time_axis(first: float, last: float) -> Axis:
    if last - first < 60:
        return Axis(first - DAY, first + DAY, ticks=[(first, f"{_moment(first):%-d %b %Y}")])
    margin = (last - first) * 0.015
    axis, start = Axis(first - margin, last + margin), _moment(first)
    day = start.replace(hour=0, minute=0, second=0, microsecond=0)

    def spaced(seconds: int) -> Callable[[int], datetime]:
        return lambda n: day + timedelta(seconds=n * seconds)

    def monthly(months: int) -> Callable[[int], datetime]:
        zero = -(-(12 * day.year + day.month - 1) // months) * months
        return lambda n: datetime(
            (zero + n * months) // 12, (zero + n * months) % 12 + 1, 1, tzinfo=UTC
        )

    month = 30.4 * DAY
    steps: Sequence[tuple[float, Callable[[int], datetime], str]] = [
        *((60 * n, spaced(60 * n), "%H:%M") for n in (1, 5, 15, 30, 60, 120, 240)),
        *((3600 * n, spaced(3600 * n), "%-d %b %H:%M") for n in (12,)),
        *((DAY * n, spaced(DAY * n), "%-d %b") for n in (1, 2, 4, 7, 14)),
        *((month * n, monthly(n), "%b %Y") for n in (1, 2, 3, 6)),
        *((month * 12 * n, monthly(12 * n), "%Y") for n in (1, 2, 5, 10, 20, 500)),
    ]
    fitting = (step for step in steps if (last - first) / step[0] <= MAX_DATE_TICKS)
    _, nth, form = next(fitting, steps[-1])
    moments = takewhile(lambda moment: moment.timestamp() <= last, map(nth, count()))
    inside = [moment for moment in moments if moment.timestamp() >= first] or [start]
    axis.ticks = [(moment.timestamp(), format(moment, form)) for moment in inside]
    # The first tick also says what the others leave out.
    whole = {"%H:%M": "%-d %b %H:%M", "%-d %b": "%-d %b ’%y"}.get(form, form)
    axis.ticks[0] = axis.ticks[0][0], format(inside[0], whole)
    return axis


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
