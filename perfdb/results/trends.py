"""How whole suites have moved lately, from a few runs' packed values."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from django.core.cache import cache
from django.db.models import Q
from django.utils import timezone

from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.gate.bases import revisions_named
from perfdb.results.matrix import Packed, to_matrix
from perfdb.results.models import NEWEST_FIRST, Run, RunValues, Series, Track
from perfdb.results.packing import Floats, hash_key, unpack_ids
from perfdb.results.stretches import Stretch, read_stretches

RUNS = 30
# More are kept than are shown, as some will turn out to be within their noise.
CANDIDATES = 60
NOISE_WIDTHS = 3
KEPT_SECONDS = 600


class Move(NamedTuple):
    size: float
    series_id: int
    before: float
    after: float


class Mover(NamedTuple):
    series: Series
    before: float
    after: float


@dataclass
class Trend:
    track: Track
    runs: list[Run]
    """The last few, oldest first."""
    index: list[float]
    """The geometric mean of its series, as 1 at the start. Higher is worse."""
    moves: list[Move]

    @property
    def latest(self) -> Run | None:
        return max(self.runs, key=lambda run: run.started_at, default=None)

    @property
    def verdict(self) -> str:
        """`worse` or `better` where the index has moved by more than it does from run to run."""
        logs = np.log(self.index or [1.0])
        if len(logs) < 5 or abs(logs[-1]) <= max(
            NOISE_WIDTHS * np.median(abs(np.diff(logs))), 0.01
        ):
            return "same"
        return "worse" if logs[-1] > 0 else "better"

    @property
    def overdue(self) -> bool:
        """Silent for over a day, and for twice as long as between any of its recent runs."""
        times = sorted(run.started_at for run in self.runs)
        if len(times) < 5:
            return False
        longest = max(later - earlier for earlier, later in pairwise(times))
        return timezone.now() - times[-1] > max(2 * longest, timedelta(hours=26))


def read_trends(project: Project, tracks: Sequence[Track], since: str = "") -> list[Trend]:
    """Moves are measured from the revision `since`, or else from the start of each trend."""
    anchor = _last_run_of(project, since) if since else None
    recent = [Stretch(track.pk, RUNS) for track in tracks]
    starts = [Stretch(track.pk, 1, anchor) for track in tracks]
    ids = read_stretches([*recent, *(starts if anchor else [])])
    runs = Run.objects.filter(among("id", {run for stretch in recent for run in ids[stretch]}))
    by_id = {
        run.pk: run for run in runs.only("commit", "started_at", "failure_count", "result_count")
    }
    plans = [
        (ids[last], ids[start] if anchor else ids[last][:1])
        for last, start in zip(recent, starts, strict=True)
    ]
    # A run's values change only in a merge, which raises its track's version.
    key = hash_key(str(project.created_at), plans, [track.version for track in tracks])
    figures = cache.get_or_set(f"trends:{key}", lambda: _figures(tracks, plans), KEPT_SECONDS)
    return [
        Trend(track, [by_id[run] for run in last if run in by_id], *each)
        for track, (last, _), each in zip(tracks, plans, figures or [], strict=True)
    ]


def biggest_movers(trends: Sequence[Trend], count: int) -> list[Mover]:
    """Series that moved by more than their noise, the largest change first."""
    moves = sorted((move for trend in trends for move in trend.moves), reverse=True)[:CANDIDATES]
    listed = Series.objects.filter(among("id", [m.series_id for m in moves]), archived=False)
    found = {series.pk: series for series in listed.select_related("track", "summary")}
    movers = [
        Mover(found[move.series_id], move.before, move.after)
        for move in moves
        if move.series_id in found
    ]
    return [m for m in movers if abs(m.after - m.before) > NOISE_WIDTHS * _noise(m.series)][:count]


def _noise(series: Series) -> float:
    return (series.summary.noise or 0) if hasattr(series, "summary") else 0


def _last_run_of(project: Project, commit: str) -> int:
    revisions = list(revisions_named(project, commit)[:2])
    if len(revisions) > 1:
        raise InvalidInput(f"{commit!r} is the start of several commit ids", "since")
    runs = Run.objects.filter(revision__in=revisions).exclude(track__branch="")
    if run := runs.order_by(*NEWEST_FIRST).first():
        return run.pk
    raise InvalidInput(f"no tracked branch has a run of {commit[:80]!r}", "since")


def _figures(
    tracks: Sequence[Track], plans: list[tuple[list[int], list[int]]]
) -> list[tuple[list[float], list[Move]]]:
    stored = RunValues.objects.filter(among("run", {r for a, b in plans for r in (*a, *b)}))
    packed: dict[int, Packed] = {
        run: (ids, numbers)
        for run, ids, numbers in stored.values_list("run", "series_ids", "numbers")
    }
    unusual = Series.objects.filter(~Q(better="lower") | Q(archived=True), track__in=tracks)
    signs = {
        pk: -1.0 if better == "higher" and not archived else np.nan
        for pk, better, archived in unusual.values_list("id", "better", "archived")
    }
    figures: list[tuple[list[float], list[Move]]] = []
    for last, start in plans:
        runs = [packed[run] for run in last if run in packed]
        ids = np.unique(np.concatenate([unpack_ids(b""), *(unpack_ids(r[0]) for r in runs[-5:])]))
        if not len(ids):
            figures.append(([], []))
            continue
        matrix = to_matrix(runs, ids)
        before = to_matrix([packed[run] for run in start if run in packed], ids)
        sign = np.array([signs.get(pk, 1.0) for pk in ids.tolist()])
        figures.append((_index(matrix, sign), _moves(ids.tolist(), before, _carried(matrix))))
    return figures


def _carried(matrix: Floats) -> Floats:
    """Each gap filled with the last value before it."""
    seen = np.where(np.isnan(matrix), 0, np.arange(matrix.shape[1]))
    return np.take_along_axis(matrix, np.maximum.accumulate(seen, axis=1), axis=1)


def _index(matrix: Floats, sign: Floats) -> list[float]:
    """Chained from run to run, so that a series that comes or goes does not move it."""
    logs = _carried(np.log(np.where(matrix > 0, matrix, np.nan)) * sign[:, None])
    if np.isnan(logs).all():
        return []
    steps = np.diff(logs, axis=1)
    means = np.nansum(steps, axis=0) / np.maximum(np.isfinite(steps).sum(axis=0), 1)
    return [1.0, *np.exp(np.cumsum(means).clip(-700, 700)).tolist()]


def _moves(ids: list[int], before: Floats, after: Floats) -> list[Move]:
    if not before.size:
        return []
    old, new = before[:, 0], after[:, -1]
    with np.errstate(all="ignore"):
        sizes = np.abs((new - old) / old)
    # A move from zero has no ratio, and ranks with a doubling.
    sizes = np.where(np.isfinite(sizes), sizes, 1.0)
    sizes[np.isnan(old) | np.isnan(new) | (old == new)] = 0
    top = np.argsort(-sizes)[:CANDIDATES]
    return [Move(float(sizes[i]), ids[i], float(old[i]), float(new[i])) for i in top if sizes[i]]
