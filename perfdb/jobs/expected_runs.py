"""For each schedule's last firing: how many runs were expected, received and lost."""

from collections import defaultdict
from typing import NamedTuple

from django.db.models import OuterRef, Subquery

from perfdb.jobs.models import Job, Notice, Schedule, Slot
from perfdb.projects.models import Project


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
