"""How a schedule is doing: the runs expected, received and lost at its last firing, and a warning
if its runs join no history, so that it can never raise an alert."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Max, OuterRef, Subquery

from perfdb.jobs.models import Job, Notice, Schedule, Slot
from perfdb.measure.codec import convert
from perfdb.measure.job_specs import Subject, SuiteSpec
from perfdb.projects.models import Project
from perfdb.results.tracks import lacks_default_branch

CANNOT_ALERT = "This schedule cannot alert"
TRACK_IT = (
    "Add the branch to the project's tracked branches, and its earlier runs join its history."
)


class ExpectedRuns(NamedTuple):
    schedule: Schedule
    jobs: list[Job]
    notice: Notice | None

    @property
    def received(self) -> int:
        return sum(job.state == Job.State.DONE for job in self.jobs)

    @property
    def waiting(self) -> int:
        return sum(job.state in Job.LIVE for job in self.jobs)

    @property
    def lost(self) -> int:
        return len(self.jobs) - self.received - self.waiting


def expected_runs(project: Project) -> list[ExpectedRuns]:
    last = Slot.objects.filter(schedule=OuterRef("pk")).order_by("-due_at").values("pk")[:1]
    schedules = list(project.schedules.annotate(last=Subquery(last)).order_by("name"))
    jobs = defaultdict(list)
    fired = Job.objects.filter(slot__in=[schedule.last for schedule in schedules])
    for job in fired.select_related("slot").order_by("pk"):
        jobs[job.slot_id].append(job)
    open_notices = Notice.objects.filter(schedule__in=schedules, closed_at=None)
    notices = {notice.schedule_id: notice for notice in open_notices.select_related("schedule")}
    return [ExpectedRuns(each, jobs[each.last], notices.get(each.pk)) for each in schedules]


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
