"""Proof of an alert, or of a run's comparison: what was found, and asking a worker for more."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from perfdb.alerts.models import Alert
from perfdb.alerts.proof.planning import goals_for_alert, goals_for_run
from perfdb.alerts.proof.reading import Evidence, evidence_of_alert, evidence_of_run
from perfdb.alerts.proof.starting import needed_for, start_for_alert, start_for_run
from perfdb.measure.errors import Conflict
from perfdb.measure.experiments import Goal
from perfdb.projects.access import Access, Can
from perfdb.results.gate.report import Comparison
from perfdb.results.models import Run
from perfdb.web.access import project_page
from perfdb.web.forms import valid


class StartForm(forms.Form):
    goal = forms.ChoiceField(choices=[(goal, goal) for goal in get_args(Goal)])


def alert_proof(access: Access, alert: Alert) -> dict[str, Any]:
    """The context of `parts/proof.html`."""
    goals = goals_for_alert(alert) if access.can(Can.MAINTAIN) else []
    action = reverse("web:alert-experiment", args=[access.project.slug, alert.pk])
    return _offer(evidence_of_alert(alert), goals, action)


def run_proof(access: Access, run: Run, comparison: Comparison) -> dict[str, Any]:
    goals = goals_for_run(comparison) if access.can(needed_for(run)) else []
    action = reverse("web:run-experiment", args=[access.project.slug, run.pk])
    return _offer(evidence_of_run(run), goals, action)


def _offer(evidence: Evidence, goals: list[Goal], action: str) -> dict[str, Any]:
    waiting = {each.goal for each in evidence.pending}
    offered = [goal for goal in goals if goal not in waiting]
    return {"evidence": evidence, "goals": offered, "action": action}


@project_page(post=Can.MAINTAIN)
def start_on_alert(request: HttpRequest, access: Access, pk: int) -> HttpResponseBase:
    alert = get_object_or_404(access.project.alerts, pk=pk)
    _start(request, partial(start_for_alert, access, alert))
    return redirect("web:alert", access.project.slug, pk)


@project_page(post=Can.MAINTAIN, form_page="../comparison/")
def start_on_run(request: HttpRequest, access: Access, pk: int) -> HttpResponseBase:
    run = get_object_or_404(access.project.runs, pk=pk)
    if not access.can(needed_for(run)):
        raise PermissionDenied("Only an admin may have a worker run a candidate's code.")
    _start(request, partial(start_for_run, access, run))
    return redirect("web:comparison", access.project.slug, pk)


def _start(request: HttpRequest, start: Callable[[Goal], object]) -> None:
    goal = valid(StartForm(request.POST)).cleaned_data["goal"]
    try:
        start(goal)
        messages.success(request, "The experiment is queued.")
    except Conflict as refusal:
        messages.error(request, f"No experiment was started: {refusal.reason}.")
