"""The roles that people get from a provider's groups, or from their address's domain.

A role that an admin gave by hand is never touched.
"""

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.validators import validate_domain_name

from perfdb.accounts.addresses import is_confirmed
from perfdb.accounts.membership import change_role, remove_member
from perfdb.accounts.models import MappedMember, RoleMapping
from perfdb.accounts.providers import connections, groups_of, normal_name, sign_in_providers
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.projects.access import Visitor
from perfdb.projects.locks import locked
from perfdb.projects.models import Member, Project, Role

Group = tuple[str, str]
"""A mapping's kind and name."""


def add_mapping(project: Project, kind: str, name: str, role: str) -> RoleMapping:
    """It applies from each person's next sign-in, as their stored groups may be out of date."""
    name = normal_name(kind, name.strip())
    if kind == RoleMapping.Kind.DOMAIN:
        name = name.removeprefix("@")
        try:
            validate_domain_name(name)
        except ValidationError:
            raise InvalidInput("give a domain, such as example.com", "name") from None
    elif kind not in sign_in_providers():
        raise InvalidInput("this provider is not set up for signing in", "kind")
    elif "://" in name and kind != RoleMapping.Kind.OIDC:
        raise InvalidInput("give its path, such as acme/perf, and not its address", "name")
    mapping, is_new = project.role_mappings.get_or_create(
        kind=kind, name=name, defaults={"role": role}
    )
    if not is_new:
        raise Conflict(f"this is mapped already, to {mapping.role}", "name")
    return mapping


def remove_mapping(mapping: RoleMapping, by: Visitor) -> None:
    """Those who had their role from it lose that at once."""
    with locked(mapping.project_id) as project:
        mapping.delete()
        for member in project.members.filter(mapped__isnull=False).select_related("user"):
            left = mapped_role(project, member.user)
            if left is None or Role.values.index(left) < Role.values.index(member.role):
                _set_role(project, member.user, left, by)


def apply_mappings(user: User) -> None:
    """Bring all of a person's mapped memberships up to date."""
    projects = {each.project_id for each in mappings_for(_groups(user))}
    projects.update(user.memberships.filter(mapped__isnull=False).values_list("project", flat=True))
    for project_id in sorted(projects):
        with locked(project_id) as project:
            _set_role(project, user, mapped_role(project, user), None)


def mapped_role(project: Project, user: User) -> str | None:
    """The highest that fits."""
    roles = [each.role for each in mappings_for(_groups(user)) if each.project_id == project.pk]
    return max(roles, key=Role.values.index, default=None)


def mappings_for(groups: set[Group]) -> list[RoleMapping]:
    alike = RoleMapping.objects.filter(kind__in={kind for kind, _ in groups})
    return [each for each in alike if (each.kind, each.name) in groups]


def domain_of(email: str) -> Group:
    return RoleMapping.Kind.DOMAIN.value, email.rpartition("@")[2].lower()


def _groups(user: User) -> set[Group]:
    groups = {each for connection in connections(user) for each in groups_of(*connection)}
    return groups | {domain_of(user.email)} if is_confirmed(user) else groups


def _set_role(project: Project, user: User, role: str | None, by: Visitor | None) -> None:
    member = project.members.filter(user=user).first()
    if member and not MappedMember.objects.filter(member=member).exists():
        return
    if role is None:
        if member:
            remove_member(member, by)
        return
    if member is None:
        member = Member.objects.create(project=project, user=user, role=role)
    elif member.role != role:
        change_role(member, role, by)
    MappedMember.objects.get_or_create(member=member)
