"""Mapping groups and domains to a project's roles."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.accounts.models import RoleMapping
from perfdb.accounts.providers import sign_in_providers
from perfdb.accounts.role_mappings import add_mapping, remove_mapping
from perfdb.projects.models import Role
from perfdb.web.forms import post_data, save_form
from perfdb.web.project_pages import ProjectRequest, redirect_done, render_page
from perfdb.web.views.members_and_tokens import admin_action, admin_page, redirect_admin


class MappingForm(forms.Form):
    kind = forms.ChoiceField()
    name = forms.CharField(
        max_length=255,
        help_text="Such as example.com, or acme/perf. Map no domain where anyone can get an "
        "address. A person's Account page lists their groups.",
    )
    role = forms.ChoiceField(choices=Role.choices, initial=Role.VIEWER)

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        kinds = [RoleMapping.Kind(key) for key in (*sign_in_providers(), RoleMapping.Kind.DOMAIN)]
        self.fields["kind"] = forms.ChoiceField(choices=[(each, each.label) for each in kinds])


@admin_page
def mappings(request: ProjectRequest) -> HttpResponseBase:
    form = MappingForm(post_data(request))
    if save_form(form, lambda: add_mapping(request.project, **form.cleaned_data)):
        return redirect_done(request, "Saved. It applies when people next sign in.", "mappings")
    listed = request.project.role_mappings.order_by("kind", "name")
    return render_page(request, "settings/mappings", form=form, mappings=listed)


@admin_action
def remove(request: ProjectRequest, pk: int) -> HttpResponseBase:
    remove_mapping(get_object_or_404(request.project.role_mappings, pk=pk), request.access.visitor)
    messages.success(request, "The mapping is removed, with the roles that it gave.")
    return redirect_admin(request, "mappings")
