"""The Bencher Metric Format: benchmark, then measure, then a value."""

import re
from typing import Any

from msgspec import Struct

from perfdb.formats.fields import convert_lax, non_empty
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Entry, FormerMetric, Metric, RunDocument

BUILT_IN_UNITS = {"latency": "ns", "throughput": "ops/s", "build-time": "s", "file-size": "B"}
# The measures that Bencher's adapters for Valgrind and .NET create. Less of each is better.
COSTS = {
    re.compile(r"(.*-)?instructions"): "instructions",
    re.compile(r"(.*-)?cycles"): "cycles",
    re.compile(r"(total|at-t-gmax|at-t-end|reads|writes|maximum)-bytes|allocated"): "B",
    re.compile(
        r".*-(accesses|misses|blocks|collects)|(l[12l]|ram)-hits|total-read-write"
        r"|global-bus-events|(memcheck|helgrind|drd)-(suppressed-)?(errors|contexts)"
    ): "count",
}


class Measure(Struct):
    value: float | None
    lower_value: float | None = None
    upper_value: float | None = None


def recognises(data: Any) -> bool:
    # A run document's `system` may have this shape too.
    if not isinstance(data, dict) or isinstance(data.get("entries"), list):
        return False
    return any(
        isinstance(measure, dict) and "value" in measure
        for measures in data.values()
        if isinstance(measures, dict)
        for measure in measures.values()
    )


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    entries = []
    for name, measures in convert_lax(data, dict[str, Any]).items():
        entry = Entry(name)
        for label, raw in convert_lax(measures, dict[str, Any], name).items():
            measure = convert_lax(raw, Measure, f"{name}.{label}")
            # A measure is given by its slug or by its display name.
            slug = "-".join(label.lower().split())
            entry.metrics.append(_to_metric(slug, measure.value, options))
            if bounds := non_empty(lower=measure.lower_value, upper=measure.upper_value):
                entry.extras[slug] = bounds
        entries.append(entry)
    return [RunDocument(entries)]


def _to_metric(slug: str, value: float | None, options: ReadOptions) -> Metric:
    for pattern, unit in COSTS.items():
        if pattern.fullmatch(slug.replace("_", "-")):
            former = FormerMetric(slug, options.unit or "")
            return Metric(slug, value, unit, "lower", renamed_from=former)
    return Metric(slug, value, BUILT_IN_UNITS.get(slug, ""))
