"""How whole suites have moved lately, from a few runs' packed values."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from django.core.cache import cache
from django.db.models import Count, Exists, OuterRef, Q, Sum
from django.utils import timezone

from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.gate.find_base import revisions_named
from perfdb.results.matrix import PACKED, measured_ids, to_matrix
from perfdb.results.models import NEWEST_FIRST, Run, Series, Track
from perfdb.results.packing import hash_key
from perfdb.results.run_windows import TrackWindow, read_track_windows
from perfdb.results.series_traits import DIRECTIONS, traits_of
from perfdb.results.trend_figures import MAX_MOVES, SHOWN_RUNS, Figures, compute_figures
from perfdb.stats.model import Runs

# More are read than are shown, so that a change early in the trend has runs before it.
READ_RUNS = 64
# A revision to measure from is read with this many runs on either side.
SINCE_RUNS = 16
# A series that none of this many last runs measured has left the suite.
LATEST_RUNS = 5
CACHE_SECONDS = 600
LIVE_SERIES = Series.objects.filter(merged_into=None, archived=False)
ARCHIVED = Q(~Exists(LIVE_SERIES.filter(track=OuterRef("pk"))), series_count__gt=0)


class Mover(NamedTuple):
    series: Series
    before: float
    after: float
    recent: list[float]


class _Plan(NamedTuple):
    runs: list[int]
    """Oldest first."""
    since: int | None
    """The place among them that moves are measured from, or -1 if the track began later."""


@dataclass
class Trend(Figures):
    track: Track
    runs: list[Run]
    """The last few, oldest first."""
    series_count: int = 0
    """Of those that are neither archived nor merged, as in the list of benchmarks."""
    archived: bool = False
    """All its series are."""
    untracked: bool = False
    """Its branch is no longer tracked."""

    @property
    def retired(self) -> bool:
        return self.archived or self.untracked

    @property
    def latest(self) -> Run | None:
        return max(self.runs, key=lambda run: run.started_at, default=None)

    @property
    def verdict(self) -> str:
        if self.change is None:
            return "same"
        return "worse" if self.change > 1 else "better"

    @property
    def overdue(self) -> bool:
        """Silent for over a day, and for twice as long as between any of its recent runs."""
        times = sorted(run.started_at for run in self.runs)
        if len(times) < 5 or self.retired or not (latest := self.latest):
            return False
        longest = max(later - earlier for earlier, later in pairwise(times))
        due = times[-1] + max(2 * longest, timedelta(hours=26))
        # A history that had ended before it was imported is not expected to go on.
        return timezone.now() > due and not (latest.imported and latest.received_at > due)


def read_trends(project: Project, tracks: Sequence[Track], since: str = "") -> list[Trend]:
    """Moves are measured from the revision `since`, or else from the start of each trend."""
    anchor = _last_run_of(project, since) if since else None
    track_windows = [_track_windows(track, anchor) for track in tracks]
    ids = read_track_windows(part for own in track_windows for part in own)
    plans = [_plan(*(ids[part] for part in own)) for own in track_windows]
    shown = [plan.runs[-SHOWN_RUNS:] for plan in plans]
    runs = Run.objects.filter(among("id", {run for last in shown for run in last}))
    fields = ("commit", "started_at", "received_at", "imported", "failure_count", "result_count")
    by_id = {run.pk: run for run in runs.only(*fields)}
    live = LIVE_SERIES.filter(among("track", [track.pk for track in tracks])).values_list("track")
    counts = {pk: rest for pk, *rest in live.annotate(Count("id"), Sum("id"))}
    # A run's values change only in a merge, which raises its track's version. Archiving does not.
    keys = [
        f"trend:{hash_key(str(project.created_at), track.version, counts.get(track.pk), *plan)}"
        for track, plan in zip(tracks, plans, strict=True)
    ]
    figures: dict[str, Figures] = cache.get_many(keys)
    if missing := {key: plan for key, plan in zip(keys, plans, strict=True) if key not in figures}:
        computed = dict(zip(missing, _read_figures(list(missing.values())), strict=True))
        cache.set_many(computed, CACHE_SECONDS)
        figures |= computed
    return [
        Trend(
            track=track,
            runs=[by_id[pk] for pk in last if pk in by_id],
            series_count=counts.get(track.pk, [0])[0],
            archived=track.series_count > 0 and track.pk not in counts,
            untracked=not project.tracks_branch(track.branch),
            **vars(figures[key]),
        )
        for track, last, key in zip(tracks, shown, keys, strict=True)
    ]


def biggest_movers(trends: Sequence[Trend], count: int) -> list[Mover]:
    """Series whose level has changed, the largest ratio first."""
    moves = sorted((move for trend in trends for move in trend.moves), reverse=True)[:MAX_MOVES]
    listed = LIVE_SERIES.filter(among("id", [m.series_id for m in moves]))
    found = {series.pk: series for series in listed.select_related("track")}
    return [
        Mover(found[move.series_id], move.before, move.after, move.recent)
        for move in moves
        if move.series_id in found
    ][:count]


def _track_windows(track: Track, anchor: int | None) -> list[TrackWindow]:
    last = TrackWindow(track.pk, READ_RUNS)
    if anchor is None:
        return [last]
    return [last, *(TrackWindow(track.pk, SINCE_RUNS, anchor, after) for after in (False, True))]


def _plan(last: list[int], before: list[int] | None = None, after: Sequence[int] = ()) -> _Plan:
    if before is None:
        return _Plan(last, None)
    runs = [run for run in (*before, *after) if run not in last] + last
    return _Plan(runs, runs.index(before[-1]) if before else -1)


def _last_run_of(project: Project, commit: str) -> int:
    revisions = list(revisions_named(project, commit)[:2])
    if len(revisions) > 1:
        raise InvalidInput(f"{commit!r} is the start of several commit ids", "since")
    runs = Run.objects.filter(revision__in=revisions).exclude(track__branch="")
    if run := runs.order_by(*NEWEST_FIRST).first():
        return run.pk
    raise InvalidInput(f"no tracked branch has a run of {commit[:80]!r}", "since")


def _read_figures(plans: list[_Plan]) -> list[Figures]:
    stored = Run.objects.filter(among("id", {run for plan in plans for run in plan.runs}))
    rows = fetch_rows(stored.values_list("id", "hardware", *PACKED))
    hardware, packed = {row[0]: row[1] for row in rows}, {row[0]: row[2:] for row in rows}
    # Retention may have deleted a run since it was listed.
    columns = [[packed.get(run, (b"", b"")) for run in plan.runs] for plan in plans]
    suites = [measured_ids(runs[-LATEST_RUNS:]).tolist() for runs in columns]
    series = Series.objects.filter(among("id", [pk for ids in suites for pk in ids]))
    described, directions = {}, {}
    facts = series.values_list("id", "unit", "better", "case_key", "archived", "merged_into")
    for pk, unit, better, case, archived, merged in fetch_rows(facts):
        described[pk] = (unit, better, case)
        directions[pk] = np.nan if archived or merged else DIRECTIONS.get(better, np.nan)
    figures = []
    for plan, runs, suite in zip(plans, columns, suites, strict=True):
        if not (ids := [pk for pk in suite if pk in described]):
            figures.append(Figures([], None, [], adjusted=False))
            continue
        values = Runs(to_matrix(runs, ids), [hardware.get(run, "") for run in plan.runs])
        traits = traits_of([described[pk] for pk in ids])
        signs = np.array([directions[pk] for pk in ids], float)
        figures.append(compute_figures(ids, values, traits, signs, plan.since))
    return figures
