"""Finds or creates the tracks that an upload names. Hold the project's lock."""

from collections.abc import Sequence

from perfdb.measure.document import RunDocument
from perfdb.projects.models import Project, usual_branches
from perfdb.projects.rows import named
from perfdb.results.models import Track

DEFAULT = "default"


def branch_of(document: RunDocument) -> str:
    return (document.branch or "").strip().removeprefix("refs/heads/")


def find_tracks(project: Project, documents: Sequence[RunDocument]) -> list[Track]:
    """Each document's track."""
    asked = [_track_name(project, document) for document in documents]
    # Only now is the default branch known, as any of the documents may have settled it.
    names = [
        (suite, environment, project.main_branch if branch is None else branch)
        for suite, environment, branch in asked
    ]
    stored = named(Track, project.pk, "suite", {suite for suite, _, _ in names})
    tracks = {(track.suite, track.environment, track.branch): track for track in stored}
    new = []
    for name in names:
        if name not in tracks:
            suite, environment, branch = name
            tracks[name] = Track(
                project=project, suite=suite, environment=environment, branch=branch
            )
            new.append(tracks[name])
    Track.objects.bulk_create(new)
    return [tracks[name] for name in names]


def _track_name(project: Project, document: RunDocument) -> tuple[str, str, str | None]:
    """Suite, environment and branch, which is empty for a candidate and None for the default."""
    given = branch_of(document)
    branch = given or None
    if document.base or document.pull_request or (given and not project.tracks_branch(given)):
        branch = ""
    elif not project.default_branch and _can_be_default(project, given):
        if not project.tracks.filter(branch=given).exists():
            # Runs that named no branch were on this one all along.
            project.tracks.filter(branch=project.main_branch).update(branch=given)
        project.default_branch = given
        project.save(update_fields=["default_branch"])
    suite, environment = (document.suite or "").strip(), (document.environment or "").strip()
    return suite or DEFAULT, environment or DEFAULT, branch


def _can_be_default(project: Project, branch: str) -> bool:
    """`main` or `master` where one of them is tracked, so that a release branch never is."""
    usual = [name for name in usual_branches() if project.tracks_branch(name)]
    return branch in (usual or project.tracked_branches)
