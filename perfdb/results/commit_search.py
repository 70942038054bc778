"""Finds commits by the start of their id, for a filter, which may match several."""

from django.db.models import QuerySet

from perfdb.projects.models import Project
from perfdb.results.models import Revision


def revisions_starting(project: Project, text: str) -> QuerySet[Revision]:
    """A whole id gives that revision alone, so that change 12 does not bring 120 with it."""
    exact = project.revisions.filter(commit=text)
    if exact.exists():
        return exact
    return project.revisions.filter(commit__istartswith=text)
