"""A package's version has no date, so an old one is placed by the runs of the others."""

from datetime import datetime, timedelta

from django.db.models import Max, Min
from packaging.version import InvalidVersion, Version

from perfdb.projects.models import Project
from perfdb.results.commit_order import EPOCH

GAP = timedelta(hours=1)


def version_of(commit: str) -> Version | None:
    """Without the build's label, as in `2.13.0+cpu`."""
    try:
        return Version(Version(commit.partition("@")[0]).public) if "." in commit else None
    except InvalidVersion:
        return None


def time_among_versions(project: Project, commit: str) -> datetime | None:
    """Shortly before the first run of a newer version. None if it is known, or is the newest."""
    own = version_of(commit)
    if own is None or project.revisions.filter(commit=commit).exists():
        return None
    runs = project.runs.filter(commit__contains=".").values_list("commit")
    newer, older = [], []
    for name, first, last in runs.annotate(Min("position"), Max("position")):
        if (version := version_of(name)) is not None:
            newer += [first] if version > own else []
            older += [last] if version <= own else []
    if not newer:
        return None
    gap = GAP // timedelta(microseconds=1)
    room = min([(min(newer) - each) // 2 for each in older if each < min(newer)] + [gap])
    return EPOCH + timedelta(microseconds=min(newer) - room)
