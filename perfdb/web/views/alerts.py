"""The inbox, an alert's page, and triage."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Case, Count, Q, When
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.template.defaultfilters import pluralize

from perfdb.alerts import queries
from perfdb.alerts.coinciding import coinciding
from perfdb.alerts.models import Alert, Change
from perfdb.alerts.proof.evidence import culprits
from perfdb.alerts.search import NUMBER, search_alerts
from perfdb.alerts.size_and_rank import log_ratio_in_sql
from perfdb.alerts.triage import assignable, triage
from perfdb.dashboards.from_charts import series_panel
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import VIEW_PRIVATE, Access, Can
from perfdb.projects.links import range_url
from perfdb.results.adjusted_values import NearbyValues, values_around
from perfdb.web import downloads, query_params
from perfdb.web.dashboard_forms import panel_query
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page
from perfdb.web.triage_form import NOBODY, typed_steps
from perfdb.web.views.experiments import alert_proof
from perfdb.web.views.forges import issue_context

ALERTS_PER_PAGE = 25
CHANGES_PER_PAGE = 12
NEARBY_RUNS = 20

VIEWS: dict[str, tuple[str, Q]] = {
    "unresolved": ("Unresolved", Q(state__in=Alert.UNRESOLVED)),
    **{str(state): (str(label), Q(state=state)) for state, label in Alert.State.choices},
    "all": ("All", Q()),
}
ORDERS: dict[str, tuple[Any, ...]] = {
    "rank": (queries.PRIORITY.desc(), "-pk"),
    "newest": ("-first_bad__position", "-pk"),
}

ALERT_COLUMNS: downloads.Columns = {
    "id": "pk",
    "title": queries.title,
    **downloads.named_columns("kind", "state", "proof", "size", "breadth", "recovered"),
    "last_good": lambda alert: alert.last_good and alert.last_good.commit,
    "first_bad": "first_bad.commit",
    "assignee": lambda alert: alert.assignee and alert.assignee.username,
    **downloads.named_columns("link", "created_at"),
    "present_size": queries.present_size,
    "commit_time": "commit_time",
}
CHANGE_COLUMNS = downloads.named_columns(
    *("series_id", "series.track.suite", "series.track.environment", "series.name"),
    *("series.params", "series.metric", "series.unit", "kind", "before", "after", "worse"),
    *("run_id", "recovered", "reason", "present"),
)


def inbox_rows(access: Access, alerts: Iterable[Alert]) -> dict[str, Any]:
    """The context of `parts/inbox.html`."""
    shown = [(alert, alert.worst) for alert in alerts if alert.worst]
    charts = _charts([change for _, change in shown])
    blamed = culprits([alert for alert, _ in shown])
    rows = [
        (alert, change, chart, blamed.get(alert.pk))
        for (alert, change), chart in zip(shown, charts, strict=True)
    ]
    return {"inbox": rows, **_people(access)}


@project_page(Can.VIEW)
def inbox(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    view = query_params.choice(request, "state", VIEWS)
    order = query_params.choice(request, "sort", ORDERS)
    alerts = queries.listed_alerts(project).order_by(*ORDERS[order])
    if assignee := query_params.text(request, "assignee"):
        alerts = alerts.filter(assignee__username=None if assignee == NOBODY else assignee)
    text = query_params.text(request, "q")
    alerts = query_params.date_range(request).narrow(
        search_alerts(project, alerts, text), "first_bad__"
    )
    # Someone who knows an alert's number wants it whatever its state.
    view = "all" if NUMBER.fullmatch(text) else view
    chosen = alerts.filter(VIEWS[view][1])
    if downloads.requested_format(request):
        return downloads.download(request, "alerts", chosen, ALERT_COLUMNS)
    counts = alerts.aggregate(**{name: Count("pk", filter=q) for name, (_, q) in VIEWS.items()})
    page = query_params.paginate(request, chosen, ALERTS_PER_PAGE)
    views = [(name, label, counts[name]) for name, (label, _) in VIEWS.items()]
    rows = inbox_rows(request.access, page)
    context = {"views": views, "view": view, "order": order, "matches": counts["all"]}
    return render_page(request, "alerts", page=page, **context, **rows)


@project_page(Can.VIEW)
def alert(request: ProjectRequest, pk: int) -> HttpResponseBase:
    project = request.project
    revisions = ("last_good__revision", "first_bad__revision")
    found = get_object_or_404(queries.all_alerts(project).select_related(*revisions), pk=pk)
    changes = found.changes.filter(is_regression=True).order_by(
        Case(When(pk=found.worst_id or 0, then=0), default=1),
        "recovered",
        log_ratio_in_sql().desc(),
        "pk",
    )
    changes = changes.select_related("series__track", "series__summary")
    if downloads.requested_format(request):
        return downloads.download(request, f"alert-{pk}", changes, CHANGE_COLUMNS)
    page = query_params.paginate(request, changes, CHANGES_PER_PAGE)
    charts = _charts(list(page))
    panels = [panel_query(series_panel([change.series])).urlencode() for change in page]
    good, bad = found.last_good, found.first_bad
    spans = good and good.commit and bad.commit and not found.same_revision
    suspects = queries.suspect_revisions(found)
    known = {good.commit if good else "", *(revision.commit for revision in suspects)}
    step = found.worst or found
    sides = (f"run:{step.last_good_id or found.last_good_id}", f"run:{step.first_bad_id}")
    return render_page(
        request,
        "alert",
        alert=found,
        title=queries.title(found),
        page=page,
        changes=zip(page, charts, panels, strict=True),
        adjusted=any(chart.adjusted for chart in charts),
        suspects=suspects,
        unmeasured=spans and any(known.isdisjoint(each.parents) for each in suspects),
        sides=urlencode({"before": sides[0], "after": sides[1]}),
        range_url=range_url(project, good.commit, bad.commit) if good and spans else None,
        differences=queries.system_differences(found),
        annotations=coinciding(project, [found])[found.pk],
        events=found.trail.all(),
        **alert_proof(request.access, found),
        **issue_context(request.access, found),
        **_people(request.access),
    )


@project_page(post=Can.MAINTAIN)
def apply_triage(request: ProjectRequest) -> HttpResponseBase:
    """Applies the same steps to every `alert` that is posted."""
    steps = typed_steps(request)
    alerts = list(request.project.alerts.filter(pk__in=query_params.numbers(request.POST, "alert")))
    if not alerts or not steps:
        raise InvalidInput("choose what to change" if alerts else "select at least one alert")
    with transaction.atomic():
        for each in alerts:
            triage(each, request.access.actor, steps)
    message = f"Updated {len(alerts)} alert{pluralize(len(alerts))}."
    return redirect_done(request, message, "alerts")


def _charts(changes: list[Change]) -> list[NearbyValues]:
    return values_around([(c.series_id, c.series.track_id, c.run_id) for c in changes], NEARBY_RUNS)


def _people(access: Access) -> dict[str, Any]:
    people = assignable(access.project) if access.can(VIEW_PRIVATE) else User.objects.none()
    return {"people": people.values_list("username", flat=True), "nobody": NOBODY}
