"""Keeps a few of each backfill's jobs queued, and ends it once nothing is left to measure."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from django.db.models import Q, QuerySet

from perfdb.alerts.backfill.coarse_to_fine import jumps, middle_of, spread
from perfdb.alerts.models import Change
from perfdb.alerts.proof import backlog
from perfdb.jobs.backfills import end_backfill, queue_revisions, revision_of
from perfdb.jobs.dispatch import offer_jobs, worker_matches
from perfdb.jobs.models import Backfill, Job
from perfdb.jobs.schedule_environments import SuiteTarget, suite_targets
from perfdb.projects.locks import locked
from perfdb.results.bulk import among
from perfdb.results.matrix import PACKED, measured_ids, to_matrix
from perfdb.results.models import Run
from perfdb.results.version_order import version_of
from perfdb.stats.segments import MIN_EXCURSION
from perfdb.stats.steps import MIN_POINTS

# Jobs round steps may add as many as were planned, or this many if that is more.
MIN_EXTRA_JOBS = 24
# With nothing measured after this many, the cause is not in one commit.
MAX_FAILURES_AT_FIRST = 8


def sweep() -> None:
    running = Backfill.objects.filter(state=Backfill.State.RUNNING)
    for pk, project_id in list(running.values_list("id", "project")):
        with locked(project_id):
            for backfill in running.filter(pk=pk):
                _advance(backfill)


def _advance(backfill: Backfill) -> None:
    jobs = list(backfill.jobs.order_by("id"))
    live = any(job.state in Job.LIVE for job in jobs)
    if not backfill.revisions:
        if not live:
            cancelled = jobs[0].state == Job.State.CANCELLED
            state = Backfill.State.CANCELLED if cancelled else Backfill.State.FAILED
            end_backfill(backfill, state, jobs[0].error)
        return
    jobs = [job for job in jobs if job.kind == Job.Kind.SUITE]
    if missed := next((job for job in jobs if job.state == Job.State.MISSED), None):
        end_backfill(backfill, Backfill.State.FAILED, missed.error)
        return
    plans = [SuitePlan.of(backfill, each, jobs) for each in suite_targets(backfill.schedule)]
    backfill.waiting, backfill.skipped, queued = 0, 0, False
    for plan in plans:
        chosen = plan.next_places()
        queue_revisions(backfill, plan.target, [backfill.revisions[place] for place in chosen])
        backfill.waiting += len(set(plan.waiting()) - set(chosen))
        backfill.skipped += len(plan.measured.keys() - plan.jobs.keys() & set(plan.planned))
        queued |= bool(chosen)
    backfill.save(update_fields=["waiting", "skipped"])
    if queued:
        offer_jobs(backfill.project_id)
    elif not live and all(plan.analyzed for plan in plans):
        cause = "" if any(plan.measured for plan in plans) or not jobs else jobs[0].error
        end_backfill(backfill, Backfill.State.FAILED if cause else Backfill.State.DONE, cause)
        backlog.start_in(backfill.project)


@dataclass
class SuitePlan:
    """One suite on one device in one environment. Revisions go by their place in the range."""

    backfill: Backfill
    target: SuiteTarget
    planned: list[int]
    measured: dict[int, int]
    """A run's id."""
    jobs: dict[int, Job]
    analyzed: bool

    @classmethod
    def of(cls, backfill: Backfill, target: SuiteTarget, all_jobs: list[Job]) -> "SuitePlan":
        places = {_key(revision): place for place, revision in enumerate(backfill.revisions)}
        jobs = [job for job in all_jobs if (job.suite, job.device) == target[:2]]
        if backfill.schedule.environments:
            jobs = [job for job in jobs if job.environment == target.environment]
        elif jobs:
            target = target._replace(environment=jobs[-1].environment)
        if not target.environment:
            target = target._replace(environment=_choose_environment(backfill, target))
        runs = _runs_of(backfill, target)
        own = {places[_key(revision_of(job))]: job for job in jobs}
        commits = runs.values_list("commit", "id")
        measured = {places[key]: pk for commit, pk in commits if (key := _key(commit)) in places}
        analyzed = not runs.filter(Q(analyzed=False) | Q(track__stale=True)).exists()
        planned = spread(len(backfill.revisions), backfill.count)
        return cls(backfill, target, planned, measured, own, analyzed)

    def waiting(self) -> list[int]:
        failed = sum(job.state == Job.State.FAILED for job in self.jobs.values())
        if not self.measured and failed >= MAX_FAILURES_AT_FIRST:
            return []
        return [
            each for each in self.planned if each not in self.measured and each not in self.jobs
        ]

    def next_places(self) -> list[int]:
        """Those round a step first. Few are queued at once, so that a new step is soon followed."""
        live = [place for place, job in self.jobs.items() if job.state in Job.LIVE]
        device, tags = self.target.device, self.backfill.schedule.tags
        workers = sum(
            worker.online and worker_matches(worker, device, tags, self.target.environment)
            for worker in self.backfill.project.workers.all()
        )
        room = max(workers, 1) + 1 - len(live)
        if room <= 0:
            return []
        extra = len(self.jobs.keys() - set(self.planned))
        may_refine = self.analyzed and extra < max(len(self.planned), MIN_EXTRA_JOBS)
        refining = list(self._round_steps(live)) if may_refine else []
        return list(dict.fromkeys(refining + self.waiting()))[:room]

    def _round_steps(self, live: list[int]) -> Iterator[int]:
        places = sorted(self.measured)
        if len(places) < MIN_POINTS and (live or self.waiting()):
            return
        detected, tried = self._detected_gaps(places), self.jobs.keys() | self.measured.keys()
        for gap in sorted(detected | self._jumps(places), reverse=True):
            low, high = places[gap : gap + 2]
            if any(low < place < high for place in live):
                continue
            if (middle := middle_of(low, high, self.jobs)) is not None:
                yield middle
            elif gap not in detected and not live:
                # To the detector, a level of a few points is a spike.
                sides = (range(low, -1, -1), range(high, len(self.backfill.revisions)))
                for side, points in zip(sides, (gap + 1, len(places) - gap - 1), strict=True):
                    untried = (place for place in side if place not in tried)
                    yield from islice(untried, max(MIN_EXCURSION - points, 0))

    def _detected_gaps(self, places: list[int]) -> set[int]:
        """The gap before the likeliest first run of each step, for better or worse."""
        place_of = {run: place for place, run in self.measured.items()}
        steps = Change.objects.filter(kind=Change.Kind.STEP, withdrawn=False, ignored="")
        runs = steps.filter(among("run", place_of)).values_list("run", flat=True).distinct()
        return {bisect_left(places, place_of[run]) - 1 for run in runs} - {-1}

    def _jumps(self, places: list[int]) -> set[int]:
        runs = Run.objects.filter(among("id", self.measured.values()))
        stored = {pk: (ids, numbers) for pk, ids, numbers in runs.values_list("id", *PACKED)}
        packed = [stored[self.measured[place]] for place in places]
        return set(jumps(to_matrix(packed, measured_ids(packed))))


