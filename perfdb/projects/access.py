"""Who may do what in a project. The API and the pages both ask here."""

from dataclasses import dataclass
from enum import Flag, auto

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Q, QuerySet

from perfdb.projects.models import Member, Project, Role, Scope, Token
from perfdb.projects.tokens import in_each_project

Visitor = User | AnonymousUser | Token


class Can(Flag):
    VIEW = auto()
    """See series, charts, alerts and the fleet."""
    VIEW_RUNS = auto()
    """See runs and their comparisons."""
    SEE_PRIVATE = auto()
    """See logs, host names and email addresses, in whatever else may be seen."""
    UPLOAD = auto()
    WORK = auto()
    MAINTAIN = auto()
    """Triage, accept regressions, set rules, clean history, start and cancel jobs."""
    ADMINISTER = auto()
    """Change members, tokens, settings and schedules. Schedules run code on workers."""


NOTHING = Can(0)
EVERYTHING = ~NOTHING
PUBLIC = Can.VIEW | Can.VIEW_RUNS
READER = PUBLIC | Can.SEE_PRIVATE
VIEW_PRIVATE = Can.VIEW | Can.SEE_PRIVATE

BY_SCOPE: dict[str, Can] = {
    Scope.READ: READER,
    Scope.UPLOAD: Can.UPLOAD | Can.VIEW_RUNS | Can.SEE_PRIVATE,
    Scope.WORKER: Can.WORK,
    Scope.ADMIN: EVERYTHING,
}
BY_ROLE: dict[str, Can] = {
    Role.VIEWER: READER,
    Role.MAINTAINER: READER | Can.UPLOAD | Can.MAINTAIN,
    Role.ADMIN: EVERYTHING,
}


@dataclass(frozen=True)
class Access:
    project: Project
    visitor: Visitor
    granted: Can
    """What the visitor's role or scope gives, apart from the project being public."""
    public_only: bool
    """This request is allowed only because the project is public, so its answer is filtered."""

    def can(self, need: Can) -> bool:
        # A worker token must not gain logs from the project being public, nor an upload token
        # the fleet's host names: private facts come only with what the grant itself covers.
        public = PUBLIC if self.project.public else NOTHING
        return need in self.granted or need in public

    @property
    def actor(self) -> str:
        """The name that the audit trail gives this visitor."""
        return str(self.visitor)


def find_access(visitor: Visitor, slug: str, need: Can = Can.VIEW) -> Access | None:
    """None when the project does not exist or is hidden from the visitor: the two look alike."""
    tokens = in_each_project(visitor) if isinstance(visitor, Token) else []
    token = next((each for each in tokens if each.project.slug == slug), None)
    project = token.project if token else Project.objects.filter(slug=slug).first()
    if project is None:
        return None
    granted = BY_SCOPE[token.scope] if token else NOTHING
    if isinstance(visitor, User) and visitor.is_superuser:
        granted = EVERYTHING
    elif isinstance(visitor, User):
        member = Member.objects.filter(project=project, user=visitor).first()
        granted = BY_ROLE[member.role] if member else NOTHING
    access = Access(project, visitor, granted, public_only=need not in granted)
    return access if granted or project.public else None


def requirement(visitor: Visitor, need: Can) -> str:
    """Such as `the role maintainer or admin`, for the message of a refusal."""
    word, grants = ("scope", BY_SCOPE) if isinstance(visitor, Token) else ("role", BY_ROLE)
    return f"the {word} " + " or ".join(name for name, given in grants.items() if need in given)


def visible_projects(visitor: Visitor) -> QuerySet[Project]:
    visible = Q(public=True)
    if isinstance(visitor, Token):
        visible |= Q(pk=visitor.project_id)
    elif isinstance(visitor, User) and visitor.is_superuser:
        visible = Q()
    elif isinstance(visitor, User):
        visible |= Q(pk__in=visitor.memberships.values("project"))
    return Project.objects.filter(visible)
