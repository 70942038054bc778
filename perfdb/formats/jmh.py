"""JMH's `-rf json`."""

import re
from typing import Any

from msgspec import Struct

from perfdb.formats.fields import as_params, convert_lax, first_item, non_empty, number
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, Metric, RunDocument
from perfdb.measure.units import parse_unit

# These rise both when code allocates more and when it gets faster, so they have no direction.
ALLOCATION_RATE = re.compile(r"gc\.(alloc\.rate|churn\.[^.]+)")
# Extreme percentiles, and the collector's totals for the whole measurement, are mostly noise.
DESCRIPTIVE = re.compile(r"(.*[·:])?p[01]\.\d+|gc\.(count|time)|stack|async.*|jfr")


class Score(Struct, rename="camel"):
    score: float | str
    score_unit: str
    raw_data: list[list[float | str]] = []
    raw_data_histogram: list[list[list[tuple[float, int]]]] = []


class Record(Struct, rename="camel"):
    benchmark: str
    mode: str
    primary_metric: Score
    secondary_metrics: dict[str, Score] = {}
    params: dict[str, Any] = {}
    threads: int = 1
    jmh_version: str | None = None
    jdk_version: str | None = None
    vm_name: str | None = None


def recognises(data: Any) -> bool:
    return "primaryMetric" in first_item(data)


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    records = convert_lax(data, list[Record])
    run = RunDocument([to_entry(record, f"[{index}]") for index, record in enumerate(records)])
    for first in records[:1]:
        software = non_empty(jmh=first.jmh_version, jdk=first.jdk_version, vm=first.vm_name)
        run.system = non_empty(software=software)
    return [run]


def to_entry(record: Record, place: str) -> Entry:
    params = as_params(record.params)
    own = non_empty(mode=record.mode, threads=record.threads if record.threads != 1 else None)
    params |= {f"jmh_{key}" if key in params else key: value for key, value in own.items()}
    timed = parse_unit(record.primary_metric.score_unit).base == "s"
    name = "wall_time" if timed else "throughput"
    primary = _to_metric(name, record.primary_metric, f"{place}.primaryMetric")
    entry = Entry(record.benchmark, params, metrics=[primary])
    for label, score in record.secondary_metrics.items():
        name = label.lstrip("·")
        metric = _to_metric(name, score, f"{place}.secondaryMetrics.{name}")
        if DESCRIPTIVE.fullmatch(name) or ALLOCATION_RATE.fullmatch(name):
            entry.extras[name] = f"{score.score} {score.score_unit}"
        else:
            entry.metrics.append(metric)
    return entry


def _to_metric(name: str, score: Score, place: str) -> Metric:
    samples = [number(value, f"{place}.rawData") for fork in score.raw_data for value in fork]
    bins = sorted(each for fork in score.raw_data_histogram for run in fork for each in run)
    value = _weighted_median(bins)
    if value is None and not samples:
        value = number(score.score, f"{place}.score")
    return Metric(name, value, score.score_unit, samples=samples)


def _weighted_median(bins: list[tuple[float, int]]) -> float | None:
    bins = [each for each in bins if each[1] > 0]
    total, seen = sum(count for _, count in bins), 0
    for index, (value, count) in enumerate(bins):
        seen += count
        if 2 * seen >= total:
            return (value + bins[index + 1][0]) / 2 if 2 * seen == total else value
    return None
