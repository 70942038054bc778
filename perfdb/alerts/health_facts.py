"""Reads each case's noise, time, alerts and failures, in a constant number of queries."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db.models import Count, Max, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Length

from perfdb.alerts.models import Alert, Change
from perfdb.measure.measurements import canonical_params
from perfdb.results.bulk import among
from perfdb.results.models import Failure, Result, Run, RunDetail, Series, Track
from perfdb.results.packing import case_key, unpack_ids, unpack_notes
from perfdb.results.run_windows import TrackWindow, read_track_windows

# A case's iterations are those of the newest of this many runs that has them.
RECENT_RUNS = 3
SAMPLE_BYTES = 8


@dataclass
class CaseFacts:
    track: Track
    key: int
    name: str
    params: dict[str, str]
    series: int | None = None
    """Its main metric: the wall time, else another time, else the first by name."""
    noise: float | None = None
    detectable: float | None = None
    seconds: float | None = None
    """Timed in one run."""
    runs: int = 0
    runs_without_value: int = 0
    failed_runs: set[int] = field(default_factory=set)
    regressions: set[int] = field(default_factory=set)
    false_alarms: set[int] = field(default_factory=set)


Cases = dict[tuple[int, int], CaseFacts]
"""By track id and case key."""


def read_cases(chosen: QuerySet[Track], window: timedelta | None) -> list[CaseFacts]:
    """Those that ran in the window, which ends at the newest run, and are not archived."""
    tracks = {track.pk: track for track in chosen}
    runs = Run.objects.filter(among("track", tracks), exclusion=None)
    if window and (newest := runs.aggregate(at=Max("started_at"))["at"]):
        runs = runs.filter(started_at__gt=newest - window)
    cases, archived = _measured(tracks, runs)
    _add_failures(cases, tracks, runs, archived)
    _add_alerts(cases, runs)
    return list(cases.values())


def _measured(tracks: dict[int, Track], runs: QuerySet[Run]) -> tuple[Cases, set[tuple[int, int]]]:
    """And the cases that have series, none of which is active."""
    counts: Counter[int] = Counter()
    for stored, count in runs.values_list("packed__series_ids").annotate(Count("id")):
        counts.update(dict.fromkeys(unpack_ids(stored).tolist(), count))
    newest = Result.objects.filter(series=OuterRef("pk")).order_by("-run_id")
    series = Series.objects.filter(among("track", tracks)).annotate(
        sample_bytes=Subquery(newest.values(size=Length("samples"))[:1])
    )
    fields = ("id", "track", "case_key", "name", "params", "metric", "unit", "sample_bytes")
    summary = (f"summary__{name}" for name in ("level", "latest", "noise", "detectable"))
    by_case: dict[tuple[int, int], list[Any]] = defaultdict(list)
    for row in series.values_list(*fields, *summary, "archived", "merged_into", named=True):
        by_case[row.track, row.case_key] += [] if row.archived or row.merged_into else [row]
    iterations, cases = _iterations(tracks), {}
    for key, rows in by_case.items():
        if not (rows := [row for row in rows if counts[row.id]]):
            continue
        main = min(rows, key=lambda r: (r.metric != "wall_time", r.unit != "s", r.metric, -r.id))
        level = abs(main.summary__level or 0)
        case = cases[key] = CaseFacts(tracks[key[0]], key[1], main.name, main.params, main.id)
        case.noise, case.detectable = (
            amount / level if level and amount is not None else None
            for amount in (main.summary__noise, main.summary__detectable)
        )
        # Each version of a benchmark has its own series.
        case.runs = sum(counts[row.id] for row in rows if row.metric == main.metric)
        value = level or main.summary__latest
        if value and main.unit in ("s", "1/s"):
            count = max(iterations.get(key, 0), (main.sample_bytes or 0) // SAMPLE_BYTES, 1)
            case.seconds = count * (value if main.unit == "s" else 1 / value)
    return cases, {key for key, rows in by_case.items() if not rows}


def _iterations(tracks: dict[int, Track]) -> dict[tuple[int, int], int]:
    windows = read_track_windows(TrackWindow(pk, RECENT_RUNS) for pk in tracks)
    details = RunDetail.objects.filter(among("run", [pk for ids in windows.values() for pk in ids]))
    notes = dict(details.values_list("run", "notes"))
    return {
        (window.track, case_key(entry.name, canonical_params(entry.params))): entry.iters
        for window, ids in windows.items()
        for pk in ids
        for entry in unpack_notes(notes.get(pk, b""))
        if entry.iters
    }


def _add_failures(
    cases: Cases, tracks: dict[int, Track], runs: QuerySet[Run], archived: set[tuple[int, int]]
) -> None:
    failures = Failure.objects.filter(run__in=runs.filter(failure_count__gt=0), kind="error")
    rows = failures.values_list("run__track", "case_key", "run", "name", "params", "metric")
    for track, key, run, name, params, metric in rows.order_by("metric").iterator():
        if (track, key) not in archived:
            case = cases.setdefault((track, key), CaseFacts(tracks[track], key, name, params))
            case.runs_without_value += not metric and run not in case.failed_runs
            case.failed_runs.add(run)


def _add_alerts(cases: Cases, runs: QuerySet[Run]) -> None:
    changes = Change.objects.filter(run__in=runs, alert__kind=Alert.Kind.REGRESSION, worse=True)
    standing = Q(is_regression=True, alert__withdrawn=False)
    # People were told of it, and then the data no longer showed it.
    taken_back = Q(withdrawn=True, ignored="", alert__withdrawn=True, alert__announced=True)
    changes = changes.filter(standing | taken_back, alert__merged_into=None)
    fields = ("series__track", "series__case_key", "alert", "alert__state", "alert__withdrawn")
    for track, key, alert, state, withdrawn in changes.values_list(*fields):
        if case := cases.get((track, key)):
            is_false = withdrawn or state == Alert.State.FALSE_ALARM
            (case.false_alarms if is_false else case.regressions).add(alert)
