"""Connecting the project's repository, and opening an alert's issue there."""

from typing import Any

from django import forms
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.views.decorators.debug import sensitive_post_parameters

from perfdb.alerts.models import Alert
from perfdb.forges import connections
from perfdb.forges.issues import issue_state
from perfdb.forges.models import Connection
from perfdb.forges.queue import ask_for_issue
from perfdb.projects.access import VIEW_PRIVATE, Access, Can
from perfdb.web.forms import EditForm, NameListField, post_data, require_valid, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page
from perfdb.web.triage_form import saving_typed
from perfdb.web.views.credentials import SecretText

MAX_TASKS = 20


class SignInForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Connection
        fields = connections.SIGN_IN_FIELDS
        labels = {
            "kind": "Forge",
            "url": "Repository page",
            "api_url": "API address",
            "app_id": "App ID",
            "secret": "Token, or the App's private key",
        }
        widgets = {"secret": SecretText({"rows": 2, "autocomplete": "off", "spellcheck": "false"})}

    field_order = ["kind", "url", "secret"]


class OptionsForm(EditForm, forms.ModelForm):  # type: ignore[type-arg]
    required_suites = NameListField(
        required=False, help_text="The status is pending until each of them has a result."
    )

    class Meta:
        model = Connection
        fields = connections.OPTION_FIELDS
        labels = {
            "open_issues": "Open an issue",
            "inconclusive_fails": "An inconclusive verdict fails the status",
            "share_private": "Share what is private",
        }


@sensitive_post_parameters()
@project_page(Can.ADMINISTER, post=Can.ADMINISTER)
def forge(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    connection = connections.connection_of(project)
    initial = {"url": project.repository_url}
    if connection:
        initial = {name: getattr(connection, name) for name in ("kind", "url", "api_url", "app_id")}
    form = SignInForm(post_data(request), initial=initial)
    if save_form(form, lambda: connections.connect(project, **form.cleaned_data)):
        return redirect_done(request, "The repository is connected.", "forge")
    context: dict[str, Any] = {"form": form, "connection": connection}
    if connection:
        context["tasks"] = list(connections.recent_tasks(connection)[:MAX_TASKS])
        context["failing"] = connection.tasks.exclude(error="").count()
        context["options"] = OptionsForm(instance=connection)
    return render_page(request, "settings/forge", **context)


@project_page(post=Can.ADMINISTER, form_page="../../")
def save_options(request: ProjectRequest, pk: int) -> HttpResponseBase:
    form = require_valid(OptionsForm(request.POST, instance=_connection(request, pk)))
    connections.save_options(form.instance)
    return redirect_done(request, "The options are saved.", "forge")


@project_page(post=Can.ADMINISTER)
def retry(request: ProjectRequest, pk: int) -> HttpResponseBase:
    connections.retry_now(_connection(request, pk))
    return redirect_done(request, "What failed is being tried again.", "forge")


@project_page(post=Can.ADMINISTER)
def disconnect(request: ProjectRequest, pk: int) -> HttpResponseBase:
    _connection(request, pk).delete()
    return redirect_done(request, "The repository is disconnected.", "forge")


@project_page(post=Can.MAINTAIN)
def open_issue(request: ProjectRequest, pk: int) -> HttpResponseBase:
    alert = get_object_or_404(request.project.alerts, pk=pk)
    with saving_typed(request, alert):
        ask_for_issue(alert)
    return redirect_done(request, "The issue is being opened.", "alert", pk)


def issue_context(access: Access, alert: Alert) -> dict[str, Any]:
    """For an alert's page."""
    if not (access.can(VIEW_PRIVATE) and (issue := issue_state(alert))):
        return {}
    return {"issue": issue, "unresolved": alert.is_unresolved}


def _connection(request: ProjectRequest, pk: int) -> Connection:
    return get_object_or_404(Connection, project=request.project, pk=pk)
