"""Tags name revisions. A name that is given again moves to its new commit, as in git."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from django.utils import timezone

from perfdb.measure.document import Commit, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.commit_order import place
from perfdb.results.gate.find_base import revisions_named
from perfdb.results.models import Tag

# The client files the run of a tag's CI job under this branch.
TAG_BRANCH = "tags/"


def tag_uploaded_commits(project: Project, documents: Sequence[RunDocument]) -> None:
    """A pull request's run adds no tag, as its clone may be a fork's."""
    commits = {
        name: document.commit.id
        for document in documents
        if document.commit and not document.pull_request
        for name in [*document.commit.tags, _tag_of_branch(document.branch or "")]
    }
    save_tags(project, commits)


def add_tag(project: Project, name: str, commit: str, time: datetime | None = None) -> Tag:
    """A commit that was never measured needs its time, which places it among those that were."""
    if not tag_name(name):
        raise InvalidInput("it is empty", "name")
    with locked(project.pk) as project:
        found = list(revisions_named(project, commit)[:2])
        if len(found) > 1:
            raise InvalidInput(f"{commit!r} is the start of several commit ids", "commit")
        if not found and time is None:
            raise InvalidInput(f"{commit!r} is unknown; give its commit date as `time`", "commit")
        if not found:
            place(project, [(Commit(commit, time=time), timezone.now())])
        save_tags(project, {name: found[0].commit if found else commit})
        return project.tags.get(name=tag_name(name))


def save_tags(project: Project, commits: Mapping[str, str]) -> None:
    """`commits` holds a stored revision's commit id for each name. Hold the project's lock."""
    commits = {name: commit for given, commit in commits.items() if (name := tag_name(given))}
    if not commits:
        return
    found = project.revisions.filter(among("commit", set(commits.values())))
    ids = dict(found.values_list("commit", "pk"))
    tags = [
        Tag(project=project, name=name, revision_id=ids[commit])
        for name, commit in commits.items()
        if commit in ids
    ]
    Tag.objects.bulk_create(
        tags, update_conflicts=True, update_fields=["revision"], unique_fields=["project", "name"]
    )


def tag_name(given: str) -> str:
    return given.strip().removeprefix("refs/tags/")


def _tag_of_branch(branch: str) -> str:
    branch = branch.strip().removeprefix("refs/")
    return branch.removeprefix(TAG_BRANCH) if branch.startswith(TAG_BRANCH) else ""
