from django.contrib.auth.views import LogoutView
from django.http import HttpResponse
from django.urls import include, path

from perfdb.web.views import (
    accounts,
    alerts,
    benchmarks,
    overview,
    series,
)

app_name = "web"


def todo(request, **kwargs):  # type: ignore
    return HttpResponse(status=501)


of_project = [
    path("", overview.overview, name="overview"),
    path("badge.svg", todo, name="badge"),
    path("alerts/", alerts.inbox, name="alerts"),
    path("alerts/triage/", alerts.apply_triage, name="triage"),
    path("alerts/<int:pk>/", alerts.alert, name="alert"),
    path("benchmarks/", benchmarks.benchmarks, name="benchmarks"),
    path("series/<int:pk>/", series.series, name="series"),
    path("series/<int:pk>/chart.json", series.chart_data, name="chart-data"),
    path("series/<int:pk>/archive/", series.archive, name="archive"),
    path("series/<int:pk>/merge/", series.merge, name="merge"),
    path("runs/", todo, name="runs"),
    path("runs/<int:pk>/", todo, name="run"),
    path("runs/<int:pk>/comparison/", todo, name="comparison"),
    path("runs/<int:pk>/accept/", todo, name="accept"),
    path("compare/", todo, name="compare"),
    path("fleet/", todo, name="fleet"),
    path("fleet/jobs/<int:pk>/", todo, name="job"),
    path("fleet/jobs/<int:pk>/cancel/", todo, name="cancel-job"),
    path("fleet/workers/<int:pk>/remove/", todo, name="remove-worker"),
    path("fleet/schedules/new/", todo, name="new-schedule"),
    path("fleet/schedules/<int:pk>/", todo, name="schedule"),
    path("fleet/schedules/<int:pk>/run/", todo, name="run-schedule"),
    path("fleet/schedules/<int:pk>/remove/", todo, name="remove-schedule"),
    path("settings/", todo, name="settings"),
    path("settings/members/", todo, name="members"),
    path("settings/members/<int:pk>/link/", todo, name="invite"),
    path("settings/members/<int:pk>/remove/", todo, name="remove-member"),
    path("settings/tokens/", todo, name="tokens"),
    path("settings/tokens/<int:pk>/revoke/", todo, name="revoke-token"),
    path("settings/rules/", todo, name="rules"),
    path("settings/rules/<int:pk>/remove/", todo, name="remove-rule"),
    path("settings/exclusions/", todo, name="exclusions"),
    path("settings/exclusions/<int:pk>/undo/", todo, name="undo-exclusion"),
    path("settings/subscriptions/", todo, name="subscriptions"),
    path("settings/subscriptions/<int:pk>/remove/", todo, name="remove-subscription"),
]

urlpatterns = [
    path("", overview.projects, name="projects"),
    path("new/", todo, name="new-project"),
    path("sign-in/", accounts.SignIn.as_view(), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", accounts.ChangePassword.as_view(), name="change-password"),
    path("password/reset/", accounts.ResetPassword.as_view(), name="reset-password"),
    path("password/set/<uidb64>/<token>/", accounts.SetPassword.as_view(), name="set-password"),
    path("unsubscribe/<slug:secret>/", todo, name="unsubscribe"),
    path("p/<slug:slug>/", include(of_project)),
]
