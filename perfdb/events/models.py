from django.db import models
from django.db.models import Q
from django.utils import timezone

from perfdb.projects.models import Project


class Event(models.Model):
    """Something that happened. Only `dispatched` changes after it is appended."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="events")
    type = models.CharField(max_length=32, help_text='Such as "alert.opened".')
    data = models.JSONField(
        default=dict, help_text="An id's key is its model's name, so that imports renumber it."
    )
    created_at = models.DateTimeField(default=timezone.now)
    dispatched = models.BooleanField(default=False, help_text="Every channel has been offered it.")

    class Meta:
        # The outbox's search for new events.
        indexes = [models.Index(fields=["id"], name="event_new", condition=Q(dispatched=False))]
