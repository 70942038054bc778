"""Queues tasks for the events that a forge should hear of."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.db.models import Exists, F, OuterRef, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from perfdb.alerts.models import Alert, Proof
from perfdb.client.forges.base import GIT_HASH
from perfdb.events.models import Event
from perfdb.forges.models import AlertIssue, Connection, ForgeTask
from perfdb.measure.errors import Conflict
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.queues.celery_app import POST_TO_FORGES
from perfdb.results.bulk import among
from perfdb.results.models import Revision

KEEP_VERDICT_TASKS = timedelta(days=30)

Kind = ForgeTask.Kind


def queue_for_events(project: Project, events: Sequence[Event]) -> None:
    """Hold the project's lock."""
    if not events or not (connection := Connection.objects.filter(project=project).first()):
        return
    runs = {event.data["run"] for event in events if event.type == "verdict.changed"}
    commits = project.runs.filter(among("id", runs)).values_list("commit", flat=True)
    queue(connection, Kind.VERDICT, (each for each in commits if GIT_HASH.fullmatch(each)))

    of_alerts = [event for event in events if event.type.startswith("alert.")]
    news = {event.data["alert"] for event in of_alerts if not event.data.get("quiet")}
    for alert in project.alerts.filter(among("id", news), created_at__gte=connection.created_at):
        if is_news(alert):
            _announce(connection, alert)
    issues = connection.issues.filter(among("alert", {e.data["alert"] for e in of_alerts}))
    queue(connection, Kind.ISSUE, issues.values_list("alert", flat=True))


def is_news(alert: Alert) -> bool:
    """An imported one is not, nor one that was accepted at the gate."""
    return bool(alert.announce_at) and alert.is_unresolved


def ask_for_issue(alert: Alert) -> AlertIssue:
    """It is opened in the background. Asking again changes nothing."""
    with locked(alert.project_id) as project:
        if not (connection := Connection.objects.filter(project=project).first()):
            raise Conflict("the project is not connected to a forge")
        if not alert.is_unresolved:
            raise Conflict("the alert is closed; reopen it first", "alert")
        issue, _ = connection.issues.get_or_create(alert=alert)
        queue(connection, Kind.ISSUE, [alert.pk])
    return issue


def queue(connection: Connection, kind: str, subjects: Iterable[object]) -> None:
    if not (names := set(map(str, subjects))):
        return
    tasks = (ForgeTask(connection=connection, kind=kind, subject=name) for name in sorted(names))
    ForgeTask.objects.bulk_create(tasks, ignore_conflicts=True)
    make_due(connection.tasks.filter(among("subject", names), kind=kind))


def make_due(tasks: QuerySet[ForgeTask]) -> None:
    now = timezone.now()
    since = Coalesce("waiting_since", Value(now))
    tasks.update(due_at=now, waiting_since=since, attempts=0, version=F("version") + 1)
    wake(POST_TO_FORGES)


def sweep() -> None:
    now = timezone.now()
    new = Revision.objects.filter(project=OuterRef("project"), id__gt=OuterRef("described_up_to"))
    # One that is due already, or has failed, keeps its own time.
    busy = ForgeTask.objects.filter(kind=Kind.COMMITS).exclude(due_at=None, error="")
    for connection in Connection.objects.filter(Exists(new)).exclude(tasks__in=busy):
        queue(connection, Kind.COMMITS, [""])
    old = ForgeTask.objects.filter(kind=Kind.VERDICT, tried_at__lt=now - KEEP_VERDICT_TASKS)
    old.filter(due_at=None).delete()
    if ForgeTask.objects.filter(due_at__lte=now).exists():
        wake(POST_TO_FORGES)


def _announce(connection: Connection, alert: Alert) -> None:
    confirmed = alert.proof == Proof.CONFIRMED
    if confirmed:
        queue(connection, Kind.CULPRIT, [alert.pk])
    wanted = connection.open_issues
    if wanted == Connection.Issues.ALL or (wanted == Connection.Issues.CONFIRMED and confirmed):
        connection.issues.get_or_create(alert=alert)
