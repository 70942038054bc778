from django.db import models
from django.db.models import Q

from perfdb.projects.models import Project
from perfdb.results.models.runs import Run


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
    version = models.IntegerField(default=0)

    class Meta:
        # The sweep for candidates that wait to be judged.
        indexes = [models.Index(fields=["run"], name="verdict_stale", condition=Q(stale=True))]