def _choose_environment(backfill: Backfill, target: SuiteTarget) -> str:
    """A matching worker's, and one with a history if there is any. Else the first claim decides."""
    project, tags = backfill.project, backfill.schedule.tags
    able = [w for w in project.workers.all() if worker_matches(w, target.device, tags, "")]
    measured = set(project.tracks.filter(suite=target.suite).values_list("environment", flat=True))
    expected = [worker.environment for worker in able if worker.expected]
    return max(expected, key=measured.__contains__, default="")


def _runs_of(backfill: Backfill, target: SuiteTarget) -> QuerySet[Run]:
    """Uploads count too, but not the runs of a job with another device or size."""
    project = backfill.project
    runs = project.runs.filter(
        track__suite=target.suite,
        track__environment=target.environment,
        track__branch=backfill.branch or project.main_branch,
        exclusion=None,
        result_count__gt=0,
    )
    # A spec leaves out its default size, which is smoke.
    nightly = Q(order__has_key="size")
    alike = Q(device=target.device) & (nightly if backfill.schedule.size == "nightly" else ~nightly)
    others = project.jobs.filter(kind=Job.Kind.SUITE).exclude(alike)
    return runs.exclude(jobs__in=others)


def _key(revision: str) -> object:
    return version_of(revision) or revision
