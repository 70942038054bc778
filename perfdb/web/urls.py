from django.contrib.auth.views import LogoutView
from django.urls import include, path

from perfdb.web.views import (
    acceptances,
    accounts,
    alerts,
    badge,
    benchmarks,
    comparisons,
    environments,
    experiments,
    fleet,
    members_and_tokens,
    overview,
    repositories,
    rules_and_exclusions,
    runs,
    schedules,
    series,
    settings,
    subscriptions,
)

app_name = "web"

project_routes = [
    path("", overview.overview, name="overview"),
    path("badge.svg", badge.badge, name="badge"),
    path("alerts/", alerts.inbox, name="alerts"),
    path("alerts/triage/", alerts.apply_triage, name="triage"),
    path("alerts/<int:pk>/", alerts.alert, name="alert"),
    path("alerts/<int:pk>/experiment/", experiments.start_on_alert, name="alert-experiment"),
    path("benchmarks/", benchmarks.benchmarks, name="benchmarks"),
    path("series/<int:pk>/", series.series, name="series"),
    path("series/<int:pk>/chart.json", series.chart_json, name="chart-data"),
    path("series/<int:pk>/archive/", series.archive, name="archive"),
    path("series/<int:pk>/merge/", series.merge, name="merge"),
    path("runs/", runs.runs, name="runs"),
    path("runs/<int:pk>/", runs.run, name="run"),
    path("runs/<int:pk>/comparison/", comparisons.of_run, name="comparison"),
    path("runs/<int:pk>/accept/", acceptances.accept_run, name="accept"),
    path("acceptances/<int:pk>/undo/", acceptances.undo, name="undo-acceptance"),
    path("runs/<int:pk>/experiment/", experiments.start_on_run, name="run-experiment"),
    path("compare/", comparisons.chosen, name="compare"),
    path("fleet/", fleet.fleet, name="fleet"),
    path("fleet/jobs/<int:pk>/", fleet.job, name="job"),
    path("fleet/jobs/<int:pk>/cancel/", fleet.cancel_job, name="cancel-job"),
    path("fleet/workers/<int:pk>/remove/", fleet.remove_worker, name="remove-worker"),
    path("fleet/schedules/new/", schedules.edit, name="new-schedule"),
    path("fleet/schedules/<int:pk>/", schedules.edit, name="schedule"),
    path("fleet/schedules/<int:pk>/run/", schedules.run, name="run-schedule"),
    path("fleet/schedules/<int:pk>/remove/", schedules.remove, name="remove-schedule"),
    path("settings/", settings.general, name="settings"),
    path("settings/members/", members_and_tokens.members, name="members"),
    path("settings/members/<int:pk>/link/", members_and_tokens.invite, name="invite"),
    path(
        "settings/members/<int:pk>/remove/", members_and_tokens.remove_member, name="remove-member"
    ),
    path("settings/tokens/", members_and_tokens.tokens, name="tokens"),
    path("settings/tokens/<int:pk>/revoke/", members_and_tokens.revoke, name="revoke-token"),
    path("settings/repositories/", repositories.repositories, name="repositories"),
    path("settings/repositories/<int:pk>/", repositories.repositories, name="repository"),
    path("settings/repositories/<int:pk>/remove/", repositories.remove, name="remove-repository"),
    path("settings/rules/", rules_and_exclusions.rules, name="rules"),
    path("settings/rules/<int:pk>/remove/", rules_and_exclusions.remove_rule, name="remove-rule"),
    path("settings/environments/", environments.environments, name="environments"),
    path("settings/environments/<int:pk>/undo/", environments.undo, name="undo-environment-merge"),
    path("settings/exclusions/", rules_and_exclusions.exclusions, name="exclusions"),
    path("settings/exclusions/<int:pk>/undo/", rules_and_exclusions.undo, name="undo-exclusion"),
    path("settings/subscriptions/", subscriptions.subscriptions, name="subscriptions"),
    path(
        "settings/subscriptions/<int:pk>/remove/", subscriptions.remove, name="remove-subscription"
    ),
]

urlpatterns = [
    path("", overview.projects, name="projects"),
    path("new/", settings.new_project, name="new-project"),
    path("sign-in/", accounts.SignIn.as_view(), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", accounts.ChangePassword.as_view(), name="change-password"),
    path("password/reset/", accounts.ResetPassword.as_view(), name="reset-password"),
    path("password/set/<uidb64>/<token>/", accounts.SetPassword.as_view(), name="set-password"),
    path("unsubscribe/<slug:secret>/", subscriptions.unsubscribe, name="unsubscribe"),
    path("p/<slug:slug>/", include(project_routes)),
]
