"""Analyses a track's new runs. The detector works outside any transaction."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.db.models import F, QuerySet, Sum

from perfdb.alerts import detections
from perfdb.alerts.detections import detect_changes
from perfdb.alerts.history_windows import RunRef, SeriesWindow, SuiteWindow, read_history_windows
from perfdb.alerts.models import Change
from perfdb.alerts.reconcile import Edit, StoredChanges
from perfdb.alerts.save_changes import save_changes
from perfdb.alerts.unit_changes import replaced_while_failing
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import locked
from perfdb.projects.priority import background, pause
from perfdb.queues.celery_app import ANALYZE
from perfdb.results.bulk import among, fetch_rows, upsert_rows
from perfdb.results.force_pushes import follow_rewrites
from perfdb.results.models import Failure, Run, RunValues, Summary, Track
from perfdb.results.packing import pack_floats, pack_recent, unpack_ids
from perfdb.stats.detection import Analysis

SPARKLINE_POINTS = 40
# A host factor moves a little with each analysis, which is not worth storing.
MIN_FACTOR_CHANGE = 0.02

# Keeps two threads from doing the same work. Between processes, `Track.version` keeps things right.
_track_locks: dict[int, threading.Lock] = defaultdict(threading.Lock)


class SummaryRow(NamedTuple):
    """`Summary`'s fields, in order. Model instances would cost a tenth of the whole analysis."""

    series_id: int
    points: int
    latest: float | None
    latest_at: datetime | None
    level: float | None
    noise: float | None
    detectable: float | None
    modes: bytes
    note: str
    recent: bytes


@dataclass
class Outcome:
    summaries: list[SummaryRow] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    host_factors: dict[int, float] = field(default_factory=dict)


def sweep() -> None:
    waiting = set(_waiting().values_list("track", flat=True).distinct())
    for track_id in waiting | set(Track.objects.filter(stale=True).values_list("id", flat=True)):
        wake(ANALYZE, track_id)


def analyze_track(track_id: int) -> None:
    """Analyse until nothing is pending. It is safe to call at any time, and from anywhere."""
    while pending_results(track_id) is not None and analyze_once(track_id):
        pass


def analyze_once(track_id: int) -> bool:
    """What is pending now. False if another thread is at it, which then looks again."""
    if not _track_locks[track_id].acquire(blocking=False):
        return False
    try:
        if track := Track.objects.select_related("project").filter(pk=track_id).first():
            with background(track.project_id):
                _analyze(track)
    finally:
        _track_locks[track_id].release()
    return True


def pending_results(track_id: int) -> int | None:
    """How many results the next analysis would take in, or None if none is due."""
    stale = Track.objects.filter(pk=track_id, stale=True).exists()
    runs = (Run.objects.all() if stale else _waiting()).filter(track=track_id)
    total: int | None = runs.aggregate(total=Sum("result_count"))["total"]
    return (total or 0) if stale else total


def _waiting() -> QuerySet[Run]:
    return Run.objects.filter(analyzed=False, open_until=None)


def _analyze(track: Track) -> None:
    waiting = _waiting().filter(track=track)
    pending = [RunRef._make(row) for row in waiting.values_list(*RunRef._fields)]
    if not pending and not track.stale:
        return
    if follow_rewrites(track, [ref.id for ref in pending]):
        # That has changed what there is to analyse, so the caller starts again.
        return
    outcome = Outcome()
    points = _affected(track, pending)
    for history in read_history_windows(track, pending, points, whole=track.stale):
        _analyze_window(track, history, outcome)
    with locked(track.project_id) as project:
        unchanged = Track.objects.filter(pk=track.pk, version=track.version)
        if not unchanged.update(version=F("version") + 1, stale=False):
            return
        upsert_rows(Summary, outcome.summaries)
        if track.stale:
            track.runs.exclude(host_factor=None).update(host_factor=None)
        _store_host_factors(outcome.host_factors)
        changed = Change.objects.filter(series__track=track).values_list("series", flat=True)
        live = any(not ref.imported for ref in pending)
        also = set(changed) if track.stale else replaced_while_failing(track.pk)
        save_changes(project, outcome.edits, also, announce=live)
        Run.objects.filter(among("id", [ref.id for ref in pending])).update(analyzed=True)


def _affected(track: Track, pending: list[RunRef]) -> dict[int, int]:
    """The series to analyse, each with the number of points that its last analysis saw."""
    series = track.series.filter(merged_into=None)
    if not track.stale:
        packed = RunValues.objects.filter(among("run", [ref.id for ref in pending]))
        ids: set[int] = set()
        for (stored,) in fetch_rows(packed.values_list("series_ids").distinct()):
            ids.update(unpack_ids(stored).tolist())
        failed = Failure.objects.filter(among("run", [s.id for s in pending if s.failure_count]))
        cases = set(failed.values_list("case_key", "metric").distinct())
        ids.update(detections.failing_series(track.pk, cases).values())
        series = series.filter(among("id", ids))
    rows = fetch_rows(series.values_list("id", "summary__points"))
    return {pk: points or 0 for pk, points in rows}


def _analyze_window(track: Track, history: SuiteWindow, outcome: Outcome) -> None:
    pause()
    detected = detect_changes(history)
    outcome.host_factors |= detected.host_factors
    reasons = detections.read_failure_reasons(track.pk, history)
    stored_changes = StoredChanges(track, history)
    inherited = {ref.id for ref in history.refs[: history.inherited]}
    for series, adjusted, analysis in zip(
        history.series, detected.adjusted, detected.analyses, strict=True
    ):
        found = list(detections.shifts(series, history.refs, analysis))
        if errors := reasons.get((series.series_id, Failure.Kind.ERROR)):
            found += detections.failures(series, history.refs, errors)
        if broken := reasons.get((series.series_id, Failure.Kind.LIMIT)):
            found += detections.limits(series, history.refs, broken)
        # What began in an inherited run is raised on that run's own branch.
        found = [each for each in found if each.detection.run_id not in inherited]
        if found or series.series_id in stored_changes.known:
            outcome.edits += stored_changes.edits(adjusted, found)
        outcome.summaries.append(_summarize(series, adjusted, history.refs, analysis))


def _store_host_factors(factors: dict[int, float]) -> None:
    stored = Run.objects.filter(among("id", factors)).values_list("id", "host_factor")
    changed = [
        Run(pk=pk, host_factor=factors[pk])
        for pk, old in stored
        if old is None or abs(factors[pk] - old) > MIN_FACTOR_CHANGE * old
    ]
    Run.objects.bulk_update(changed, ["host_factor"], batch_size=100)


def _summarize(
    series: SeriesWindow, adjusted: SeriesWindow, refs: list[RunRef], analysis: Analysis
) -> SummaryRow:
    values = series.tail.values[series.inherited :]
    empty = len(values) == 0
    return SummaryRow(
        series_id=series.series_id,
        points=series.points - series.inherited,
        latest=None if empty else float(values[-1]),
        latest_at=None if empty else refs[series.columns[-1]].started_at,
        level=None if empty else analysis.level,
        noise=None if analysis.detectable is None else analysis.noise,
        detectable=analysis.detectable,
        modes=pack_floats(analysis.modes),
        note=analysis.note,
        recent=pack_recent(adjusted.tail.values[series.inherited :][-SPARKLINE_POINTS:]),
    )
