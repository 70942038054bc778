"""The list of projects, and a project's first page."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from perfdb.alerts.models import Alert
from perfdb.alerts.queries import listed_alerts
from perfdb.dashboards.models import Dashboard
from perfdb.jobs.schedule_status import expected_runs
from perfdb.measure.errors import InvalidInput
from perfdb.notify.outbox import failing_deliveries
from perfdb.notify.receivers import failing_receivers
from perfdb.projects.access import VIEW_PRIVATE, Can, visible_projects
from perfdb.results.churn import MAX_WARNINGS, current_churn
from perfdb.results.models import Churn, Track
from perfdb.results.trends import ARCHIVED, biggest_movers, read_trends
from perfdb.web import downloads, query_params
from perfdb.web.overview_charts import overview_charts
from perfdb.web.project_pages import ProjectRequest, project_page, render_page, visitor
from perfdb.web.views.alerts import ORDERS, inbox_rows

MAX_INBOX_ALERTS = 8
MAX_MOVERS = 10
TRACKS_PER_PAGE = 24

TREND_COLUMNS: downloads.Columns = {
    **downloads.named_columns("track.suite", "track.environment", "track.branch"),
    "series": "series_count",
    "latest_at": lambda trend: trend.latest and trend.latest.started_at,
    "overdue": "overdue",
    **downloads.named_columns("index", "verdict", "change", "adjusted"),
}
MOVER_COLUMNS = downloads.named_columns(
    *("series.track.suite", "series.track.environment", "series.name", "series.params"),
    *("series.metric", "series.unit", "before", "after"),
)


@require_safe
def projects(request: HttpRequest) -> HttpResponse:
    unresolved = Q(alerts__state__in=Alert.UNRESOLVED, alerts__withdrawn=False)
    listed = visible_projects(visitor(request)).order_by("slug")
    listed = listed.annotate(unresolved=Count("alerts", filter=unresolved))
    return render(request, "web/projects.html", {"projects": listed})


@project_page(Can.VIEW)
def front_page(request: ProjectRequest) -> HttpResponseBase:
    """An address with a query is the overview's, such as one of its downloads."""
    first = _first_dashboard(request)
    if first and first.front_page and not request.GET:
        return redirect("web:dashboard", request.project.slug, first.pk)
    return _overview(request, first)


@project_page(Can.VIEW)
def overview(request: ProjectRequest) -> HttpResponseBase:
    return _overview(request, _first_dashboard(request))


def _churn(request: ProjectRequest) -> list[Churn]:
    if not request.access.can(VIEW_PRIVATE):
        return []
    return list(current_churn(request.project).order_by("-run", "pk")[:MAX_WARNINGS])


def _first_dashboard(request: ProjectRequest) -> Dashboard | None:
    return request.project.dashboards.order_by("-front_page", "pk").first()


def _overview(request: ProjectRequest, dashboard: Dashboard | None) -> HttpResponseBase:
    project = request.project
    tracked = project.tracks.exclude(branch="").alias(archived=ARCHIVED)
    tracked = tracked.order_by("archived", "suite", "environment", "branch")
    if downloads.requested_format(request):
        return _download(request, list(tracked))
    tracks = query_params.paginate(request, tracked, TRACKS_PER_PAGE)
    problem = None
    try:
        trends = read_trends(project, list(tracks), query_params.text(request, "since"))
    except InvalidInput as error:
        trends, problem = read_trends(project, list(tracks)), error
    movers = [] if problem else biggest_movers(trends, MAX_MOVERS)

    unresolved = listed_alerts(project).filter(state__in=Alert.UNRESOLVED).order_by(*ORDERS["rank"])
    expected = expected_runs(project)
    waiting = any(each.waiting for each in expected)
    runs = [run for trend in trends for run in trend.runs]
    runs.sort(key=lambda run: run.started_at, reverse=True)
    return render_page(
        request,
        "overview",
        status=400 if problem else 200,
        **inbox_rows(request.access, unresolved[:MAX_INBOX_ALERTS]),
        counts=unresolved.aggregate(
            all=Count("pk"),
            open=Count("pk", filter=Q(state=Alert.State.OPEN)),
            unassigned=Count("pk", filter=Q(assignee=None)),
        ),
        mail_fails=request.access.can(Can.ADMINISTER)
        and failing_deliveries(project).exclude(due_at=None).exists(),
        channel_fails=request.access.can(Can.ADMINISTER) and failing_receivers(project).exists(),
        churn=_churn(request),
        expected=expected,
        due=sum(len(each.jobs) for each in expected),
        received=sum(each.received for each in expected),
        lost=sum(each.lost for each in expected),
        waiting=waiting,
        unstaffed=waiting and not any(worker.expected for worker in project.workers.all()),
        latest=next(iter(runs), None),
        commits=list(dict.fromkeys(run.commit for run in runs if run.commit))[:50],
        tracks=tracks,
        trends=trends,
        overdue=sum(trend.overdue for trend in trends),
        reporting=sum(not (trend.overdue or trend.retired) for trend in trends),
        active=sum(not trend.retired for trend in trends),
        movers=movers,
        adjusted_tracks={trend.track.pk for trend in trends if trend.adjusted},
        problem=problem,
        **overview_charts(request, dashboard, trends),
    )


def _download(request: ProjectRequest, tracks: list[Track]) -> HttpResponseBase:
    since = query_params.text(request, "since")
    trends = [
        trend
        for start in range(0, len(tracks), TRACKS_PER_PAGE)
        for trend in read_trends(request.project, tracks[start : start + TRACKS_PER_PAGE], since)
    ]
    if query_params.choice(request, "table", ("trends", "movers")) == "movers":
        movers = biggest_movers(trends, MAX_MOVERS)
        return downloads.download(request, "movers", movers, MOVER_COLUMNS)
    return downloads.download(request, "trends", trends, TREND_COLUMNS)
