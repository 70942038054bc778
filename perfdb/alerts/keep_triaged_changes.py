"""After a detector upgrade, a series with triaged alerts keeps the old detector's changes."""

from perfdb.alerts.detections import Detection, FoundChange
from perfdb.alerts.detector_upgrade import OldRuns
from perfdb.alerts.match_changes import StoredChange, match_changes
from perfdb.alerts.models import Change
from perfdb.alerts.series_points import SeriesPoints


def triaged_in_old_runs(old_runs: OldRuns, known: list[StoredChange]) -> list[StoredChange]:
    return [
        each
        for each in known
        if not each.withdrawn
        and old_runs.holds(each.detection.run_id)
        and each.alert_id in old_runs.triaged_alerts
    ]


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
        if not each.withdrawn
        and old_runs.holds(each.detection.run_id)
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
