"""Saves a project's settings, with all that follows when a branch starts or stops being tracked."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from django.db.models import QuerySet

from perfdb.alerts.models import Change
from perfdb.alerts.save_changes import save_changes
from perfdb.projects.locks import locked
from perfdb.projects.models import BranchRename, Project, usual_branches
from perfdb.results.bulk import among
from perfdb.results.models import Run
from perfdb.results.move_runs import move_runs
from perfdb.results.tracks import plain_names, rename_tracks


def save_settings(project_id: int, values: Mapping[str, Any]) -> Project:
    """`values` are the fields to change. The rest are read anew, as an upload may change them."""
    with locked(project_id) as project:
        before = copy(project)
        for name, value in values.items():
            setattr(project, name, value)
        _settle_default(before, project)
        project.save()
        _keep_candidates(before, project)
        named = _waiting(project).values_list("branch", flat=True).distinct()
        added = [b for b in named if project.tracks_branch(b) and not before.tracks_branch(b)]
        move_runs(project, _waiting(project).filter(among("branch", added)))
        _update_alerts(before, project)
    return project


def _settle_default(before: Project, project: Project) -> None:
    """The default branch is always a tracked one, or empty."""
    default = project.default_branch
    if default and not project.lists_branch(default):
        if default == before.default_branch and before.lists_branch(default):
            project.default_branch = ""
        else:
            project.tracked_branches = [*project.tracked_branches, default]
    project.default_branch = project.default_branch or _next_default(before, project)
    old, new = before.main_branch, project.default_branch
    if new == before.default_branch:
        return
    # With no default yet, the old name's runs named no branch, and the admin now says which.
    unnamed = new == default and not before.default_branch and before.tracks_branch(old)
    earlier_rename = BranchRename.objects.filter(project=project)
    is_rename = unnamed or earlier_rename.filter(old_name=new).exists()
    if new and is_rename and not project.tracks.filter(branch=new).exists():
        rename_tracks(project, old, new)
    earlier_rename.delete()


def _next_default(before: Project, project: Project) -> str:
    if before.default_branch and project.lists_branch(before.default_branch):
        return before.default_branch
    measured = project.runs.filter(pull_request="", always_candidate=False)
    for name in filter(project.lists_branch, usual_branches()):
        if measured.filter(branch=name).exists():
            return name
    old = before.main_branch
    removed = before.tracks_branch(old) and not project.lists_branch(old)
    if not (removed and project.tracks.filter(branch=old).exists()):
        return ""
    # A branch that was tracked all along, such as a release's, did not take the default's place.
    return next((name for name in plain_names(project) if not before.tracks_branch(name)), "")


def _waiting(project: Project) -> QuerySet[Run]:
    """The runs that are candidates only because their branch was not tracked."""
    runs = project.runs.filter(track__branch="", pull_request="", always_candidate=False)
    return runs.exclude(branch="")


def _keep_candidates(before: Project, project: Project) -> None:
    """A run that was given a base while its branch was tracked is meant to be a candidate."""
    given_base = _waiting(project).exclude(base="")
    named = given_base.values_list("branch", flat=True).distinct()
    removed = [b for b in named if before.tracks_branch(b) and not project.tracks_branch(b)]
    given_base.filter(among("branch", removed)).update(always_candidate=True)


def _update_alerts(before: Project, project: Project) -> None:
    tracks = [
        track.pk
        for track in project.tracks.exclude(branch="")
        if not (before.tracks_branch(track.branch) and project.tracks_branch(track.branch))
    ]
    changes = Change.objects.filter(among("series__track", tracks))
    save_changes(project, [], set(changes.values_list("series", flat=True)), announce=False)
