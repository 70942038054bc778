"""Creating a project, and its own settings."""

from copy import copy
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from perfdb.alerts.project_settings import save_settings
from perfdb.maintenance.delete_project import delete_project
from perfdb.notify.subscriptions import subscribe_creator
from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.projects.links import page_url
from perfdb.projects.models import Project
from perfdb.results.tracks import lacks_default_branch
from perfdb.web.forms import EditForm, NameListField, UrlField, post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, render_page

NO_DEFAULT_BRANCH = "There is no default branch now, so runs that name no branch are candidates."


class ProjectForm(EditForm, forms.ModelForm):  # type: ignore[type-arg]
    """Every editable field, so that a new one appears here with no more work."""

    tracked_branches = NameListField(
        help_text="Names or glob patterns, separated by commas. Other branches are candidates. "
        "A branch that you add takes its earlier runs into its history. One that you remove keeps "
        "its history, and its open alerts are withdrawn."
    )

    class Meta:
        model = Project
        exclude = ["slug", "created_at"]
        field_classes = {"repository_url": UrlField}
        labels = {
            "repository_url": "Repository page",
            "experiment_minutes": "Minutes of experiments a day",
            "proof_wait_minutes": "Minutes to wait for proof",
            "candidate_experiments": "Code that workers may run to prove a candidate",
            "keep_samples_days": "Days to keep samples",
            "keep_logs_days": "Days to keep logs",
            "keep_candidates_days": "Days to keep candidates",
        }
        help_texts = {
            "public": "Anyone may read it, except for its logs, host names and email addresses.",
            "default_branch": "Where runs with no branch go. It is always tracked. Left empty, it "
            "becomes main or master, whichever posts first.",
        }

    def store(self) -> None:
        changed = {name: self.cleaned_data[name] for name in self.changed_data}
        save_settings(self.instance.pk, changed)


class NewProjectForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Project
        fields = ["slug", "name", "public"]
        help_texts = ProjectForm.Meta.help_texts | {
            "slug": "Its name in addresses and commands. It cannot be changed."
        }


class DeleteForm(forms.Form):
    slug = forms.CharField(max_length=200, widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, data: Any, project: Project) -> None:
        super().__init__(data)
        self.project, self.fields["slug"].label = project, f"Type {project.slug} to go on"

    def clean_slug(self) -> str:
        if self.cleaned_data["slug"] != self.project.slug:
            raise forms.ValidationError("That is not this project's slug.")
        return self.project.slug


@login_required
def new_project(request: HttpRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied("Only a superuser can create a project.")
    form = NewProjectForm(post_data(request))
    if save_form(form, form.save):
        subscribe_creator(form.instance, request.user)
        return redirect("web:overview", form.instance.slug)
    return render(request, "web/new_project.html", {"form": form})


@project_page(VIEW_PRIVATE, post=Can.ADMINISTER)
def general(request: ProjectRequest) -> HttpResponseBase:
    slug = request.project.slug
    # A form writes to its instance even when it is refused, and the page's frame shows the project.
    form = ProjectForm(post_data(request), instance=copy(request.project))
    if save_form(form, form.store):
        messages.success(request, "The settings are saved.")
        request.project.refresh_from_db()
        if lacks_default_branch(request.project):
            messages.warning(request, NO_DEFAULT_BRANCH)
        return redirect("web:settings", slug)
    badge = f"[![perfdb]({page_url('badge', slug)})]({page_url('overview', slug)})"
    return render_page(request, "settings/general", form=form, badge=badge)


@project_page(Can.ADMINISTER, post=Can.ADMINISTER)
def delete(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    form = DeleteForm(post_data(request), project)
    if save_form(form, lambda: delete_project(project)):
        messages.success(request, f"The project {project.slug} is deleted.")
        return redirect("web:projects")
    return render_page(request, "settings/delete", form=form, runs=project.runs.count())
