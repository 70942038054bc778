"""Results as one flat CSV table, which pandas and DuckDB read with no options."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby, islice
from typing import NamedTuple

from django.db.models import QuerySet

from perfdb.measure.csv_text import as_text
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.models import HISTORY_ORDER, Result, Run, Series
from perfdb.results.run_dates import Period

COLUMNS = (
    "commit",
    "commit_time",
    "run",
    "environment",
    "suite",
    "name",
    "metric",
    "unit",
    "value",
)
EXTRA_COLUMNS = ("series", "branch", "version", "better", "started_at")
RESULTS_AT_ONCE = 50_000
# A negative number, or a flag such as -O2, can call nothing in a spreadsheet, and is often a param.
HARMLESS = re.compile(r"[+-][\d.]+([eE][+-]?\d+)?|--?[A-Za-z][\w.=-]*")
# What a reader takes a cell for. The last is anything that it may try as a date or a time.
TYPES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in ("", r"-?(0|[1-9]\d{0,17})", r"-?[\d.]+(e[+-]?\d+)?", "true|false|t|f|yes|no")
] + [re.compile(r"\d[\d:/. TZ+-]*")]


class _Series(NamedTuple):
    track_id: int
    id: int
    environment: str
    suite: str
    name: str
    metric: str
    unit: str
    branch: str
    version: str
    better: str | None
    params: dict[str, str]


class _Run(NamedTuple):
    place: int
    commit: str
    first_cells: str
    started_at: str


class ResultsTable:
    """A series at a time, each oldest first, and in short queries. Excluded runs are left out."""

    def __init__(self, series: QuerySet[Series], period: Period, *, extra: bool) -> None:
        fields = ["track", "id", "track__environment", "track__suite", "name", "metric", "unit"]
        fields += ["track__branch", "version", "better", "params"]
        self.series = [_Series(*row) for row in series.order_by("track", "id").values_list(*fields)]
        self.keys = sorted({key for each in self.series for key in each.params})
        self.period, self.extra = period, extra

    def lines(self) -> Iterator[str]:
        headings = [*COLUMNS, *EXTRA_COLUMNS * self.extra, *(f"params.{key}" for key in self.keys)]
        yield (
            ",".join(_quote(name) if re.search(r"[^\w.]", name) else name for name in headings)
            + "\n"
        )
        runs = self._read_runs()
        early = set()
        for each in self._examples(runs):
            for _, results in _read_results([each], runs[each.track_id]):
                early.add(each.id)
                yield self._rows(each, results[:1])
        for track, members in groupby(self.series, lambda each: each.track_id):
            size = max(RESULTS_AT_ONCE // max(len(runs[track]), 1), 1)
            while runs[track] and (batch := list(islice(members, size))):
                found = _read_results(batch, runs[track])
                yield "".join(self._rows(each, own[each.id in early :]) for each, own in found)

    def _read_runs(self) -> dict[int, dict[int, _Run]]:
        """By track and by id. Runs that arrive during the download are not in it."""
        runs = Run.objects.filter(among("track", {s.track_id for s in self.series}), exclusion=None)
        rows = self.period.narrow(runs).order_by(*HISTORY_ORDER)
        fields = ("track", "id", "commit", "revision__time", "started_at")
        found: dict[int, dict[int, _Run]] = defaultdict(dict)
        for track, pk, commit, time, started_at in fetch_rows(rows.values_list(*fields)):
            cells = f"{_text(commit)},{_time(time)},{pk}"
            found[track][pk] = _Run(len(found[track]), commit, cells, _time(started_at))
        return found

    def _examples(self, runs: dict[int, dict[int, _Run]]) -> list[_Series]:
        """A series for each type that a column has beside another. Their first rows go on top, as
        DuckDB takes a column's type from the top of a file: it would fail on a later `size=auto`,
        and round a later `density=0.5` to a whole number."""
        types: dict[tuple[str, str], dict[int, _Series]] = defaultdict(dict)
        for each in (each for each in self.series if runs[each.track_id]):
            own = {("", name): getattr(each, name) for name in (*COLUMNS[3:8], "branch", "version")}
            own["", "commit"] = next(iter(runs[each.track_id].values())).commit
            for column, cell in (own | {("params", k): v for k, v in each.params.items()}).items():
                types[column].setdefault(_type_of(str(cell)), each)
        mixed = [found for found in types.values() if len(found.keys() - {0}) > 1]
        return list({each.id: each for found in mixed for each in found.values()}.values())

    def _rows(self, series: _Series, results: Iterable[tuple[_Run, float]]) -> str:
        named = ",".join(_text(getattr(series, name)) for name in COLUMNS[3:8])
        params = "".join(f",{_text(str(series.params.get(key, '')))}" for key in self.keys)
        if not self.extra:
            return "".join(f"{r.first_cells},{named},{value!r}{params}\n" for r, value in results)
        more = f"{series.id},{_text(series.branch)},{_text(series.version)},{series.better or ''}"
        return "".join(
            f"{run.first_cells},{named},{value!r},{more},{run.started_at}{params}\n"
            for run, value in results
        )


def _read_results(
    series: Sequence[_Series], runs: dict[int, _Run]
) -> list[tuple[_Series, list[tuple[_Run, float]]]]:
    ids = among("series", [each.id for each in series])
    rows = Result.objects.filter(ids, run__gte=min(runs), run__lte=max(runs))
    found = defaultdict(list)
    for pk, run, value in fetch_rows(rows.values_list("series", "run", "value")):
        if run in runs:
            found[pk].append((runs[run], value))
    return [(each, sorted(found[each.id])) for each in series if each.id in found]


def _type_of(cell: str) -> int:
    return next((index for index, kind in enumerate(TYPES) if kind.fullmatch(cell)), len(TYPES))


def _text(cell: str) -> str:
    """Always in quotes, as a reader that sees none at the top of a file may not expect any."""
    return cell and _quote(cell if HARMLESS.fullmatch(cell) else as_text(cell))


def _quote(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _time(moment: datetime | None) -> str:
    """Always to the second, as pandas wants one format in a column."""
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if moment else ""
