"""Finds or creates the tracks that an upload names. Hold the project's lock."""

from collections.abc import Sequence

from perfdb.measure.document import RunDocument
from perfdb.projects.models import Project, usual_branches
from perfdb.results.bulk import among
from perfdb.results.models import Track

DEFAULT = "default"
NO_DEFAULT = (
    "the run names no branch, and {branch} is not tracked, so it is stored as a candidate; "
    "name its branch, or set a default branch in the project's settings"
)

TrackName = tuple[str, str, str]
"""Suite, environment and branch, which is empty for candidates."""


def branch_of(document: RunDocument) -> str:
    return (document.branch or "").strip().removeprefix("refs/heads/")


def suite_and_environment(document: RunDocument) -> tuple[str, str]:
    suite, environment = (document.suite or "").strip(), (document.environment or "").strip()
    return suite or DEFAULT, environment or DEFAULT


def is_history(project: Project, document: RunDocument) -> bool:
    given = branch_of(document)
    if document.base or document.pull_request or document.candidate:
        return False
    return not given or project.tracks_branch(given)


def settle_default_branch(project: Project, documents: Sequence[RunDocument]) -> list[str]:
    """While a project has no default branch, an upload may give it one. Returns what to tell."""
    if project.default_branch:
        return []
    runs = [each for each in documents if is_history(project, each)]
    unnamed = [each for each in runs if not branch_of(each)]
    removed = _removed_default(project)
    # `main` or `master` where one of them is tracked, so that a release branch never is.
    usual = list(filter(project.tracks_branch, usual_branches()))
    possible = usual or ([] if removed else plain_names(project))
    given = next((name for name in map(branch_of, runs) if name in possible), None)
    if unnamed and possible and not usual:
        given = given or possible[0]
    if given:
        if not (removed or project.tracks.filter(branch=given).exists()):
            # Runs that named no branch were on this one all along.
            rename_tracks(project, project.main_branch, given)
        project.default_branch = given
        project.save(update_fields=["default_branch"])
    elif removed and unnamed:
        # They are still that branch's runs, and would spoil any other's history.
        for each in unnamed:
            each.branch = removed
        return [NO_DEFAULT.format(branch=removed)]
    return []


def plain_names(project: Project) -> list[str]:
    """The tracked branches that are given by name, and not by a pattern."""
    return [name for name in project.tracked_branches if not set(name) & set("*?[")]


def lacks_default_branch(project: Project) -> bool:
    """Whether runs that name no branch are candidates."""
    return not project.default_branch and bool(_removed_default(project))


def _removed_default(project: Project) -> str | None:
    """For a project with no default branch: the untracked one whose runs may name none."""
    untracked = [name for name in usual_branches() if not project.tracks_branch(name)]
    if not untracked:
        return None
    stored = set(project.tracks.exclude(branch="").values_list("branch", flat=True))
    if found := [name for name in untracked if name in stored]:
        return found[0]
    if project.tracks_branch(project.main_branch):
        return None
    others = sorted(name for name in stored if not project.tracks_branch(name))
    return others[0] if others else None if plain_names(project) else project.main_branch


def rename_tracks(project: Project, old: str, new: str) -> None:
    """Series, charts and alerts carry on under the new name, which must have no track yet."""
    project.tracks.filter(branch=old).update(branch=new)


def find_tracks(project: Project, documents: Sequence[RunDocument]) -> list[Track]:
    """Each document's track."""
    return get_or_create_tracks(project, [_track_name(project, each) for each in documents])


def stored_tracks(project: Project, documents: Sequence[RunDocument]) -> list[Track | None]:
    """Likewise, but it creates none, and needs no lock."""
    names = [_track_name(project, each) for each in documents]
    return list(map(_read_tracks(project, names).get, names))


def get_or_create_tracks(project: Project, names: Sequence[TrackName]) -> list[Track]:
    tracks = _read_tracks(project, names)
    new = {
        (suite, env, branch): Track(project=project, suite=suite, environment=env, branch=branch)
        for suite, env, branch in names
        if (suite, env, branch) not in tracks
    }
    Track.objects.bulk_create(new.values())
    tracks |= new
    return [tracks[name] for name in names]


def _read_tracks(project: Project, names: Sequence[TrackName]) -> dict[TrackName, Track]:
    stored = Track.objects.filter(among("suite", {suite for suite, _, _ in names}), project=project)
    return {(track.suite, track.environment, track.branch): track for track in stored}


def _track_name(project: Project, document: RunDocument) -> TrackName:
    branch = (branch_of(document) or project.main_branch) if is_history(project, document) else ""
    return *suite_and_environment(document), branch
