"""The suite's health."""

from django.http import HttpResponseBase

from perfdb.alerts import health
from perfdb.projects.access import Can
from perfdb.web import downloads, query_params
from perfdb.web.project_pages import ProjectRequest, project_page, render_page
from perfdb.web.views.benchmarks import track_choices

HEADINGS = {
    "noise": "Noise",
    "detectable": "Can see",
    "seconds": "Time spent",
    "regressions": "Regressions",
    "false_alarms": "False alarms",
    "failures": "Failures",
}
SORTS = {"concern": "Most concern", "name": "Name", **HEADINGS}


@project_page(Can.VIEW)
def suite_health(request: ProjectRequest) -> HttpResponseBase:
    options = {"days": health.WINDOWS, "by": health.LEVELS, "sort": SORTS}
    asked = {name: query_params.choice(request, name, each) for name, each in options.items()}
    for name in ("q", "name", "suite", "environment", "branch"):
        asked[name] = query_params.text(request, name)
    rows = health.read_health(request.project, **asked)
    if downloads.requested_format(request):
        columns = downloads.named_columns(*health.HealthRow.__struct_fields__)
        return downloads.download(request, "health", rows, columns)
    concerning = [row for row in rows if row.notes]
    seconds = health.total_seconds(rows)
    return render_page(
        request,
        "health",
        asked=asked,
        options=options,
        headings=HEADINGS,
        choices=track_choices(request.project),
        page=query_params.paginate(request, rows),
        concerning=len(concerning),
        seconds=seconds,
        share=health.total_seconds(concerning) / seconds if seconds else None,
        failing=sum(row.failures > 0 for row in rows),
        alarming=sum(row.false_alarms > 0 for row in rows),
        max_detectable=health.MAX_DETECTABLE,
        max_failure_rate=health.MAX_FAILURE_RATE,
    )
