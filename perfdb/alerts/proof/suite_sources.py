"""Where a worker gets a suite's code. An admin chose each of these, and never an upload."""

from dataclasses import dataclass
from typing import cast

from perfdb.jobs.models import Job, Schedule
from perfdb.measure.codec import convert
from perfdb.measure.job_specs import Device, Size, Subject, SuiteSpec
from perfdb.projects.models import Project
from perfdb.results.models import Track


@dataclass
class Source:
    suite: SuiteSpec
    tags: list[str]
    environment: str
    """Of the workers. Empty means any."""
    command: str = ""
    build: str = ""

    @classmethod
    def of_job(cls, job: Job, track: Track) -> "Source":
        return cls(convert(job.order, SuiteSpec), job.tags, track.environment)


def named_source(project: Project, track: Track, params: dict[str, str]) -> Source | None:
    """The suite's repository, or else a schedule that names the suite. `params` are a case's."""
    if named := project.repositories.filter(suite=track.suite).first():
        size, device = cast(Size, named.size), cast(Device, named.device)
        suite = SuiteSpec(track.suite, Subject("git", named.location), size, device)
        environment = named.environment or _own_if_staffed(project, track)
        return Source(suite, named.tags, environment, named.command, named.build)
    for schedule in _git_schedules(project):
        listed = track.environment in schedule.environments
        if track.suite in schedule.suites and (listed or not schedule.environments):
            wanted = params.get("device") if schedule.device == "all" else schedule.device
            suite = SuiteSpec(track.suite, convert(schedule.subject, Subject))
            suite.size, suite.device = (
                cast(Size, schedule.size),
                "cuda" if wanted == "cuda" else "cpu",
            )
            environment = track.environment if listed else _own_if_staffed(project, track)
            return Source(suite, schedule.tags, environment)
    return None


def named_suites(project: Project) -> set[str]:
    scheduled = {suite for schedule in _git_schedules(project) for suite in schedule.suites}
    return scheduled.union(project.repositories.values_list("suite", flat=True))


def _git_schedules(project: Project) -> list[Schedule]:
    schedules = project.schedules.order_by("-enabled", "id")
    return [each for each in schedules if each.subject.get("kind") == "git"]


def _own_if_staffed(project: Project, track: Track) -> str:
    """Uploads often come from hosted runners, whose environment no worker has."""
    staffed = project.workers.filter(environment=track.environment).exists()
    return track.environment if staffed else ""
