from fnmatch import fnmatchcase

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone

SLUG = r"[a-z0-9][a-z0-9_-]*"


def usual_branches() -> list[str]:
    return ["main", "master"]


def days_kept(effect: str) -> "models.IntegerField[int | None, int | None]":
    return models.IntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(36_500)],
        help_text=f"{effect} Left empty, all is kept.",
    )


class Project(models.Model):
    class CandidateCode(models.TextChoices):
        TRACKED = "tracked", "Only commits on tracked branches"
        BRANCHES = "branches", "Any branch of the repository, but no fork"
        FORKS = "forks", "Any commit, a fork's too"

    slug = models.CharField(
        max_length=64,
        unique=True,
        validators=[RegexValidator(rf"\A{SLUG}\Z", "Use lower-case letters, digits, - and _.")],
    )
    name = models.CharField(max_length=200, blank=True)
    public = models.BooleanField(default=False)
    repository_url = models.URLField(
        max_length=500, blank=True, help_text="The repository's web page, for links to commits."
    )
    tracked_branches = models.JSONField(
        default=usual_branches, help_text="Names or glob patterns of the branches with a history."
    )
    default_branch = models.CharField(
        max_length=200,
        blank=True,
        help_text="Where runs with no branch go. Left empty, it becomes main or master, whichever "
        "posts first. Where neither is tracked, it becomes the first tracked branch seen.",
    )
    experiment_minutes = models.PositiveSmallIntegerField(
        default=120, help_text="Worker time that experiments may take in any 24 hours."
    )
    proof_wait_minutes = models.PositiveSmallIntegerField(
        default=60, help_text="The longest that an alert's email waits for its experiments."
    )
    candidate_experiments = models.CharField(
        max_length=8,
        choices=CandidateCode,
        default=CandidateCode.TRACKED,
        help_text="What workers may build and run, unasked, to prove a candidate's verdict. "
        "Whoever can push that code can run anything on the workers.",
    )
    key_rules_version = models.IntegerField(
        default=0, editable=False, help_text="Raised with each change. At 0, uploads read no rules."
    )
    keep_samples_days = days_kept("Older results keep their values, and lose their samples.")
    keep_logs_days = days_kept("Older logs and traces are deleted.")
    keep_candidates_days = days_kept("Older candidate runs are deleted.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name or self.slug

    @property
    def main_branch(self) -> str:
        return self.default_branch or next(filter(self.lists_branch, usual_branches()), "main")

    def tracks_branch(self, branch: str) -> bool:
        return branch == self.default_branch or self.lists_branch(branch)

    def lists_branch(self, branch: str) -> bool:
        return any(fnmatchcase(branch, pattern) for pattern in self.tracked_branches)


class BranchRename(models.Model):
    """The default branch had another name, under which late runs may still arrive."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    old_name = models.CharField(max_length=200)
    time = models.DateTimeField(null=True, help_text="Of the first commit under the new name.")


class Role(models.TextChoices):
    VIEWER = "viewer"
    MAINTAINER = "maintainer"
    ADMIN = "admin"


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="member_once")]


class Scope(models.TextChoices):
    READ = "read"
    UPLOAD = "upload"
    WORKER = "worker"
    ADMIN = "admin"


class Token(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=200, blank=True)
    scope = models.CharField(max_length=16, choices=Scope)
    digest = models.CharField(max_length=64)
    shared = models.BooleanField(default=False, help_text="Other projects have the same secret.")
    hint = models.CharField(max_length=16, help_text="The token's first characters.")
    created_at = models.DateTimeField(default=timezone.now)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="Who made it, or made the token that did. It ends with their access.",
    )
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest", "project"], name="token_once")]

    def __str__(self) -> str:
        return f"token {self.name or self.hint}"


class Installation(models.Model):
    """Its one row says that the first start has happened."""

    started_at = models.DateTimeField(default=timezone.now)
