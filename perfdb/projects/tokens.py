"""Project tokens. Only a hash is stored, so a token can be shown once and never again."""

import hashlib
import secrets

from django.contrib.auth.models import User
from django.utils import timezone

from perfdb.projects.models import Project, Token

PREFIX = "perfdb_"
# Built once, as every request of the API starts from it.
USABLE = (
    Token.objects.filter(revoked_at=None)
    .exclude(created_by__is_active=False)
    .select_related("project")
)


def create_token(
    project: Project, scope: str, name: str = "", by: User | None = None
) -> tuple[Token, str]:
    secret = PREFIX + secrets.token_hex(24)
    token = Token.objects.create(
        project=project,
        scope=scope,
        name=name,
        created_by=by,
        digest=_digest(secret),
        hint=secret[: len(PREFIX) + 4],
    )
    return token, secret


def find_token(secret: str) -> Token | None:
    return find_by_digest(_digest(secret))


def find_by_digest(digest: str) -> Token | None:
    return USABLE.filter(digest=digest).first()


def in_each_project(token: Token) -> list[Token]:
    """The token itself or, for a shared worker, those of all its projects."""
    if not token.shared:
        return [token]
    alike = Token.objects.filter(digest=token.digest, shared=True, revoked_at=None)
    return list(alike.select_related("project").order_by("project_id"))


def revoke_token(token: Token) -> None:
    Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now())


def _digest(secret: str) -> str:
    # 192 random bits cannot be guessed, so a fast hash is enough and needs no salt.
    return hashlib.sha256(secret.encode()).hexdigest()
