"""The notes and tags that fall within alerts' ranges."""

from collections.abc import Sequence

from perfdb.alerts.models import Alert, Change
from perfdb.projects.models import Project
from perfdb.results.annotations import ChartRun, Marker, ProjectNotes, read_chart_runs
from perfdb.results.bulk import among


def coinciding(project: Project, alerts: Sequence[Alert]) -> dict[int, list[Marker]]:
    """By alert id, in a fixed number of queries. A note must concern one of the alert's series."""
    found: dict[int, dict[tuple[str, str], Marker]] = {alert.pk: {} for alert in alerts}
    if notes := ProjectNotes(project):
        changes = Change.objects.filter(among("alert", found), is_regression=True)
        steps = list(changes.values_list("alert", "last_good", "first_bad").distinct())
        ranges = {alert.pk: (alert.last_good_id, alert.first_bad_id) for alert in alerts}
        ends = [*ranges.values(), *(step[1:] for step in steps)]
        runs = read_chart_runs({run for pair in ends for run in pair if run})
        for pk, good, bad in steps:
            shared_good, shared_bad = (runs.get(run or 0) for run in ranges[pk])
            before = _at_commit_of(runs[good], shared_good) if good else None
            for marker in notes.between(before, _at_commit_of(runs[bad], shared_bad)):
                found[pk][marker.kind, marker.text] = marker
    return {pk: [markers[key] for key in sorted(markers)] for pk, markers in found.items()}


def _at_commit_of(own: ChartRun, shared: ChartRun | None) -> ChartRun:
    """An alert's commits are those that all its series share, which may be fewer than one's own.
    When a series was measured stays its own."""
    return own._replace(commit=shared.commit, position=shared.position) if shared else own
