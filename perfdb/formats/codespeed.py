"""The results that Codespeed's clients post."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from perfdb.formats.fields import convert_lax, non_empty, number, to_datetime
from perfdb.formats.reading import DEFAULTS, finish_run
from perfdb.measure.document import Better, Commit, Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_entry_count
from perfdb.measure.units import parse_unit

REQUIRED = (
    "commitid",
    "branch",
    "project",
    "executable",
    "benchmark",
    "environment",
    "result_value",
)
# What Mercurial and Subversion call the main branch. Codespeed's sample client sends the first.
DEFAULT_BRANCHES = ("default", "trunk")
# ReBench sends this for a run that failed.
FAILED_VALUE = -1
Loose = str | int | float | bool | None


class Result(Struct):
    """A form has every value as text, and Python's None as the word."""

    commitid: str | int
    branch: str
    project: str
    executable: str
    benchmark: str
    environment: str
    result_value: float | str
    revision_date: str | float | None = None
    result_date: str | float | None = None
    units: str | None = None
    lessisbetter: Loose = None
    std_dev: Loose = None
    min: Loose = None
    max: Loose = None


def read(
    items: Any, is_tracked: Callable[[str], bool], listed: bool
) -> list[tuple[str, RunDocument]]:
    """A run for each project, environment, branch and commit, with a key that names those."""
    runs: dict[str, RunDocument] = {}
    records = convert_lax(items, list[dict[str, Any]], "json")
    if not records:
        raise InvalidInput("the list is empty", "json")
    check_entry_count(len(records))
    for index, record in enumerate(records):
        place = f"json[{index}]." if listed else ""
        given = {
            k: v
            for k, v in record.items()
            if v not in (None, "") and (v != "None" or k in REQUIRED)
        }
        result = convert_lax(given, Result, place.rstrip("."))
        commit, branch = str(result.commitid).strip(), result.branch.strip()
        key = repr(("codespeed", result.project, result.environment, branch, commit))
        if key not in runs:
            runs[key] = RunDocument(
                [],
                result.project,
                result.environment,
                None if branch in DEFAULT_BRANCHES and not is_tracked(branch) else branch,
                Commit(commit, time=to_datetime(result.revision_date, f"{place}revision_date")),
                started_at=to_datetime(result.result_date, f"{place}result_date"),
            )
        runs[key].entries.append(_to_entry(result, place))
    return [(key, finish_run(run, DEFAULTS)) for key, run in runs.items()]


def _to_entry(result: Result, place: str) -> Entry:
    entry = Entry(result.benchmark, {"executable": result.executable})
    value, unit = number(result.result_value, f"{place}result_value"), result.units or "seconds"
    known = parse_unit(unit)
    if value == FAILED_VALUE and (known.better or result.std_dev is None):
        entry.error = "the client reported a failed run"
        return entry
    better: Better | None = None if known.better else "lower"
    if result.lessisbetter is not None:
        better = "higher" if str(result.lessisbetter).lower() in ("false", "0", "no") else "lower"
    entry.metrics = [Metric("wall_time" if known.base == "s" else "value", value, unit, better)]
    entry.extras = non_empty(std_dev=result.std_dev, min=result.min, max=result.max)
    return entry
