"""Checks and stores an annotation."""

from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results.gate.find_base import revisions_named
from perfdb.results.models import Annotation

# Every chart reads all of a project's.
MAX_ANNOTATIONS = 2_000


def save_annotation(note: Annotation) -> Annotation:
    """A tag or the start of a commit id is stored as the whole id."""
    if note.commit and note.time:
        raise InvalidInput("give a commit or a time, and not both", "time")
    if not note.commit and not note.time:
        raise InvalidInput("give a commit or a time", "commit")
    with locked(note.project_id) as project:
        if not note.pk and project.annotations.count() >= MAX_ANNOTATIONS:
            reason = f"a project holds at most {MAX_ANNOTATIONS:,} annotations; delete old ones"
            raise InvalidInput(reason, "text")
        note.commit = note.commit and _whole_id(project, note.commit)
        note.save()
    return note


def _whole_id(project: Project, given: str) -> str:
    """An unknown commit is kept as it was given, since a CI job may post it before its run."""
    found = list(revisions_named(project, given).values_list("commit", flat=True)[:2])
    if len(found) > 1:
        raise InvalidInput(f"{given!r} is the start of several commit ids", "commit")
    tagged = project.tags.filter(name=given).values_list("revision__commit", flat=True)
    return next(iter(found or tagged), given)
