"""Whether a schedule's runs join a history. If they do not, it can never raise an alert."""

from collections.abc import Sequence

from django.db.models import Max

from perfdb.jobs.models import Job, Schedule
from perfdb.measure.codec import convert
from perfdb.measure.job_specs import Subject, SuiteSpec
from perfdb.projects.models import Project
from perfdb.results.tracks import lacks_default_branch

CANNOT_ALERT = "This schedule cannot alert"
TRACK_IT = (
    "Add the branch to the project's tracked branches, and its earlier runs join its history."
)


def schedule_warnings(project: Project, schedules: Sequence[Schedule]) -> dict[int, str]:
    """By id, for those that cannot alert: the cause and the fix."""
    subjects = {each.pk: convert(each.subject, Subject) for each in schedules}
    branches = _latest_branches(subjects)
    no_default = lacks_default_branch(project)
    found = {
        pk: _warning(project, subject, branches.get(pk), no_default)
        for pk, subject in subjects.items()
    }
    return {pk: text for pk, text in found.items() if text}


def _warning(
    project: Project, subject: Subject, branch: str | None, no_default: bool
) -> str | None:
    """`branch` is that of the latest run. Only a worker can tell a branch's name from a tag's."""
    ref = subject.ref.removeprefix("refs/heads/")
    if subject.kind != "git" or (subject.follows_head and not branch):
        cause = "its runs name no branch, and the project has no default branch"
        return f"{CANNOT_ALERT}: {cause}. Set one in its settings." if no_default else None
    if project.tracks_branch(ref) or (branch and project.tracks_branch(branch)):
        return None
    if branch:
        return f"{CANNOT_ALERT}: its runs are on {branch}, which is not tracked. {TRACK_IT}"
    if branch is None:
        return (
            f"{CANNOT_ALERT}: {ref} is not a tracked branch. {TRACK_IT} "
            "If it is a tag or a commit, it is enough that a tracked branch holds it."
        )
    return (
        f"{CANNOT_ALERT}: no branch holds {ref}, so its runs are candidates. "
        "Give it a tracked branch, or a tag or a commit that one holds."
    )


def _latest_branches(subjects: dict[int, Subject]) -> dict[int, str]:
    """By schedule, where its latest run is of its present subject."""
    from_git = [pk for pk, subject in subjects.items() if subject.kind == "git"]
    done = Job.objects.filter(slot__schedule__in=from_git, state=Job.State.DONE)
    latest = done.values("slot__schedule").annotate(last=Max("id")).values("last")
    rows = Job.objects.filter(pk__in=latest).values_list("slot__schedule", "order", "runs__branch")
    return {
        pk: branch
        for pk, order, branch in rows
        if branch is not None and convert(order, SuiteSpec).subject == subjects[pk]
    }
