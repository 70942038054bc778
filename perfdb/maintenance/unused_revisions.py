"""Deletes the revisions that deleted candidates leave behind."""

from collections.abc import Callable
from graphlib import TopologicalSorter

from django.db.models import Exists, OuterRef

from perfdb.maintenance.short_locks import ShortLocks
from perfdb.projects.models import Project
from perfdb.results.bulk import among, batched
from perfdb.results.models import Ancestry, Revision, Run

AT_ONCE = 200
MIN_SHORT_ID = 4


def delete_unused_revisions(project: Project, locks: ShortLocks) -> None:
    """Those with no run that nothing names, and that are no ancestor of one that stays."""
    unused = _find_unused(project)
    children_first = reversed(list(TopologicalSorter(unused).static_order()))
    for commits in batched(filter(unused.__contains__, children_first), lambda _: 1, AT_ONCE):
        with locks.take():
            revisions = project.revisions.filter(among("commit", commits))
            links = Ancestry.objects.filter(project=project)
            children = links.filter(among("parent", commits)).exclude(among("child", commits))
            # An upload has come since they were chosen. The next deletion of a candidate goes on.
            if children.exists() or revisions.exclude(runs=None, tags=None).exists():
                return
            links.filter(among("child", commits)).delete()
            revisions.delete()


def _find_unused(project: Project) -> dict[str, list[str]]:
    """Each with its parents."""
    bare = Revision.objects.filter(~Exists(Run.objects.filter(revision=OuterRef("pk"))), tags=None)
    bare = bare.filter(project=project)
    unused = dict(bare.values_list("commit", "parents"))
    links = Ancestry.objects.filter(project=project, parent__in=bare.values("commit"))
    needed = [
        parent for parent, child in links.values_list("parent", "child") if child not in unused
    ]
    needed += filter(_named(project), unused)
    while needed:
        needed += unused.pop(needed.pop(), [])
    return unused


def _named(project: Project) -> Callable[[str], bool]:
    """Whether something that stays names a commit. People may have given the start of its id."""
    names = {
        *project.annotations.values_list("commit", flat=True),
        *project.acceptances.values_list("commit", flat=True).distinct(),
        *project.runs.filter(track__branch="").values_list("base", flat=True).distinct(),
    }
    for revisions in project.backfills.values_list("revisions", flat=True):
        names.update(revisions)
    starts = {name.lower() for name in names}
    lengths = {len(name) for name in starts if len(name) >= MIN_SHORT_ID}
    return lambda commit: commit in names or any(commit[:n] in starts for n in lengths)
