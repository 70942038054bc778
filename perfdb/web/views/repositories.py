"""Naming the repository behind an uploaded suite."""

from django import forms
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.jobs.models import Device, SuiteRepository
from perfdb.jobs.repositories import save_repository
from perfdb.projects.access import Can
from perfdb.web.forms import EditForm, NameListField, post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page

SAVED = "Saved. Workers will confirm and bisect the suite's alerts, open ones too."


class RepositoryForm(EditForm, forms.ModelForm):  # type: ignore[type-arg]
    tags = NameListField(required=False, help_text="A worker must have all of them.")
    device = forms.ChoiceField(choices=[(Device.CPU, "CPU"), (Device.CUDA, "GPU")])

    class Meta:
        model = SuiteRepository
        exclude = ["project"]
        labels = {"location": "Repository"}
        widgets = {name: forms.Textarea({"rows": 2}) for name in ("command", "build")}


@project_page(Can.ADMINISTER, post=Can.ADMINISTER)
def repositories(request: ProjectRequest, pk: int | None = None) -> HttpResponseBase:
    project = request.project
    edited = (
        get_object_or_404(project.repositories, pk=pk) if pk else SuiteRepository(project=project)
    )
    form = RepositoryForm(post_data(request), instance=edited)
    if save_form(form, lambda: save_repository(form.instance)):
        return redirect_done(request, SAVED, "repositories")
    listed = project.repositories.order_by("suite")
    return render_page(request, "settings/repositories", form=form, repositories=listed, editing=pk)


@project_page(post=Can.ADMINISTER)
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    get_object_or_404(request.project.repositories, pk=pk).delete()
    return redirect_done(request, "The repository is removed.", "repositories")
