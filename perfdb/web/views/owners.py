"""Owners of series, what a pattern matches, and a person's own alerts across projects."""

from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from perfdb.alerts.models import Owner
from perfdb.alerts.owners import alerts_of, owners_of, save_owner
from perfdb.alerts.triage import assignable
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import VIEW_PRIVATE, Can, own_projects
from perfdb.results.patterns import Pattern, find_matches
from perfdb.web import query_params
from perfdb.web.forms import post_data
from perfdb.web.pattern_forms import PatternForm, save_unless_preview
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page


class OwnerForm(PatternForm):
    class Meta:
        model = Owner
        fields = ["pattern", "environment"]
        help_texts = {"pattern": "Such as cast* or data/*peak_memory."}

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        people = assignable(self.instance.project)
        self.fields["user"] = forms.ModelChoiceField(
            people, to_field_name="username", label="Owner"
        )
        self.order_fields(["pattern", "environment", "user"])

    def store(self) -> None:
        self.instance.user = self.cleaned_data["user"]
        save_owner(self.instance)


@project_page(VIEW_PRIVATE, post=Can.MAINTAIN)
def owners(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    initial = {name: query_params.text(request, name) for name in Pattern._fields}
    initial["user"] = request.user.get_username()
    form = OwnerForm(post_data(request), instance=Owner(project=project), initial=initial)
    if save_unless_preview(form, form.store):
        return redirect_done(request, "Added. Unassigned alerts go to their owners.", "owners")
    page = query_params.paginate(request, owners_of(project))
    return render_page(request, "settings/owners", form=form, page=page)


@project_page(post=Can.MAINTAIN)
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    get_object_or_404(request.project.owners, pk=pk).delete()
    return redirect_done(request, "Deleted. Alerts that are assigned stay so.", "owners")


@project_page(VIEW_PRIVATE)
def matches(request: ProjectRequest) -> HttpResponseBase:
    """The part of a form that its script replaces while someone types."""
    chosen = Pattern(*(query_params.text(request, name)[:500] for name in Pattern._fields))
    found = find_matches(request.project, chosen) if chosen.pattern else None
    return render_page(request, "parts/matches", matches=found)


@never_cache
@require_safe
@login_required
def mine(request: HttpRequest) -> HttpResponse:
    user: Any = request.user
    projects = own_projects(user)
    alerts = alerts_of(user, projects).order_by("-rank", "-pk")
    related = ("project", "assignee", "first_bad", "worst__series__track", "worst__series__summary")
    try:
        page = query_params.paginate(request, alerts.select_related(*related))
    except InvalidInput as error:
        return render(request, "web/problem.html", {"error": error}, status=400)
    owned = Owner.objects.filter(user=user, project__in=projects).select_related("project")
    context = {"page": page, "owned": owned.order_by("project__slug", "pattern")}
    return render(request, "web/mine.html", context)
