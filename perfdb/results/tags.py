"""Tags name revisions. A name that is given again moves to its new commit, as in git."""

from collections.abc import Mapping, Sequence

from perfdb.measure.document import RunDocument
from perfdb.projects.models import Project
from perfdb.results.bulk import among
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
