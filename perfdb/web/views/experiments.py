"""Proof of an alert, or of a run's comparison: what was found, and asking a worker for more."""

from typing import Any, get_args

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse

from perfdb.alerts.models import Alert
from perfdb.alerts.proof.evidence import Evidence, evidence_of_alert, evidence_of_run
from perfdb.alerts.proof.planning import goals_for_alert, goals_for_run
from perfdb.alerts.proof.start_experiment import needed_for, start_for_alert, start_for_run
from perfdb.measure.comparison import Comparison
from perfdb.measure.experiments import Goal
from perfdb.projects.access import Access, Can
from perfdb.results.models import Run
from perfdb.web.forms import require_valid
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done
from perfdb.web.triage_form import saving_typed


class StartForm(forms.Form):
    goal = forms.ChoiceField(choices=[(goal, goal) for goal in get_args(Goal)])


def alert_proof(access: Access, alert: Alert) -> dict[str, Any]:
    """The context of `parts/proof.html`."""
    goals = goals_for_alert(alert) if access.can(Can.MAINTAIN) else []
    action = reverse("web:alert-experiment", args=[access.project.slug, alert.pk])
    return _proof_context(evidence_of_alert(alert), goals, action)


def run_proof(access: Access, run: Run, comparison: Comparison) -> dict[str, Any]:
    goals = goals_for_run(run, comparison) if access.can(needed_for(run)) else []
    action = reverse("web:run-experiment", args=[access.project.slug, run.pk])
    return _proof_context(evidence_of_run(run), goals, action)


def _proof_context(evidence: Evidence, goals: list[Goal], action: str) -> dict[str, Any]:
    waiting = {each.goal for each in evidence.pending}
    offered = [goal for goal in goals if goal not in waiting]
    return {"evidence": evidence, "goals": offered, "action": action}


@project_page(post=Can.MAINTAIN)
def start_on_alert(request: ProjectRequest, pk: int) -> HttpResponseBase:
    alert = get_object_or_404(request.project.alerts, pk=pk)
    goal = require_valid(StartForm(request.POST)).cleaned_data["goal"]
    with saving_typed(request, alert):
        start_for_alert(request.access, alert, goal)
    return redirect_done(request, "The experiment is queued.", "alert", pk)


@project_page(post=Can.MAINTAIN, form_page="../comparison/")
def start_on_run(request: ProjectRequest, pk: int) -> HttpResponseBase:
    run = get_object_or_404(request.project.runs, pk=pk)
    if not request.access.can(needed_for(run)):
        raise PermissionDenied("Only an admin may have a worker run a candidate's code.")
    start_for_run(request.access, run, require_valid(StartForm(request.POST)).cleaned_data["goal"])
    return redirect_done(request, "The experiment is queued.", "comparison", pk)
