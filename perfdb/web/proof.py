"""Starting experiments from the pages, and what the templates under web/proof/ show."""

from typing import Any, get_args

from django import forms, template
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from perfdb.alerts.models import Alert, Proof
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

register = template.Library()

TONES: dict[str | None, str] = {
    Proof.CONFIRMED: "worse",
    Proof.ENVIRONMENT: "warning",
    Proof.NOT_REPRODUCED: "better",
}


class StartForm(forms.Form):
    goal = forms.ChoiceField(choices=[(goal, goal) for goal in get_args(Goal)])


@project_page(post=Can.MAINTAIN)
def start_on_alert(request: HttpRequest, access: Access, pk: int) -> HttpResponseBase:
    _start(request, start_for_alert, access, get_object_or_404(access.project.alerts, pk=pk))
    return redirect("web:alert", access.project.slug, pk)


@project_page(post=Can.MAINTAIN)
def start_on_run(request: HttpRequest, access: Access, pk: int) -> HttpResponseBase:
    run = get_object_or_404(access.project.runs, pk=pk)
    if not access.can(needed_for(run)):
        raise PermissionDenied("Only an admin may have a worker run a candidate's code.")
    _start(request, start_for_run, access, run)
    return redirect("web:comparison", access.project.slug, pk)


def _start(request: HttpRequest, start: Any, access: Access, about: Alert | Run) -> None:
    goal = valid(StartForm(request.POST)).cleaned_data["goal"]
    try:
        start(access, about, goal)
        messages.success(request, "The experiment is queued.")
    except Conflict as refusal:
        messages.error(request, f"No experiment was started: {refusal.reason}.")


@register.simple_tag
def alert_proof(alert: Alert, access: Access) -> dict[str, Any]:
    goals = goals_for_alert(alert) if access.can(Can.MAINTAIN) else []
    return _context(evidence_of_alert(alert), goals)


@register.simple_tag
def run_proof(run: Run, comparison: Comparison, access: Access) -> dict[str, Any]:
    goals = goals_for_run(comparison) if access.can(needed_for(run)) else []
    return _context(evidence_of_run(run), goals)


@register.filter
def proof_tone(verdict: str | None) -> str:
    return TONES.get(verdict, "neutral")


def _context(evidence: Evidence, goals: list[Goal]) -> dict[str, Any]:
    waiting = {each.goal for each in evidence.pending}
    return {"evidence": evidence, "goals": [goal for goal in goals if goal not in waiting]}
