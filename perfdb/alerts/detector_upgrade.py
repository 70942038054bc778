"""After a detector upgrade, nobody is notified of changes in runs that were stored before it."""

from collections.abc import Sequence
from functools import cached_property

from django.db.models import Max, Q

from perfdb.alerts.history_windows import RunRef
from perfdb.alerts.models import Alert, Change, DetectorUpgrade
from perfdb.alerts.queries import HANDLED_BY_A_PERSON
from perfdb.alerts.series_points import Order
from perfdb.projects.models import Project
from perfdb.results.stale_verdicts import make_stale


def mark_upgrade(project: Project) -> None:
    """Count all present runs as old, and have the next sweep analyse every history again."""
    if last := project.runs.aggregate(last=Max("id"))["last"]:
        DetectorUpgrade.objects.create(project=project, last_run_id=last)
        make_stale(project.tracks.exclude(branch=""))


def last_old_run(project_id: int) -> int:
    """The highest id of a run from before the upgrade, or 0."""
    upgrades = DetectorUpgrade.objects.filter(project=project_id)
    return upgrades.values_list("last_run_id", flat=True).first() or 0


class OldRuns:
    """The runs of a window that were stored before the upgrade."""

    def __init__(self, project_id: int, refs: Sequence[RunRef], orders: dict[int, Order]) -> None:
        self.project_id, self.orders = project_id, orders
        highest = last_old_run(project_id)
        self.last_run_id = next((ref.id for ref in reversed(refs) if ref.id <= highest), 0)

    def holds(self, run_id: int) -> bool:
        """Whether a change that begins at this run lies in old runs.

        That goes by place, so a new run of an old commit is old too. The last old run is not:
        one run shows no change, so it takes new runs to find one there.
        """
        return self.last_run_id > 0 and self.orders[run_id] < self.orders[self.last_run_id]

    @cached_property
    def triaged_alerts(self) -> set[int]:
        """Those that a person has touched, that an experiment has judged, or that were accepted."""
        triaged = HANDLED_BY_A_PERSON | Q(proof__isnull=False)
        triaged |= Q(state=Alert.State.ACCEPTED) | ~Q(decision=Alert.State.OPEN)
        alerts = Alert.objects.filter(triaged, project=self.project_id)
        return set(alerts.values_list("id", flat=True))


def is_changed_by_new_runs(
    alert: Alert, outcome: str, changes: Sequence[Change], in_new_runs: Sequence[Change]
) -> bool:
    """Whether a change that was just found or withdrawn in new runs gives it this new outcome."""
    if outcome == alert.outcome:
        return False
    series = {change.series_id for change in changes if change.alert_id == alert.pk}
    # A withdrawn regression is good news, as is an improvement that is not withdrawn.
    good_news = [each.worse == each.withdrawn for each in in_new_runs if each.series_id in series]
    return (outcome == Alert.State.FIXED) in good_news
