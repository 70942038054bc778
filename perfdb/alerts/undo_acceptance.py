"""Takes acceptances back, at the gate and from the alerts that they carried over to."""

from django.db.models import Q, QuerySet

from perfdb.alerts.models import Change
from perfdb.alerts.proof.workflow import follow
from perfdb.alerts.state import transition
from perfdb.projects.locks import locked
from perfdb.results.models import Acceptance
from perfdb.results.stale_verdicts import mark_stale


def undo_acceptances(project_id: int, acceptances: QuerySet[Acceptance], actor: str) -> None:
    with locked(project_id) as project:
        suites = set(acceptances.values_list("suite", flat=True))
        carried = Change.objects.filter(acceptance__in=acceptances).values("alert")
        alerts = list(project.alerts.filter(pk__in=carried, withdrawn=False))
        acceptances.delete()
        mark_stale(Q(project=project_id, run__track__suite__in=suites))
        for alert in alerts:
            regressions = list(alert.changes.filter(is_regression=True))
            transition(alert, regressions=regressions, actor=actor)
        follow(project, alerts)
