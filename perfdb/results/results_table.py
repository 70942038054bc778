"""Results as one flat CSV table, which pandas and DuckDB read with no options."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, TypeVar

from django.db.models import QuerySet

from perfdb.measure.csv_text import as_text
from perfdb.results.bulk import among, batched, fetch_rows
from perfdb.results.models import HISTORY_ORDER, Result, Run, Series
from perfdb.results.run_dates import DateRange

InTrack = TypeVar("InTrack", "_Series", "_Run")

SERIES_COLUMNS = ("environment", "suite", "name", "metric", "unit")
COLUMNS = ("commit", "commit_time", "run", *SERIES_COLUMNS, "value")
EXTRA_COLUMNS = ("series", "branch", "version", "better", "started_at")
RESULTS_AT_ONCE = 50_000
# A negative number, or a flag such as -O2, can call nothing in a spreadsheet, and is often a param.
HARMLESS = re.compile(r"[+-][\d.]+([eE][+-]?\d+)?|--?[A-Za-z][\w.=-]*")
# What a reader takes a cell for. The first is empty, and the last may be a date or a time.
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
    id: int
    track_id: int
    commit: str
    first_cells: str
    started_at: str


_Row = tuple[_Run, int, float]
"""With the id of its series, and its value."""


class ResultsTable:
    """Run by run, oldest first, in short queries. Excluded runs are left out.

    pandas types a long file in parts, and this order gives each part every suite's params.
    """

    def __init__(self, series: QuerySet[Series], period: DateRange, *, extra: bool) -> None:
        fields = ["track", "id", "track__environment", "track__suite", "name", "metric", "unit"]
        fields += ["track__branch", "version", "better", "params"]
        self.series = [_Series(*row) for row in series.order_by("id").values_list(*fields)]
        self.keys = sorted({key for each in self.series for key in each.params})
        self.extra = extra
        self.runs = _read_runs({each.track_id for each in self.series}, period)
        self.cells = {each.id: self._cells(each) for each in self.series}

    def lines(self) -> Iterator[str]:
        names = [*COLUMNS, *EXTRA_COLUMNS * self.extra, *(f"params.{key}" for key in self.keys)]
        yield ",".join(_quote(name) if re.search(r"[^\w.]", name) else name for name in names)
        yield "\n"
        runs = _by_track(self.runs)
        top = [
            row
            for each in self._examples(runs)
            for row in sorted(_read_rows([each], runs[each.track_id]))[:1]
        ]
        yield self._write(top)
        written, series = {(run.id, pk) for run, pk, _ in top}, _by_track(self.series)
        for batch in batched(self.runs, lambda run: len(series[run.track_id]), RESULTS_AT_ONCE):
            rows = [
                row
                for track, own in _by_track(batch).items()
                for row in _read_rows(series[track], own)
                if (row[0].id, row[1]) not in written
            ]
            yield self._write(sorted(rows, key=lambda row: (row[0].place, row[1])))

    def _examples(self, runs: dict[int, list[_Run]]) -> list[_Series]:
        """A series for each type that a column has beside another. Their first rows go on top, as
        DuckDB takes a column's type from the top of a file: it would fail on a later `size=auto`,
        and round a later `density=0.5` to a whole number."""
        types: dict[str, dict[int, _Series]] = defaultdict(dict)
        for each in (each for each in self.series if runs[each.track_id]):
            own = {name: getattr(each, name) for name in (*SERIES_COLUMNS, "branch", "version")}
            own["commit"] = runs[each.track_id][0].commit
            own |= {f"params.{key}": each.params.get(key, "") for key in self.keys}
            for column, cell in own.items():
                types[column].setdefault(_type_of(str(cell)), each)
        mixed = [found for found in types.values() if len(found) > 1]
        chosen = {each.id: each for found in mixed for kind, each in found.items() if kind}
        return list(chosen.values())

    def _cells(self, series: _Series) -> tuple[str, str, str]:
        named = ",".join(_text(getattr(series, name)) for name in SERIES_COLUMNS)
        more = f",{series.id},{_text(series.branch)},{_text(series.version)},{series.better or ''},"
        params = "".join(f",{_text(str(series.params.get(key, '')))}" for key in self.keys)
        return named, more, params

    def _write(self, rows: Iterable[_Row]) -> str:
        lines = []
        for run, pk, value in rows:
            named, more, params = self.cells[pk]
            extra = more + run.started_at if self.extra else ""
            lines.append(f"{run.first_cells},{named},{value!r}{extra}{params}\n")
        return "".join(lines)


def _read_runs(track_ids: set[int], period: DateRange) -> list[_Run]:
    """Runs that arrive during the download are not in it."""
    runs = period.narrow(Run.objects.filter(among("track", track_ids), exclusion=None))
    fields = ("id", "track", "commit", "revision__time", "started_at")
    rows = fetch_rows(runs.order_by(*HISTORY_ORDER).values_list(*fields))
    return [
        _Run(place, pk, track, commit, f"{_text(commit)},{_time(time)},{pk}", _time(started_at))
        for place, (pk, track, commit, time, started_at) in enumerate(rows)
    ]


def _read_rows(series: Sequence[_Series], runs: Sequence[_Run]) -> list[_Row]:
    by_id = {run.id: run for run in runs}
    found = Result.objects.filter(among("series", [s.id for s in series]), among("run", by_id))
    rows = fetch_rows(found.values_list("run", "series", "value"))
    return [(by_id[run], pk, value) for run, pk, value in rows]


def _by_track(items: Iterable[InTrack]) -> dict[int, list[InTrack]]:
    found = defaultdict(list)
    for item in items:
        found[item.track_id].append(item)
    return found


@lru_cache(maxsize=4096)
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
