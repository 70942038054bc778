"""Notes that people put on charts."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from perfdb.projects.models import Project


class Annotation(models.Model):
    """A note at a commit or at a time. The commit need not have been measured yet."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="annotations")
    text = models.CharField(max_length=500)
    commit = models.CharField(max_length=200, blank=True)
    time = models.DateTimeField(null=True, blank=True)
    environment = models.CharField(
        max_length=200, blank=True, help_text="Left empty, every environment."
    )
    suite = models.CharField(max_length=200, blank=True, help_text="Left empty, every suite.")
    actor = models.CharField(max_length=255)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(commit="", time__isnull=False) | Q(commit__gt="", time__isnull=True),
                name="annotation_commit_or_time",
            )
        ]
