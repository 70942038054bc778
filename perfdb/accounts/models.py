from django.conf import settings
from django.db import models

from perfdb.projects.models import Member, Project, Role


class RoleMapping(models.Model):
    """Gives a role to whoever signs in with this group, or with a confirmed address here."""

    class Kind(models.TextChoices):
        DOMAIN = "domain", "Email domain"
        OIDC = "oidc", "Single sign-on group"
        GITHUB = "github", "GitHub organization or team"
        GITLAB = "gitlab", "GitLab group"

    project = models.ForeignKey(Project, models.CASCADE, related_name="role_mappings")
    kind = models.CharField(max_length=16, choices=Kind)
    name = models.CharField(max_length=255)
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "kind", "name"], name="mapped_once")
        ]


class MappedMember(models.Model):
    """This membership came from a mapping, and so changes and ends with the mappings."""

    member = models.OneToOneField(Member, models.CASCADE, related_name="mapped")


class HandedLink(models.Model):
    """A project's admin was shown a password link to this account. Until its address is
    confirmed, whoever uses the account need not be the address's owner."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
