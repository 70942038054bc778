"""Where people judged a series' runs as an earlier detector read them, that reading stands."""

from perfdb.alerts.findings import Detection, Finding
from perfdb.alerts.models import Change
from perfdb.alerts.pairing import Known, pair
from perfdb.alerts.points import Points
from perfdb.alerts.upgrade import OldRuns


def triaged_in_old_runs(old_runs: OldRuns, known: list[Known]) -> list[Known]:
    return [
        each
        for each in known
        if not each.withdrawn
        and old_runs.holds(each.detection.run_id)
        and each.alert_id in old_runs.triaged_alerts
    ]


def keep_old_changes(
    points: Points, old_runs: OldRuns, known: list[Known], found: list[Finding]
) -> list[Finding]:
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
    result = [Finding(each.detection, points.span(each.detection), False) for each in kept]
    matches = pair(points, old_runs, kept, found)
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


def _would_close(points: Points, detection: Detection, regressions: list[Known]) -> bool:
    return detection.kind in Change.SHIFTS and any(
        each.detection.rising != detection.rising
        and points.orders[each.detection.run_id] < points.orders[detection.run_id]
        for each in regressions
    )
