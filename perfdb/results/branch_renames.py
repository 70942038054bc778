"""Follows a default branch that is renamed from `master` to `main`, or back. Hold the lock.

The first run under the other name looks the same whether the branch was renamed or a second one
was forked from its tip. It is taken for a rename, which is undone if the old branch goes on.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from perfdb.measure.document import RunDocument
from perfdb.projects.models import BranchRename, Project, usual_branches
from perfdb.results.commit_order import clamp, microseconds
from perfdb.results.models import NEWEST_FIRST, Run
from perfdb.results.move_runs import move_runs
from perfdb.results.tracks import branch_of, is_history, rename_tracks

# A fork further back than this many runs is told by its commit time, or by what follows it.
MAX_RUNS = 2000


class MeasuredCommit(NamedTuple):
    """A commit that has a run, and the branch that the run named."""

    commit: str
    parents: list[str]
    time: datetime | None
    branch: str


def follow_rename(project: Project, documents: Sequence[RunDocument]) -> list[str]:
    """Rename the default branch or split it again, as these runs show. Returns what to tell."""
    default = project.default_branch
    if default not in usual_branches():
        return []
    (other,) = set(usual_branches()) - {default}
    theirs = [each for each in documents if branch_of(each) == other and is_history(project, each)]
    if not theirs or project.tracks.filter(branch=other).exists():
        return []
    ours = [each for each in documents if branch_of(each) == default and is_history(project, each)]
    line = sorted([*reversed(_measured(ours)), *_stored_line(project)], key=_age)
    arrived = sorted(_measured(theirs), key=_age, reverse=True)
    if rename := BranchRename.objects.filter(project=project).first():
        if _goes_on(rename, arrived, line):
            _split(project, rename)
            return [f"{other} goes on beside {default}, so each has its own history again"]
        _set_branch(theirs, default)
        return [f"{other} was renamed {default}, so the run joined the history of {default}"]
    if not (arrived and line and _continues(arrived[0], line)):
        return []
    rename_tracks(project, default, other)
    project.default_branch = other
    project.save(update_fields=["default_branch"])
    BranchRename.objects.create(project=project, old_name=default, time=arrived[0].time)
    _set_branch(ours, other)
    return [f"{other} continues the history of {default}, so it is now the default branch"]


def _set_branch(documents: list[RunDocument], branch: str) -> None:
    for document in documents:
        document.branch = branch


def _continues(first: MeasuredCommit, line: list[MeasuredCommit]) -> bool:
    # Commits of one second have one time, so the newest is the first that is nobody's parent.
    parents = {name for each in line for name in each.parents}
    tip = next((each for each in line if each.commit not in parents), line[0])
    if tip.commit == first.commit or tip.commit in first.parents:
        return True
    known = {name for each in line for name in (each.commit, *each.parents[:1])}
    if not first.parents or first.commit in known or first.parents[0] in known:
        return False
    # Unmeasured commits hide the link.
    return bool(first.time and tip.time and first.time >= tip.time)


def _goes_on(
    rename: BranchRename, arrived: list[MeasuredCommit], line: list[MeasuredCommit]
) -> bool:
    for each in arrived:
        if _diverges(rename, each, line):
            return True
        line = [each._replace(branch=""), *line]
    return False


def _diverges(rename: BranchRename, commit: MeasuredCommit, line: list[MeasuredCommit]) -> bool:
    """Whether the old branch has a commit of its own, rather than a late run of a shared one."""
    if any(commit.commit in (each.commit, *each.parents[:1]) for each in line):
        return False
    if commit.parents:
        if any(each.parents[:1] == commit.parents[:1] for each in line):
            return True
        # A script that still says the old name measures the children of the new name's commits.
        names = {each.branch for each in line if each.commit == commit.parents[0]}
        if names and rename.old_name not in names:
            return False
    return bool(commit.time and rename.time and commit.time > rename.time)


def _split(project: Project, rename: BranchRename) -> None:
    old, new, since = rename.old_name, project.default_branch, rename.time
    rename.delete()
    rename_tracks(project, new, old)
    project.default_branch = old
    project.save(update_fields=["default_branch"])
    runs = project.runs.filter(track__branch=old, branch=new)
    move_runs(project, runs.filter(position__gte=microseconds(since)) if since else runs)


def _stored_line(project: Project) -> list[MeasuredCommit]:
    """Newest first."""
    runs = Run.objects.filter(
        track__in=project.tracks.filter(branch=project.default_branch), revision__isnull=False
    )
    fields = ("commit", "revision__parents", "revision__time", "branch")
    rows = runs.order_by(*NEWEST_FIRST).values_list(*fields)[:MAX_RUNS]
    return [MeasuredCommit(*row) for row in rows]


def _measured(documents: Sequence[RunDocument]) -> list[MeasuredCommit]:
    now = timezone.now()
    return [
        MeasuredCommit(c.id, c.parents, c.time and clamp(c.time, now), branch_of(document))
        for document in documents
        if (c := document.commit)
    ]


def _age(commit: MeasuredCommit) -> int:
    return -microseconds(commit.time) if commit.time else 0
