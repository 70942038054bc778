"""Credentials for private repositories and package indexes. No page shows one again."""

from django import forms
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.views.decorators.debug import sensitive_post_parameters

from perfdb.jobs.credentials import save_credential
from perfdb.jobs.models import Credential
from perfdb.projects.access import Can
from perfdb.web.forms import post_data, save_form
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done, render_page


class SecretText(forms.Textarea):
    def format_value(self, value: object) -> None:
        """A refused form comes back without it."""


class CredentialForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Credential
        fields = ["url", "username", "secret"]
        labels = {"url": "Address", "username": "User name", "secret": "Token, password or key"}
        widgets = {
            "url": forms.TextInput,
            "username": forms.TextInput,
            "secret": SecretText({"rows": 3, "autocomplete": "off", "spellcheck": "false"}),
        }


@sensitive_post_parameters()
@project_page(Can.ADMINISTER, post=Can.ADMINISTER)
def credentials(request: ProjectRequest) -> HttpResponseBase:
    form = CredentialForm(post_data(request))
    if save_form(form, lambda: save_credential(request.project, **form.cleaned_data)):
        return redirect_done(request, "The credential is saved.", "credentials")
    listed = request.project.credentials.values("pk", "url", "updated_at").order_by("url")
    return render_page(request, "settings/credentials", form=form, credentials=listed)


@project_page(post=Can.ADMINISTER)
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    get_object_or_404(request.project.credentials, pk=pk).delete()
    return redirect_done(request, "The credential is removed.", "credentials")
