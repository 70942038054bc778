"""The gate's rules, acceptances, experiment outcomes and verdicts."""

from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from perfdb.projects.models import Project
from perfdb.results.models.runs import Run


def environment_pattern() -> "models.CharField[str, str]":
    return models.CharField(
        max_length=200, blank=True, help_text="Such as h100 or gpu*. Left empty, every environment."
    )


class Rule(models.Model):
    """A floor or a mute for the series whose name matches a pattern."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="rules")
    pattern = models.CharField(max_length=500, help_text="A glob pattern, such as cast*.")
    environment = environment_pattern()
    relative_floor = models.FloatField(
        default=0, validators=[MinValueValidator(0)], help_text="A fraction: 0.05 is 5%."
    )
    absolute_floor = models.FloatField(
        default=0, validators=[MinValueValidator(0)], help_text="In the series' base unit."
    )
    mute = models.BooleanField(default=False)
    reason = models.CharField(max_length=500, blank=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)


class Acceptance(models.Model):
    """A maintainer accepted this regression or new failure of a candidate."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="acceptances")
    suite = models.CharField(max_length=200)
    environment = models.CharField(max_length=200)
    case_key = models.BigIntegerField()
    case = models.TextField(blank=True, help_text="Its name and params, as they are shown.")
    metric = models.TextField(blank=True)
    before = models.FloatField(null=True, help_text="Null for a failure, as is `after`.")
    after = models.FloatField(null=True)
    commit = models.CharField(max_length=200, blank=True)
    branch = models.CharField(max_length=200, blank=True)
    pull_request = models.CharField(max_length=200, blank=True)
    run_id = models.BigIntegerField(help_text="The candidate, which retention may since have cut.")
    reason = models.CharField(max_length=500)
    actor = models.CharField(max_length=255)
    created_at = models.DateTimeField(default=timezone.now)


class ExperimentOutcome(models.Model):
    """A candidate measured in turns with its base, by a CI job or by a worker."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="outcomes")
    side_by_side = models.JSONField(help_text="A `SideBySide`.")
    uploaded = models.BooleanField(help_text="It came with the run, and covers its whole suite.")


class CandidateVerdict(models.Model):
    """The gate's verdict on a commit's runs of one suite. `run` is the newest of them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    run = models.OneToOneField(Run, models.CASCADE, related_name="verdict")
    verdict = models.CharField(max_length=16, blank=True, help_text="Empty until it is judged.")
    reason = models.TextField(blank=True)
    judged_at = models.DateTimeField(null=True)
    base_commit = models.CharField(max_length=200, blank=True)
    base_position = models.BigIntegerField(
        null=True, help_text="Null unless the base is the merge base, as any run may be nearer."
    )
    stale = models.BooleanField(default=True)
    stale_since = models.DateTimeField(default=timezone.now, help_text="Only while it is stale.")
    version = models.IntegerField(default=0)

    class Meta:
        # The sweep for candidates that wait to be judged.
        indexes = [models.Index(fields=["run"], name="verdict_stale", condition=Q(stale=True))]
