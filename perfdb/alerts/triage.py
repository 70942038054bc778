"""What people do with an alert. Each step leaves a line in its audit trail."""

from typing import TypedDict

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from perfdb.alerts.models import Alert, TrailEntry
from perfdb.alerts.state import transition
from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.projects.models import Project


class Triage(TypedDict, total=False):
    state: str
    assignee: str | None
    """A user name."""
    link: str
    comment: str


def assignable(project: Project) -> QuerySet[User]:
    members = Q(pk__in=project.members.values("user")) | Q(is_superuser=True)
    return User.objects.filter(members, is_active=True).order_by("username")


def triage(alert: Alert, actor: str, steps: Triage) -> Alert:
    with locked(alert.project_id) as project:
        alert.refresh_from_db()
        lines = []
        if "assignee" in steps and (user := _user(project, steps["assignee"])) != alert.assignee:
            alert.assignee = user
            lines.append((TrailEntry.Kind.ASSIGNEE, user.username if user else ""))
        if "link" in steps and steps["link"] != alert.link:
            alert.link = steps["link"]
            lines.append((TrailEntry.Kind.LINK, alert.link))
        if comment := steps.get("comment", "").strip():
            lines.append((TrailEntry.Kind.COMMENT, comment))
        if "state" in steps:
            transition(alert, lines, actor=actor, decision=steps["state"])
        else:
            transition(alert, lines, actor=actor)
    return alert


def _user(project: Project, name: str | None) -> User | None:
    user = assignable(project).filter(username=name).first() if name else None
    if name and user is None:
        raise InvalidInput("the project has no member of this name", "assignee")
    return user
