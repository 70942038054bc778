from django.db import models
from django.db.models import Q
from django.utils import timezone

from perfdb.alerts.models import Alert
from perfdb.projects.models import Project


class Connection(models.Model):
    """A project's repository on a forge, and how perfdb signs in there."""

    class Kind(models.TextChoices):
        GITHUB = "github", "GitHub"
        GITLAB = "gitlab", "GitLab"
        GITEA = "gitea", "Gitea"

    class Issues(models.TextChoices):
        ASKED = "asked", "Only when a maintainer asks"
        CONFIRMED = "confirmed", "For each alert that an experiment confirms"
        ALL = "all", "For each new alert"

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=8, choices=Kind)
    url = models.CharField(max_length=400, help_text="Such as https://github.com/team/repository.")
    api_url = models.CharField(
        max_length=400, blank=True, help_text="Only if the API is not in its usual place."
    )
    app_id = models.CharField(max_length=100, blank=True, help_text="Only for a GitHub App.")
    secret = models.TextField(max_length=10_000, help_text="It is never shown again.")
    account = models.CharField(max_length=255, help_text="The name under which perfdb writes.")
    private = models.BooleanField(help_text="Whether the repository was private when last seen.")

    required_suites = models.JSONField(
        default=list, blank=True, help_text="The status is pending until each has a result."
    )
    inconclusive_fails = models.BooleanField(
        default=False, help_text="Otherwise only a regression fails the status."
    )
    share_private = models.BooleanField(
        default=False,
        help_text="Post a private project's results to a repository that is not private, and show "
        "a private repository's commit titles and authors in a public project.",
    )
    open_issues = models.CharField(max_length=16, choices=Issues, default=Issues.ASKED)

    created_at = models.DateTimeField(default=timezone.now)
    described_up_to = models.BigIntegerField(
        default=0, help_text="The id of the last revision that the forge was asked about."
    )
    claimed_until = models.DateTimeField(default=timezone.now, help_text="By a sender.")
    paused_until = models.DateTimeField(default=timezone.now, help_text="As the forge was down.")
    failures = models.IntegerField(default=0, help_text="How often in a row the forge was down.")
    error = models.TextField(blank=True, help_text="Why the forge cannot be used at present.")

    @property
    def status_name(self) -> str:
        return f"perfdb/{self.project.slug}"


class ForgeTask(models.Model):
    """Something to bring up to date on the forge. It is queued again whenever that changes."""

    class Kind(models.TextChoices):
        VERDICT = "verdict", "Status and comment"
        CULPRIT = "culprit", "Comment on the culprit"
        ISSUE = "issue", "Issue"
        COMMITS = "commits", "Details of commits"

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="tasks", db_index=False)
    kind = models.CharField(max_length=8, choices=Kind)
    subject = models.CharField(max_length=200, blank=True, help_text="A commit, or an alert's id.")
    due_at = models.DateTimeField(null=True, help_text="Null once it is done or given up.")
    waiting_since = models.DateTimeField(null=True, help_text="Kept through failed tries.")
    version = models.IntegerField(default=0, help_text="Raised each time that it is queued.")
    attempts = models.IntegerField(default=0, help_text="How often in a row it was refused.")
    tried_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    outcome = models.TextField(blank=True, help_text="What it last did.")
    posted = models.CharField(max_length=64, blank=True, help_text="Saves posting the same twice.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["connection", "kind", "subject"], name="forge_task_once"
            )
        ]
        # The senders' search for work.
        indexes = [
            models.Index(
                fields=["due_at"], name="forge_task_due", condition=Q(due_at__isnull=False)
            )
        ]


class AlertIssue(models.Model):
    connection = models.ForeignKey(Connection, models.CASCADE, related_name="issues")
    alert = models.OneToOneField(Alert, models.CASCADE, related_name="+")
    number = models.IntegerField(null=True, help_text="Null until the forge has opened it.")
    url = models.URLField(max_length=500, blank=True)
    closed = models.BooleanField(default=False)
    resolved = models.BooleanField(default=False, help_text="The alert, as the issue last heard.")
