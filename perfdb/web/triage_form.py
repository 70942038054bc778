"""An alert's page is one form, so that no button loses what was typed beside another."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from django import forms
from django.db import transaction

from perfdb.alerts.models import Alert
from perfdb.alerts.triage import Triage, triage
from perfdb.web.forms import EditForm, UrlField, require_valid
from perfdb.web.project_pages import ProjectRequest

NOBODY = "(nobody)"


class TriageForm(EditForm, forms.Form):
    state = forms.ChoiceField(choices=Alert.State.choices, required=False)
    assignee = forms.CharField(max_length=150, required=False)
    link = UrlField(max_length=500, required=False)
    comment = forms.CharField(max_length=10_000, required=False)

    def steps(self) -> Triage:
        """Only what was changed. An empty link clears it, and an empty assignee is no choice."""
        given = {name: self.cleaned_data[name] for name in self.changed_data}
        if self.data.get("link") == "" and "initial-link" not in self.data:
            given["link"] = ""
        if given.get("assignee") == NOBODY:
            given["assignee"] = None
        return cast(Triage, given)


def typed_steps(request: ProjectRequest) -> Triage:
    steps = require_valid(TriageForm(request.POST)).steps()
    if "assign_to_me" in request.POST:
        steps["assignee"] = request.user.get_username()
    return steps


@contextmanager
def saving_typed(request: ProjectRequest, alert: Alert) -> Iterator[None]:
    """For a button that does something else. If that is refused, the text is shown again."""
    steps = typed_steps(request)
    with transaction.atomic():
        if steps:
            triage(alert, request.access.actor, steps)
        yield
