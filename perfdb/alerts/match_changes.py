"""Which change on record, if any, each finding is. After a detector upgrade, a series with triaged
alerts keeps the old detector's changes."""

from collections.abc import Sequence
from typing import NamedTuple

from perfdb.alerts import reverts
from perfdb.alerts.detections import Detection, FoundChange
from perfdb.alerts.detector_upgrade import OldRuns
from perfdb.alerts.models import Alert, Change
from perfdb.alerts.series_points import SeriesPoints
from perfdb.alerts.state import is_closed
from perfdb.stats.repeat_detections import match

# Two detectors can place one change this many points apart.
UPGRADE_SLACK = 10


class StoredChange(NamedTuple):
    """A change on record, with the state and decision of its alert."""

    id: int
    withdrawn: bool
    recovered: bool
    alert_id: int | None
    state: str | None
    decision: str | None
    rewritten: bool | None
    """Its branch no longer holds its first bad commit."""
    detection: Detection

    @property
    def closed(self) -> bool:
        return is_closed(self.state, self.decision)


def match_changes(
    points: SeriesPoints,
    old_runs: OldRuns,
    known: Sequence[StoredChange],
    found: Sequence[FoundChange],
) -> dict[int, int]:
    """Map positions in `found` to positions in `known`."""
    spans = [points.span(each.detection) for each in known], [each.span for each in found]
    ends = [reverted_at(points, each) for each in known]

    def may_be_same(new: int, old: int) -> bool:
        if known[old].rewritten:
            return _replaces(found[new], known[old])
        return not comes_after(points, found[new], known[old], ends[old])

    matches = match(*spans, may_be_same)

    def moved_by_upgrade(new: int, old: int) -> bool:
        return (
            new not in matches
            and old not in matches.values()
            and _in_old_runs(old_runs, known[old])
            and old_runs.holds(found[new].detection.run_id)
            and may_be_same(new, old)
        )

    return matches | match(*spans, moved_by_upgrade, UPGRADE_SLACK)


def _replaces(finding: FoundChange, known: StoredChange) -> bool:
    """An amended commit keeps its change. One that lies elsewhere, or follows a fix, is new."""
    same_start = finding.detection.own_last_good_id == known.detection.own_last_good_id
    return same_start and known.state != Alert.State.FIXED


def keep_closed_range(points: SeriesPoints, finding: FoundChange, known: StoredChange) -> Detection:
    """The finding's detection. The range of a closed step can narrow, but never moves or grows."""
    was, now = known.detection, finding.detection
    ends = (was.own_last_good_id, was.first_bad_id)
    if not known.closed or was.kind != Change.Kind.STEP or points.contains(was, finding):
        return now
    if not all(run_id and points.includes(run_id) for run_id in ends):
        return now
    return now._replace(
        kind=was.kind,
        run_id=was.run_id,
        own_last_good_id=was.own_last_good_id,
        first_bad_id=was.first_bad_id,
    )


def reverted_at(points: SeriesPoints, known: StoredChange) -> int | None:
    if known.detection.kind not in Change.SHIFTS:
        return None
    # However short the recovery, a fixed alert never moves on to a later commit.
    min_runs = 1 if known.state == Alert.State.FIXED else reverts.MIN_RUNS
    return reverts.find_revert(points, known.detection, min_runs)


def comes_after(
    points: SeriesPoints, finding: FoundChange, known: StoredChange, revert: int | None
) -> bool:
    """The finding goes the way of the known change, but began after that was reverted."""
    now = finding.detection
    same_way = now.rising == known.detection.rising
    return revert is not None and same_way and points.index(now.run_id) > revert


def _in_old_runs(old_runs: OldRuns, known: StoredChange) -> bool:
    return not known.withdrawn and old_runs.holds(known.detection.run_id)


def triaged_in_old_runs(old_runs: OldRuns, known: list[StoredChange]) -> list[StoredChange]:
    old = (each for each in known if _in_old_runs(old_runs, each))
    return [each for each in old if each.alert_id in old_runs.triaged_alerts]


def keep_old_changes(
    points: SeriesPoints, old_runs: OldRuns, known: list[StoredChange], found: list[FoundChange]
) -> list[FoundChange]:
    """The findings, with the series' changes in old runs as they are on record.

    All of them stay, as one that nobody triaged can be the recovery of one that somebody did.
    A change still goes when its run is excluded, and takes a range that lies within its own.
    """
    kept = [
        each
        for each in known
        if _in_old_runs(old_runs, each)
        and points.includes(each.detection.run_id)
        and points.index(each.detection.run_id) >= points.settled
    ]
    result = [FoundChange(each.detection, points.span(each.detection), False) for each in kept]
    matches = match_changes(points, old_runs, kept, found)
    lasting = [each for each in triaged_in_old_runs(old_runs, known) if not each.recovered]
    for position, finding in enumerate(found):
        now = finding.detection
        if position in matches:
            was = result[matches[position]]
            if finding.span != was.span and points.contains(was.detection, finding):
                result[matches[position]] = finding
        elif not (old_runs.holds(now.run_id) and _would_close(points, now, lasting)):
            result.append(finding)
    return result


def _would_close(
    points: SeriesPoints, detection: Detection, regressions: list[StoredChange]
) -> bool:
    return detection.kind in Change.SHIFTS and any(
        each.detection.rising != detection.rising
        and points.orders[each.detection.run_id] < points.orders[detection.run_id]
        for each in regressions
    )
