from django.db import models

from perfdb.projects.models import Project


class LastTick(models.Model):
    """Its one row shows that beat, the broker and the analysis worker all work."""

    at = models.DateTimeField()


class RetentionProgress(models.Model):
    """The ids of the last runs that retention has thinned, so that no sweep reads a run twice."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    samples = models.BigIntegerField(default=0)
    logs = models.BigIntegerField(default=0)
