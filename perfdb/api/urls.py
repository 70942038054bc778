from csp.decorators import csp_update
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.routers import SimpleRouter

from perfdb.api.errors import no_such_route
from perfdb.api.views import (
    acceptances,
    alerts,
    annotations,
    backfills,
    channels,
    credentials,
    dashboards,
    environments,
    experiments,
    fleet,
    forges,
    key_rules,
    patterns,
    projects,
    reports,
    repositories,
    results_table,
    role_mappings,
    rules_exclusions_subscriptions,
    runs,
    schedules,
    series,
    tags,
)

app_name = "api"

router = SimpleRouter()
for prefix, views in {
    "acceptances": acceptances.Acceptances,
    "alerts": alerts.Alerts,
    "annotations": annotations.Annotations,
    "backfills": backfills.Backfills,
    "channels": channels.Channels,
    "churn": key_rules.ChurnList,
    "credentials": credentials.Credentials,
    "dashboards": dashboards.Dashboards,
    "deliveries": channels.Deliveries,
    "environment-merges": environments.EnvironmentMerges,
    "exclusions": rules_exclusions_subscriptions.Exclusions,
    "experiments": experiments.Experiments,
    "forges": forges.Forges,
    "issues": forges.Issues,
    "jobs": fleet.Jobs,
    "key-rules": key_rules.KeyRules,
    "mappings": role_mappings.RoleMappings,
    "members": projects.Members,
    "notices": schedules.Notices,
    "owners": patterns.Owners,
    "repositories": repositories.Repositories,
    "rules": rules_exclusions_subscriptions.Rules,
    "runs": runs.Runs,
    "schedules": schedules.Schedules,
    "series": series.SeriesViewSet,
    "subscriptions": rules_exclusions_subscriptions.Subscriptions,
    "tags": tags.Tags,
    "tokens": projects.Tokens,
    "workers": fleet.Workers,
}.items():
    router.register(prefix, views, basename=prefix)

top = SimpleRouter()
top.register("projects", projects.Projects, basename="projects")

chart = series.SeriesViewSet.as_view
project_routes = [
    *router.urls,
    path("export/", projects.Export.as_view({"get": "export"}), name="export"),
    path("results.csv", results_table.Results.as_view({"get": "table"}), name="results"),
    path("matches/", patterns.Preview.as_view({"get": "matches"}), name="matches"),
    path("compare/", runs.Compare.as_view({"get": "compare"}), name="compare"),
    path("compare/sides/", runs.Compare.as_view({"get": "sides"}), name="compare-sides"),
    path("report/", reports.Reports.as_view({"get": "report"}), name="report"),
    path("report.md", reports.Reports.as_view({"get": "markdown"}), name="report-markdown"),
    path("health/", reports.Reports.as_view({"get": "health"}), name="health"),
    path("series/<int:pk>/chart.png", chart({"get": "png"}), name="chart-png"),
    path("series/<int:pk>/chart.svg", chart({"get": "svg"}), name="chart-svg"),
]

negotiated = {"content_negotiation_class": DefaultContentNegotiation}
swagger_ui = SpectacularSwaggerSplitView.as_view(
    url_name="api:schema", template_name="web/api_reference.html"
)
inline_styles = csp_update({"style-src": ["'unsafe-inline'"]})

urlpatterns = [
    path("v1/", include(top.urls)),
    path("v1/projects/<slug:slug>/", include(project_routes)),
    path("v1/token/", projects.OwnToken.as_view({"get": "retrieve"}), name="token"),
    path("schema/", SpectacularAPIView.as_view(**negotiated), name="schema"),
    path("docs/", inline_styles(swagger_ui), name="docs"),
    re_path(r"^(?P<rest>[\s\S]*)", no_such_route),
]
