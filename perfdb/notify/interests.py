"""Which of an alert's series someone asked to hear about."""

from copy import copy
from typing import Protocol

from perfdb.alerts.models import Alert, Change
from perfdb.alerts.owners import owner_of, owners_of
from perfdb.alerts.queries import worst_changes
from perfdb.alerts.size_and_rank import change_ratio
from perfdb.notify.models import Delivery
from perfdb.notify.subscriptions import of_address
from perfdb.results.patterns import HasPattern, SeriesName, matches


class Filter(HasPattern, Protocol):
    @property
    def min_size(self) -> float: ...


def wants(chosen: Filter, change: Change) -> bool:
    is_large = change_ratio(change) - 1 >= chosen.min_size
    return is_large and matches(chosen, SeriesName.of(change.series))


def changes_for(delivery: Delivery, alert: Alert) -> list[Change]:
    """Worst first, of an alert that was read `with_changes`."""
    changes = worst_changes(alert)
    if delivery.reason not in ("", Delivery.Reason.OWNER):
        return changes
    subscriptions = list(
        of_address(alert.project_id, delivery.address).exclude(weekly=True, digest=False)
    )
    owners = owners_of(alert.project) if delivery.user else []
    return [
        change
        for change in changes
        if any(wants(each, change) for each in subscriptions)
        or (owners and owner_of(owners, change.series) == delivery.user)
    ]


def narrowed(alert: Alert, changes: list[Change]) -> Alert:
    """A copy, never to be saved, whose title, chart and command are those of these changes."""
    shown = copy(alert)
    if changes:
        shown.worst, shown.breadth = changes[0], len(changes)
    return shown
