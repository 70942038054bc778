"""Matches what is found now with the changes on record, so that none is announced twice."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from django.db.models import Q

from perfdb.alerts import reverts
from perfdb.alerts.detections import Detection, FoundChange
from perfdb.alerts.detector_upgrade import OldRuns
from perfdb.alerts.history_windows import SeriesWindow, SuiteWindow
from perfdb.alerts.match_changes import (
    StoredChange,
    comes_after,
    keep_closed_range,
    keep_old_changes,
    match_changes,
    reverted_at,
    triaged_in_old_runs,
)
from perfdb.alerts.models import Alert, Change
from perfdb.alerts.series_points import Order, SeriesPoints
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.models import HISTORY_ORDER, Run, Series, Track

# A change in imported runs is announced only while it is this close to the end of the history.
RECENT_POINTS = 20


class Edit(NamedTuple):
    """A new change has no id, and one that is withdrawn has no detection."""

    series_id: int
    change_id: int | None
    detection: Detection | None
    announce: bool = False
    reverted: bool = False
    """It is withdrawn, and the series went back to its earlier level."""
    in_old_runs: bool = False
    """Its cause lies in runs from before the detector was upgraded."""


class StoredChanges:
    """The changes on record that bear on the part of the history that a window covers."""

    def __init__(self, track: Track, history: SuiteWindow) -> None:
        self.refs = history.refs
        self.measured = {series.series_id: series for series in history.series}
        changes = Change.objects.filter(among("series", [s.series_id for s in history.series]))
        if self.refs and not track.stale:
            recent = Q(first_bad__position__gte=self.refs[0].position)
            # A regression from long ago can be reverted now.
            active = changes.filter(recent | Q(is_regression=True, recovered=False))
            series = active.values("series")
            changes = Change.objects.filter(recent | Q(withdrawn=False), series__in=series)
        self.known: dict[int, list[StoredChange]] = defaultdict(list)
        runs = set()
        alert = ("alert", "alert__state", "alert__decision")
        own = ("id", "withdrawn", "recovered", *alert, "first_bad__exclusion__rewritten")
        rows = changes.order_by("id").values_list("series", *own, *Detection._fields)
        for series_id, *rest in fetch_rows(rows):
            detection = Detection._make(rest[len(own) :])
            self.known[series_id].append(StoredChange._make([*rest[: len(own)], detection]))
            runs |= {detection.run_id, detection.first_bad_id, detection.own_last_good_id or 0}
        self.orders: dict[int, Order] = {ref.id: ref[:3] for ref in self.refs}
        others = Run.objects.filter(among("id", runs - self.orders.keys() - {0}))
        self.orders |= {order[2]: order for order in others.values_list(*HISTORY_ORDER)}
        self.old_runs = OldRuns(track.project_id, self.refs, self.orders)

    def edits(self, series: SeriesWindow, found: list[FoundChange]) -> Iterator[Edit]:
        """`series` has its values as adjusted for the host."""
        least_noisy = reverts.least_noisy(self.measured[series.series_id], series)
        points = SeriesPoints(least_noisy, self.refs, self.orders)
        known = self.known.get(series.series_id, [])
        for family in (Change.SHIFTS, (Change.Kind.LIMIT,), (Change.Kind.FAILURE,)):
            old = [each for each in known if each.detection.kind in family]
            new = [each for each in found if each.detection.kind in family]
            if not old and not new:
                continue
            first = points.settled
            if triaged_in_old_runs(self.old_runs, old):
                new = keep_old_changes(points, self.old_runs, old, new)
                first = max(first, points.index(self.old_runs.last_run_id))
            if family == Change.SHIFTS:
                new = _with_reverts(points, old, new, first)
            yield from self._reconcile(points, old, new)

    def _reconcile(
        self, points: SeriesPoints, old: list[StoredChange], new: list[FoundChange]
    ) -> Iterator[Edit]:
        series_id = points.series.series_id
        old = [k for k in old if k.withdrawn or points.index(k.detection.run_id) >= points.settled]
        ends = [reverted_at(points, each) for each in old]
        for was, end in zip(old, ends, strict=True):
            new = [
                reverts.begin_after(points, each, end, was.detection)
                if end is not None and comes_after(points, each, was, end)
                else each
                for each in new
            ]
        matches = match_changes(points, self.old_runs, old, new)
        for position, finding in enumerate(new):
            known = old[matches[position]] if position in matches else None
            detection = keep_closed_range(points, finding, known) if known else finding.detection
            if known is None or known.withdrawn or known.detection != detection:
                is_old = self.old_runs.holds(detection.run_id)
                recent = points.end - finding.span.latest <= RECENT_POINTS
                to_announce = recent or not finding.imported
                pk = known.id if known else None
                yield Edit(series_id, pk, detection, to_announce and not is_old, in_old_runs=is_old)
        unmatched = [each for position, each in enumerate(new) if position not in matches]
        for position, (was, end) in enumerate(zip(old, ends, strict=True)):
            if position in matches.values() or was.withdrawn:
                continue
            if end is None or not _was_transient(points, was, end, unmatched):
                is_old = self.old_runs.holds(was.detection.run_id)
                yield Edit(series_id, was.id, None, in_old_runs=is_old)
            else:
                is_old = self.old_runs.holds(points.ref(end).id)
                yield Edit(series_id, was.id, None, reverted=not is_old, in_old_runs=is_old)


def _with_reverts(
    points: SeriesPoints, known: list[StoredChange], found: list[FoundChange], first: int
) -> list[FoundChange]:
    settled = [
        each.detection
        for each in known
        if not each.withdrawn
        and each.detection.reason not in (reverts.REVERTED, reverts.RETURNED)
        and points.index(each.detection.run_id) < points.settled
    ]
    last = max(settled, key=lambda each: points.orders[each.run_id], default=None)
    earlier = [FoundChange(last, points.span(last), False)] if last else []
    shifts = earlier + found
    alerted = [
        each
        for each in known
        if (each.closed or (each.alert_id and not each.withdrawn))
        and points.includes(each.detection.run_id)
        and (each.detection == last or points.index(each.detection.run_id) >= points.settled)
    ]
    for each in sorted(alerted, key=lambda each: points.orders[each.detection.run_id]):
        if (revert := _known_revert(points, each, known)) is not None:
            shifts = reverts.split_at_known_revert(points, shifts, each.detection, revert, first)
            shifts = reverts.split_partial_recovery(points, shifts, each.detection, revert, first)
    is_worse = partial(_is_worse, points.series.series_id)
    split = reverts.split_at_reverts(points, shifts, first, is_worse)
    return [each for each in split if each not in earlier]


def _known_revert(
    points: SeriesPoints, regression: StoredChange, known: list[StoredChange]
) -> int | None:
    """Where it ended: at its recovery on record, or else as the values show. The revert of a
    closed one is believed in any noise."""
    step, index = regression.detection, points.index(regression.detection.run_id)
    recoveries = [
        points.index(each.detection.run_id)
        for each in known
        if regression.recovered and not each.withdrawn and each.detection.rising != step.rising
    ]
    since = min((each for each in recoveries if each > index), default=index)
    revert = reverts.find_revert(points, step, since=since)
    if revert is not None:
        return revert if regression.closed or reverts.is_clear(points, step, revert) else None
    # If a person marked it as fixed, one good run is enough.
    marked_fixed = regression.decision == Alert.State.FIXED
    return reverts.find_revert(points, step, min_runs=1, since=since) if marked_fixed else None


def _is_worse(series_id: int, rising: bool) -> bool:
    return Series.objects.filter(pk=series_id, better="lower" if rising else "higher").exists()


def _was_transient(
    points: SeriesPoints, known: StoredChange, revert: int, unmatched: list[FoundChange]
) -> bool:
    """Not if the revert is only noise after a change that is now placed elsewhere."""
    index = points.index(known.detection.run_id)
    return revert - index <= reverts.QUIET_RUNS and not any(
        each.span.rising == known.detection.rising
        and index - reverts.QUIET_RUNS <= points.index(each.detection.run_id) <= revert
        for each in unmatched
    )
