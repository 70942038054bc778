"""`perfdb parse`: what perfdb reads from result files."""

import json
from collections.abc import Iterator
from typing import Any

from perfdb.cli.common_flags import AsJson, Files, with_flag_groups
from perfdb.cli.terminal import print_table, print_warnings, warn
from perfdb.formats import ReadOptions, read_files
from perfdb.measure.display import format_case, format_value
from perfdb.measure.document import RunDocument
from perfdb.measure.measurements import flatten


@with_flag_groups
def parse(files: Files, reading: ReadOptions, as_json: AsJson = False) -> None:
    """Show the results in files, in base units. Needs no server."""
    runs = read_files(files, reading, warn)
    records = [record for run in runs for record in _records(run)]
    if as_json:
        for record in records:
            print(json.dumps(record))
    else:
        headers = ["Commit", "Benchmark", "Metric", "Value", "Better"]
        first = 0 if any(run.commit for run in runs) else 1
        print_table(headers[first:], (_cells(record)[first:] for record in records), {"Value"})
    print_warnings(note for run in runs for entry in run.entries for note in entry.warnings)


def _records(run: RunDocument) -> Iterator[dict[str, Any]]:
    flat = flatten(run)
    place = {"suite": run.suite, "commit": run.commit.id if run.commit else None}
    for result in flat.measurements:
        fields = ("name", "params", "metric", "unit", "better", "value")
        yield place | {field: getattr(result, field) for field in fields}
    for failure in flat.omissions:
        if not failure.skipped:
            metric = {"metric": failure.metric} if failure.metric else {}
            case = place | {"name": failure.name, "params": failure.params}
            yield case | metric | {"error": failure.reason}


def _cells(record: dict[str, Any]) -> list[str]:
    case = format_case(record["name"], record["params"])
    start = [(record["commit"] or "")[:10], case, record.get("metric", "")]
    if "error" in record:
        return [*start, "failed", record["error"][:100]]
    return [*start, format_value(record["value"], record["unit"]), record["better"] or "unknown"]
