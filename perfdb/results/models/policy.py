from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone

from perfdb.projects.models import Project


class Rule(models.Model):
    """A floor or a mute for the series whose name matches a pattern."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="rules")
    pattern = models.CharField(max_length=500, help_text="A glob pattern, such as cast*.")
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
    """A maintainer's leave for one of a candidate's regressions or new failures."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="acceptances")
    suite = models.CharField(max_length=200)
    environment = models.CharField(max_length=200)
    case_key = models.BigIntegerField()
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
