"""A run document flattened into one record per metric, in base units."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from perfdb.measure import limits
from perfdb.measure.document import Better, Entry, Metric, RunDocument
from perfdb.measure.errors import TooLarge
from perfdb.measure.limit_checks import check_count
from perfdb.measure.units import DIRECTIONS, parse_unit

# Far above any measurement, and low enough that squares and sums stay finite.
MAX_VALUE = 1e100
# As in Python's `<function f at 0x7f3a1c2b4e50>`, which is another text in every process.
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{4,16}L?\b")


class Measurement(Struct, gc=False):
    name: str
    params: dict[str, str]
    version: str
    metric: str
    unit: str
    better: Better | None
    value: float
    samples: list[float]
    min_value: float | None = None
    max_value: float | None = None


class Omission(Struct):
    """A case that failed or was skipped, or with `metric`, one measurement of it that failed."""

    name: str
    params: dict[str, str]
    metric: str | None
    reason: str
    skipped: bool = False


class Flattened(Struct):
    measurements: list[Measurement]
    omissions: list[Omission]


def canonical_params(params: Mapping[str, Any]) -> dict[str, str]:
    """Params as sorted strings, so that `1`, `1.0` and `"1"` name one series."""
    return {key: _as_text(params[key]) for key in sorted(params)}


def without_addresses(text: str) -> str:
    return ADDRESS.sub("", text)


def flatten(document: RunDocument) -> Flattened:
    """Repeats of one case and metric within a run are pooled as samples."""
    found: dict[tuple[Any, ...], Measurement] = {}
    repeated: dict[tuple[Any, ...], Measurement] = {}
    omissions: list[Omission] = []
    for entry in document.entries:
        params = canonical_params(entry.params) if entry.params else {}
        if entry.error is not None or entry.skipped is not None:
            skipped = entry.error is None
            reason = entry.error or entry.skipped or "no reason given"
            omissions.append(Omission(entry.name, params, None, reason, skipped))
            continue
        version = "" if entry.version is None else str(entry.version)
        for metric in _metrics(entry):
            measured = _measure(entry.name, params, version, metric)
            if isinstance(measured, str):
                omissions.append(Omission(entry.name, params, metric.name, measured))
                continue
            key = (entry.name, version, metric.name, *params.items())
            first = found.setdefault(key, measured)
            if first is measured:
                continue
            if first.unit != measured.unit:
                reason = unit_clash(measured.unit, first.unit)
                omissions.append(Omission(entry.name, params, metric.name, reason))
                continue
            if key not in repeated:
                first.samples = list(first.samples or [first.value])
                repeated[key] = first
            first.samples += measured.samples or [measured.value]
            if len(first.samples) > limits.SAMPLES:
                reason = f"its repeats hold more than the limit of {limits.SAMPLES:,} samples"
                raise TooLarge(f"{entry.name!r}: {reason}", "entries")
        check_count(len(found) + len(omissions), limits.RESULTS, "results", "entries")
    for pooled in repeated.values():
        pooled.value = _median_of_sorted(sorted(pooled.samples))
    return Flattened(list(found.values()), omissions)


def unit_clash(given: str, kept: str) -> str:
    return f"the unit is {given or 'none'!r}, but this series is in {kept or 'none'!r}"


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return str(value) if type(value) is int else json.dumps(value, ensure_ascii=False)


def _metrics(entry: Entry) -> list[Metric]:
    metrics = []
    if entry.samples or entry.wall_time is not None:
        metrics.append(Metric("wall_time", entry.wall_time, "s", None, entry.samples))
    if entry.cpu_time is not None:
        metrics.append(Metric("cpu_time", entry.cpu_time, "s"))
    if entry.throughput is not None:
        metrics.append(Metric("throughput", entry.throughput, "MB/s"))
    return metrics + entry.metrics


def _measure(name: str, params: dict[str, str], version: str, metric: Metric) -> Measurement | str:
    """The measurement, or the reason why there is none."""
    if metric.error is not None:
        return metric.error or "no reason given"
    base, scale = parse_unit(metric.unit)
    samples, value = metric.samples, metric.value
    numbers = samples if value is None else [value, *samples]
    if not numbers:
        return "there is no value"
    ordered = sorted(numbers)
    # A NaN can hide anywhere in a sorted list, but not in a sum.
    total = sum(numbers)
    if total != total or ordered[-1] * scale > MAX_VALUE or ordered[0] * scale < -MAX_VALUE:
        is_nan = any(map(math.isnan, numbers))
        return "the value is not a number" if is_nan else "the value is infinite"
    if ordered[0] < 0 and base == "s":
        return f"the time is negative ({ordered[0]:g} {metric.unit})"
    if scale != 1:
        samples = [rescaled(sample, scale) for sample in samples]
    if value is None and scale == 1:
        value = _median_of_sorted(ordered)
    else:
        value = _median_of_sorted(sorted(samples)) if samples else rescaled(numbers[0], scale)
    better = metric.better or DIRECTIONS.get(base)
    measured = Measurement(name, params, version, metric.name, base, better, value, samples)
    if metric.min_value is not None or metric.max_value is not None:
        measured.min_value = _limit(metric.min_value, scale)
        measured.max_value = _limit(metric.max_value, scale)
    return measured


def rescaled(number: float, scale: float) -> float:
    # Dividing by 1e9 is exact where multiplying by 1e-9 is not: 990 ns equals 0.99 us.
    return number / round(1 / scale) if scale < 1e-2 else number * scale


def _limit(number: float | None, scale: float) -> float | None:
    return rescaled(number, scale) if number is not None and abs(number) <= MAX_VALUE else None


def _median_of_sorted(ordered: list[float]) -> float:
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
