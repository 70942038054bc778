"""Where a panel's baseline is in the history."""

from django.db.models import Max

from perfdb.dashboards.panels import as_date, end_of
from perfdb.projects.models import Project
from perfdb.results.gate.find_base import revisions_named
from perfdb.results.models import Run


def baseline_position(project: Project, text: str) -> int | None:
    """The last `Run.position` of a date, a tag or a commit. None if it names none of them."""
    if day := as_date(text):
        return end_of(day)
    ids = list(project.tags.filter(name=text).values_list("revision", flat=True))
    ids = ids or list(revisions_named(project, text).values_list("pk", flat=True)[:2])
    if len(ids) != 1:
        return None
    position: int | None = Run.objects.filter(revision=ids[0]).aggregate(at=Max("position"))["at"]
    return position
