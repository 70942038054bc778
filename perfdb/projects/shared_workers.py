"""Workers that the installation's admin shares among projects.

Such a worker has one secret, and a token with that secret in each of its projects.
"""

from collections import defaultdict
from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project, Scope, Token
from perfdb.projects.tokens import create_token


def shared_workers() -> dict[str, list[Project]]:
    found = defaultdict(list)
    for token in _live_tokens().select_related("project").order_by("name", "project__slug"):
        found[token.name].append(token.project)
    return dict(found)


@transaction.atomic
def share_worker(name: str, projects: Collection[Project]) -> str | None:
    """Have it serve these projects and no others. Gives the secret if the worker is new."""
    if not (name := name.strip()) or len(name) > 200 or not name.isprintable():
        raise InvalidInput("give it a name of at most 200 characters", "name")
    own, secret = _live_tokens().filter(name=name), None
    first = own.first()
    if first is None:
        if not projects:
            raise InvalidInput("choose at least one project", "projects")
        first, secret = create_token(next(iter(projects)), Scope.WORKER, name)
        first.shared = True
        first.save()
    same = {"name": name, "scope": Scope.WORKER, "hint": first.hint, "shared": True}
    for project in projects:
        project.tokens.update_or_create(digest=first.digest, defaults=same | {"revoked_at": None})
    own.exclude(project__in=projects).update(revoked_at=timezone.now())
    return secret


def _live_tokens() -> QuerySet[Token]:
    return Token.objects.filter(shared=True, revoked_at=None)
