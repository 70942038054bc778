"""Changing and ending a membership, with everything that hung on it."""

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from perfdb.accounts.models import MappedMember
from perfdb.alerts.owners import release_alerts
from perfdb.measure.errors import Conflict
from perfdb.notify.subscriptions import end_subscriptions_of
from perfdb.projects.access import BY_ROLE, BY_SCOPE, NOTHING, Visitor, person_behind
from perfdb.projects.locks import locked
from perfdb.projects.models import Member, Role, Token

LAST_ADMIN = "you are the project's last admin; make someone else an admin first"


def change_role(member: Member, role: str, by: Visitor | None) -> int:
    """Returns how many tokens were revoked, as they could do more than the new role. The role no
    longer follows the project's mappings."""
    with locked(member.project_id):
        if role != Role.ADMIN:
            _refuse_last_admin(member, by)
        if not Member.objects.filter(pk=member.pk).update(role=role):
            raise Conflict("this person is no longer a member", "user")
        member.role = role
        MappedMember.objects.filter(member=member).delete()
        return _tokens_beyond(member, role).update(revoked_at=timezone.now())


def remove_member(member: Member, by: Visitor | None) -> int:
    """Returns how many tokens were revoked."""
    with locked(member.project_id) as project:
        _refuse_last_admin(member, by)
        revoked = _tokens_beyond(member, None).update(revoked_at=timezone.now())
        end_subscriptions_of(member)
        member.delete()
        if not member.user.is_superuser:
            release_alerts(project, member.user)
    return revoked


def _tokens_beyond(member: Member, role: str | None) -> QuerySet[Token]:
    """Whoever made a token knows its secret. A superuser loses nothing with a role."""
    granted = BY_ROLE[role] if role else NOTHING
    scopes = [scope for scope, needs in BY_SCOPE.items() if needs not in granted]
    own = Token.objects.filter(project=member.project_id, created_by=member.user_id)
    return own.filter(scope__in=scopes, revoked_at=None, created_by__is_superuser=False)


def _refuse_last_admin(member: Member, by: Visitor | None) -> None:
    """Anyone else who may do this can still administer the project afterwards."""
    person: User | None = person_behind(by) if by else None
    admins = Member.objects.filter(project=member.project_id, role=Role.ADMIN, user__is_active=True)
    is_last = [each.pk for each in admins[:2]] == [member.pk]
    if is_last and person == member.user and not member.user.is_superuser:
        raise Conflict(LAST_ADMIN)
