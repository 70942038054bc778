"""The report of a period or a release."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponseBase

from perfdb.alerts.report import build_report
from perfdb.alerts.report_markdown import to_markdown
from perfdb.alerts.report_periods import PERIODS, read_period
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import Can
from perfdb.results.public_fields import visible
from perfdb.results.suggestions import suggest
from perfdb.web import downloads, query_params
from perfdb.web.project_pages import ProjectRequest, project_page, render_page
from perfdb.web.views.benchmarks import track_choices

# With fewer runs of a suite than this, the detector seldom finds a change.
MIN_RUNS = 5
STEPS_PER_PAGE = 10
MOVES_PER_PAGE = 20
MOVE_COLUMNS = downloads.named_columns(
    *("series", "suite", "environment", "name", "params", "metric", "unit"),
    *("before", "after", "ratio"),
)
STEP_COLUMNS: downloads.Columns = {
    **downloads.named_columns("verdict", "commit", "last_good", "time", "message", "author"),
    **downloads.named_columns("series_count", "ratio"),
    "largest": lambda step: step.changes[0].title,
    "alert": lambda step: step.alert and step.alert.id,
    "state": lambda step: step.alert and step.alert.state,
    "actor": lambda step: step.alert and step.alert.actor,
    "reason": lambda step: step.alert and step.alert.reason,
}
TABLES = {"moves": MOVE_COLUMNS, "improvements": STEP_COLUMNS, "regressions": STEP_COLUMNS}


@project_page(Can.VIEW)
def report(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    ends = {name: query_params.text(request, name) for name in ("period", "since", "until")}
    where = {name: query_params.text(request, name) for name in ("suite", "environment", "branch")}
    if ends["since"] or ends["until"]:
        # The form keeps the period while only its filters change, and what is typed wins.
        ends["period"] = ""
    form: dict[str, Any] = {
        "asked": ends | where,
        "periods": PERIODS,
        "choices": track_choices(project),
        "suggestions": suggest(project, "", in_time=True),
    }
    try:
        period = read_period(project, **ends)
        found = build_report(project, period, where["suite"], where["environment"], where["branch"])
    except InvalidInput as error:
        # A project that has no release yet is not a wrong request.
        status = 200 if ends["period"] in PERIODS and error.field == "period" else 400
        return render_page(request, "report", status=status, problem=error, **form)
    form["asked"]["period"] = period.name
    if downloads.requested_format(request):
        table = query_params.choice(request, "table", TABLES)
        return downloads.download(request, f"report-{table}", getattr(found, table), TABLES[table])
    moved = query_params.choice(request, "moved", ("", "better", "worse"))
    moves = [m for m in found.moves if moved in ("", "worse" if m.ratio > 1 else "better")]
    sides = {"before": period.since.side, "after": period.until.side}
    sides |= {name: where[name] for name in ("suite", "environment") if where[name]}
    # A date names runs of the default branch only.
    on_branch = found.branch == project.main_branch or not period.until.is_date
    earlier = project.runs.filter(position__lte=period.since.position).exclude(track__branch="")
    comparable = on_branch and earlier.exists()
    return render_page(
        request,
        "report",
        report=found,
        markdown=to_markdown(project, visible(request.access, found)),
        improvements=query_params.paginate(request, found.improvements, STEPS_PER_PAGE, "better"),
        regressions=query_params.paginate(request, found.regressions, STEPS_PER_PAGE, "worse"),
        page=query_params.paginate(request, moves, MOVES_PER_PAGE),
        moved=moved,
        few_runs=found.runs < MIN_RUNS * len(found.suites),
        sides=urlencode(sides) if comparable else "",
        **form,
    )
