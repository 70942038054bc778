"""Who answers for a series. An alert is assigned to the owner of its worst owned series."""

from collections.abc import Iterable, Sequence

from django.contrib.auth.models import User
from django.db.models import QuerySet

from perfdb.alerts.models import Alert, Owner, TrailEntry
from perfdb.alerts.queries import with_changes, worst_changes
from perfdb.alerts.state import transition
from perfdb.alerts.triage import assignable
from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.models import Series
from perfdb.results.patterns import SeriesName, matches


def owners_of(project: Project) -> list[Owner]:
    """In order of precedence: the most exact pattern first, and then the newest."""
    owners = project.owners.filter(user__in=assignable(project)).select_related("user")
    return sorted(owners, key=_exactness, reverse=True)


def owner_of(owners: Sequence[Owner], series: Series) -> User | None:
    name = SeriesName.of(series)
    return next((each.user for each in owners if matches(each, name)), None)


def save_owner(owner: Owner) -> Owner:
    with locked(owner.project_id) as project:
        if not assignable(project).filter(pk=owner.user_id).exists():
            raise InvalidInput("the project has no member of this name", "user")
        owner.save()
        assign_to_owners(project, _unassigned(project))
    return owner


def assign_to_owners(project: Project, alerts: Iterable[Alert]) -> None:
    """Hold the project's lock. A person's choice stands, even if it was to assign nobody."""
    given = {alert.pk: alert for alert in alerts if alert.assignee_id is None}
    if not (given and (owners := owners_of(project))):
        return
    for stored in with_changes(_unassigned(project).filter(among("id", given))):
        last = stored.trail.filter(kind=TrailEntry.Kind.ASSIGNEE).last()
        found = (owner_of(owners, change.series) for change in worst_changes(stored))
        if not (last and last.actor) and (user := next(filter(None, found), None)):
            alert = given[stored.pk]
            alert.assignee = user
            transition(alert, [(TrailEntry.Kind.ASSIGNEE, user.username)], quiet=True)


def release_alerts(project: Project, user: User) -> None:
    """For someone who leaves: their alerts go to the next owner, if any. Hold the lock."""
    project.owners.filter(user=user).delete()
    alerts = list(project.alerts.filter(assignee=user))
    for alert in alerts:
        alert.assignee = None
        transition(alert, [(TrailEntry.Kind.ASSIGNEE, "")], quiet=True)
    assign_to_owners(project, alerts)


def alerts_of(user: User, projects: QuerySet[Project]) -> QuerySet[Alert]:
    """The unresolved alerts that are assigned to the user, or hold a series that they own."""
    alerts = Alert.objects.filter(project__in=projects, state__in=Alert.UNRESOLVED, withdrawn=False)
    ids = list(alerts.filter(assignee=user).values_list("id", flat=True))
    for project in projects.filter(pk__in=Owner.objects.filter(user=user).values("project")):
        owners = owners_of(project)
        for alert in with_changes(alerts.filter(project=project).exclude(assignee=user)):
            if any(owner_of(owners, change.series) == user for change in alert.changes.all()):
                ids.append(alert.pk)
    return alerts.filter(among("id", ids))


def _unassigned(project: Project) -> QuerySet[Alert]:
    return project.alerts.filter(assignee=None, state__in=Alert.UNRESOLVED, withdrawn=False)


def _exactness(owner: Owner) -> tuple[int, bool, int]:
    return sum(letter not in "*?" for letter in owner.pattern), bool(owner.environment), owner.pk
