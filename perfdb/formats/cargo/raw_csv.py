"""Criterion's raw.csv: a row for each sample, which is the total of many iterations."""

from perfdb.formats.cargo.criterion import to_metric
from perfdb.formats.options import ReadOptions
from perfdb.formats.table.records import has_columns, read_records
from perfdb.measure.document import Entry, RunDocument
from perfdb.measure.errors import InvalidInput

# Releases before 0.3 wrote the second, and no unit.
TOTALS = ("sample_measured_value", "sample_time_nanos")


def recognises(text: str) -> bool:
    return any(has_columns(text, "group", "iteration_count", total) for total in TOTALS)


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    samples: dict[tuple[str, str], list[float]] = {}
    for row in read_records(text, options, {*TOTALS, "iteration_count"}):
        total = next((row.numbers[key] for key in TOTALS if key in row.numbers), None)
        count = row.numbers.get("iteration_count", 0)
        if total is None or not count > 0:
            raise InvalidInput("a sample needs its value and iteration count", row.place)
        name = "/".join(filter(None, map(row.texts.get, ("group", "function", "value"))))
        samples.setdefault((name, row.texts.get("unit", "ns")), []).append(total / count)
    entries = [
        Entry(name, metrics=[to_metric(unit, None, own)]) for (name, unit), own in samples.items()
    ]
    return [RunDocument(entries)]
