import msgspec
from django.db import models
from django.db.models import Q
from django.utils import timezone

from perfdb.dashboards.panels import MAX_TITLE_CHARS, Panel, View
from perfdb.projects.models import Project


class Dashboard(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="dashboards")
    title = models.CharField(max_length=MAX_TITLE_CHARS)
    panels = models.JSONField(default=list, help_text="Searches, which hold no id of a series.")
    last_panel = models.IntegerField(default=0, help_text="The highest id that a panel has had.")
    environment = models.CharField(max_length=200, blank=True, help_text="Empty for all of them.")
    days = models.IntegerField(null=True, help_text="The time range. Null for the whole history.")
    front_page = models.BooleanField(default=False, help_text="The project opens with it.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project"], condition=Q(front_page=True), name="one_front_page"
            )
        ]

    @property
    def panel_list(self) -> list[Panel]:
        return msgspec.convert(self.panels, list[Panel])

    @property
    def view(self) -> View:
        return View(self.environment, self.days)
