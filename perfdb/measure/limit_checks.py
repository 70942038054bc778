"""Refuses an upload that is past a limit, before the work that would make it costly."""

from collections.abc import Sequence
from typing import Any

import msgspec

from perfdb.measure import limits
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import TooLarge


def check_count(count: int, limit: int, what: str, field: str = "") -> None:
    if count > limit:
        raise TooLarge(f"more than the limit of {limit:,} {what}", field)


def check_bytes(size: int, limit: int, of_what: str = "", field: str = "") -> None:
    if size > limit:
        raise TooLarge(f"larger than the limit of {limit // limits.MIB} MiB{of_what}", field)


def check_json(text: str | bytes) -> None:
    """By a count of commas and brackets, which is quick and needs no memory."""
    if len(text) <= limits.JSON_CONTAINERS:
        return
    marks: Any = ",[{" if isinstance(text, str) else b",[{"
    values, arrays, objects = map(text.count, marks)
    check_count(arrays + objects, limits.JSON_CONTAINERS, "objects and arrays")
    check_count(values, limits.JSON_VALUES, "values")


def check_entries(runs: Sequence[object]) -> None:
    """`runs` holds each run's entries, read or not. What is no list is left for its own error."""
    counts = [len(entries) for entries in runs if isinstance(entries, list)]
    check_count(len(runs), limits.RUNS, "runs")
    check_entry_count(max(counts, default=0))
    check_result_count(sum(counts))


def check_result_count(count: int) -> None:
    check_count(count, limits.RESULTS, "results in one upload")


def check_entry_count(count: int) -> None:
    check_count(count, limits.ENTRIES, "in one run", "entries")


def check_cases(documents: Sequence[RunDocument]) -> None:
    """Each result and warning repeats its case's name and params, which multiplies them."""
    total, encode = 0, msgspec.json.encode
    for document in documents:
        for index, entry in enumerate(document.entries):
            params = len(encode(entry.params)) if entry.params else 0
            if params > limits.PARAMS_BYTES:
                reason = f"larger than the limit of {limits.PARAMS_BYTES:,} bytes"
                raise TooLarge(reason, f"entries[{index}].params")
            total += (len(entry.name) + params) * (1 + len(entry.metrics) + len(entry.warnings))
    if total > limits.CASES_BYTES:
        size = f"{limits.CASES_BYTES // limits.MIB} MiB"
        raise TooLarge(f"the results' names and params pass the limit of {size}", "entries")
