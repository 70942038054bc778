"""The installation's page of workers that serve several projects."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.projects.shared_workers import share_worker, shared_workers
from perfdb.web.forms import post_data, save_form


class SharedWorkerForm(forms.Form):
    name = forms.CharField(max_length=200, help_text="Such as the host's name.")
    projects = forms.ModelMultipleChoiceField(
        Project.objects.order_by("slug"), widget=forms.CheckboxSelectMultiple, required=False
    )


@never_cache
@login_required
def workers(request: HttpRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied("Only a superuser can share a worker.")
    form, secrets = SharedWorkerForm(post_data(request)), []
    editing = "edit" in request.POST

    def save() -> None:
        if editing != (form.cleaned_data["name"] in shared_workers()):
            reason = "it has been revoked" if editing else "a shared worker has this name already"
            raise InvalidInput(reason, "name")
        secrets.append(share_worker(**form.cleaned_data))

    if save_form(form, save):
        if editing:
            messages.success(request, "Saved. The worker follows within a minute.")
            return redirect("web:shared-workers")
        form = SharedWorkerForm()
    context = {"form": form, "secret": secrets and secrets[0], "workers": shared_workers()}
    projects = Project.objects.order_by("slug")
    return render(request, "web/shared_workers.html", context | {"projects": projects})
