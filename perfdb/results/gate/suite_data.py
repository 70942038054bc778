"""Loads what a comparison needs, in a number of queries that more suites or series do not raise."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from django.db.models import Q, TextField
from django.db.models.functions import Cast

from perfdb.measure.document import Better
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.gate.noise_history import HistoryPlan, plan_histories
from perfdb.results.gate.sides import Sides, SuiteRuns
from perfdb.results.match_series import SeriesMatcher, SeriesName, SeriesRef, series_of_tracks
from perfdb.results.matrix import PACKED, MatrixReader, Packed, measured_ids
from perfdb.results.models import HISTORY_ORDER, Failure, Run, Series
from perfdb.results.older_runs import RecentHistory, find_older_runs


class MeasuredSeries(SeriesRef, gc=False):
    """A series that one of the sides measured."""

    name: str
    better: Better | None
    params: dict[str, str]


class PackedRun(NamedTuple):
    """These sort in history order."""

    position: int
    started_at: datetime
    id: int
    hardware: str
    packed: Packed


@dataclass
class SideData:
    runs: list[PackedRun]
    """Oldest first."""
    series: list[MeasuredSeries]
    failures: list[Failure]
    """Those of the newest run first."""


@dataclass
class SuiteData:
    pair: SuiteRuns
    before: SideData
    after: SideData
    matcher: SeriesMatcher
    measured: dict[SeriesName, MeasuredSeries]
    """What the `after` side measured, in the order of the reader's rows."""
    reader: MatrixReader
    history: list[PackedRun] = field(default_factory=list)
    """Oldest first."""
    base_end: int = 0
    """How many runs of the history are no later than the base."""
    after_history: list[PackedRun] | None = None
    past_failures: list[Failure] = field(default_factory=list)
    """In the history, of the cases that the `after` side failed or skipped."""
    across_params: bool = False
    """The sides' series differ in a param, so they are judged as two environments are."""

    @property
    def where(self) -> tuple[str, str]:
        """Suite and environment."""
        track = (self.pair.after or self.pair.before)[0].track
        return track.suite, track.environment


def load_suite_data(sides: Sides) -> list[SuiteData]:
    plans = plan_histories(sides.lineages, sides.pairs)
    compared = {run.pk for pair in sides.pairs for run in pair.before + pair.after}
    histories = [plan.history | (plan.after_history or set()) for plan in plans]
    runs = _load_runs(compared.union(*histories))
    facts = _load_series(measured_ids([runs[pk].packed for pk in compared]).tolist())
    failures = defaultdict(list)
    for failure in Failure.objects.filter(among("run", compared)).order_by("id"):
        failures[failure.run_id].append(failure)

    def side(members: list[Run]) -> SideData:
        stored = sorted(runs[run.pk] for run in members)
        series = [facts[pk] for pk in measured_ids([run.packed for run in stored]).tolist()]
        # A merged series is left in a run only if that run measured its successor too.
        series = [each for each in series if not each.merged_into]
        return SideData(
            stored, series, [each for run in reversed(stored) for each in failures[run.id]]
        )

    data = _match(sides.pairs, plans, [(side(p.before), side(p.after)) for p in sides.pairs])
    recents = [
        RecentHistory(plan.base_window, {pk: runs[pk].packed for pk in plan.to_base}, each.reader)
        for plan, each in zip(plans, data, strict=True)
    ]
    older = find_older_runs(recents)
    runs |= _load_runs(set().union(*older) - runs.keys())
    for each, plan, earlier in zip(data, plans, older, strict=True):
        each.history = sorted(runs[pk] for pk in plan.history | earlier)
        ends = {run.id for run in each.before.runs} | set(plan.to_base)
        places = [n for n, run in enumerate(each.history, 1) if run.id in ends]
        each.base_end = max(places, default=0)
        if plan.after_history is not None:
            each.after_history = sorted(runs[pk] for pk in plan.after_history)
    _load_past_failures(data)
    return data


def _load_runs(ids: Iterable[int]) -> dict[int, PackedRun]:
    runs = Run.objects.filter(among("id", ids)).values_list(*HISTORY_ORDER, "hardware", *PACKED)
    return {row[2]: PackedRun._make((*row[:4], row[4:])) for row in fetch_rows(runs)}


def _load_series(ids: list[int]) -> dict[int, MeasuredSeries]:
    # As text, since the drivers decode JSON row by row in Python.
    columns: list[Any] = [*MeasuredSeries.__struct_fields__[:-1], Cast("params", TextField())]
    unbroken = ids and ids[-1] - ids[0] == len(ids) - 1
    wanted = Q(id__range=(ids[0], ids[-1])) if unbroken else among("id", ids)
    rows = fetch_rows(Series.objects.filter(wanted).values_list(*columns))
    return {row[0]: MeasuredSeries(*row[:-1], msgspec.json.decode(row[-1])) for row in rows}  # type: ignore[call-arg]


def _match(
    pairs: Sequence[SuiteRuns], plans: list[HistoryPlan], sides: list[tuple[SideData, SideData]]
) -> list[SuiteData]:
    parts = list(zip(pairs, plans, sides, strict=True))
    simple = [_base_has_every_series(pair, plan, *both) for pair, plan, both in parts]
    by_track = series_of_tracks(
        {pk for plan, known in zip(plans, simple, strict=True) if not known for pk in plan.tracks}
    )
    data = []
    for (pair, plan, (before, after)), known in zip(parts, simple, strict=True):
        if known:
            matcher, others = SeriesMatcher(before.series), after.series
        else:
            matcher = SeriesMatcher([series for pk in plan.tracks for series in by_track[pk]])
            others = before.series + after.series
        measured = dict(zip(matcher.names(after.series), after.series, strict=True))
        reader = MatrixReader(matcher.rows_by_id(list(measured), others), len(measured))
        data.append(SuiteData(pair, before, after, matcher, measured, reader))
    return data


def _base_has_every_series(
    pair: SuiteRuns, plan: HistoryPlan, before: SideData, after: SideData
) -> bool:
    """The usual case, in which no other series of the history need be read."""
    if not pair.before or plan.tracks != [pair.before[0].track_id] or after.failures:
        return False
    units = {series.key: series.unit for series in before.series}
    return all(units.get(series.key) == series.unit for series in after.series)


def _load_past_failures(data: list[SuiteData]) -> None:
    failing = [each for each in data if each.after.failures]
    if not failing:
        return
    runs = {run.id for each in failing for run in each.history}
    cases = {failure.case_key for each in failing for failure in each.after.failures}
    failures = Failure.objects.filter(among("run", runs), among("case_key", cases))
    by_run = defaultdict(list)
    for failure in failures.only("run", "kind", "case_key", "metric"):
        by_run[failure.run_id].append(failure)
    for each in failing:
        each.past_failures = [failure for run in each.history for failure in by_run[run.id]]
