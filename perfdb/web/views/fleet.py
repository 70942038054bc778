"""Workers, schedules and jobs. The public sees states and times, and no names of hosts."""

from django.db.models import Count, Prefetch
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.jobs.backfills import progress, with_job_counts
from perfdb.jobs.leases import cancel
from perfdb.jobs.models import Job
from perfdb.jobs.schedule_status import expected_runs, schedule_warnings
from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.web import downloads, query_params
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

MAX_BACKFILLS = 5
COLUMNS = {
    "jobs": "id kind suite device environment state attempts created_at started_at ended_at "
    "worker_id error",
    "workers": "id environment hardware online last_seen_at name hostname tags",
    "schedules": "id name cron time_zone suites size device enabled next_due_at subject tags",
}


@project_page(Can.VIEW)
def fleet(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    state = query_params.choice(request, "state", ("", *Job.State.values))
    jobs = project.jobs.select_related("worker", "slot__schedule")
    jobs = jobs.filter(state=state) if state else jobs
    workers = project.workers.order_by("environment", "pk")
    if downloads.requested_format(request):
        table = query_params.choice(request, "table", COLUMNS)
        columns = downloads.named_columns(*COLUMNS[table].split())
        rows = jobs if table == "jobs" else getattr(project, table)
        return downloads.download(request, table, rows.order_by("-pk"), columns)
    running = Prefetch("jobs", Job.objects.filter(state=Job.State.RUNNING), "running")
    live = project.jobs.filter(state__in=Job.LIVE).values_list("state").annotate(Count("pk"))
    counts = dict(live)
    expected = expected_runs(project)
    warnings = schedule_warnings(project, [each.schedule for each in expected])
    backfills = with_job_counts(project.backfills.order_by("-id"))[:MAX_BACKFILLS]
    return render_page(
        request,
        "fleet",
        backfills=[(each, progress(each)) for each in backfills],
        workers=workers.prefetch_related(running),
        schedules=[(each, warnings.get(each.schedule.pk)) for each in expected],
        page=query_params.newest(request, jobs, 25),
        busy=bool(counts),
        state=state,
        states=[(name, label, counts.get(name)) for name, label in Job.State.choices],
    )


@project_page(VIEW_PRIVATE)
def job(request: ProjectRequest, pk: int) -> HttpResponseBase:
    jobs = request.project.jobs.select_related("worker", "slot__schedule", "output", "experiment")
    found = get_object_or_404(jobs, pk=pk)
    return render_page(request, "job", job=found, runs=found.runs.order_by("pk")[:100])


@project_page(post=Can.MAINTAIN)
def cancel_job(request: ProjectRequest, pk: int) -> HttpResponseBase:
    cancel(get_object_or_404(request.project.jobs, pk=pk))
    return redirect_done(request, f"Job {pk} is cancelled.", "fleet")


@project_page(post=Can.ADMINISTER)
def remove_worker(request: ProjectRequest, pk: int) -> HttpResponseBase:
    get_object_or_404(request.project.workers, pk=pk).delete()
    return redirect_done(request, "The worker is removed, until it registers again.", "fleet")
