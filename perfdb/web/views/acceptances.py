"""Accepting a candidate's regressions on its comparison page, and undoing that."""

from collections import defaultdict
from collections.abc import Iterable

from django import forms
from django.http import HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404
from django.template.defaultfilters import pluralize

from perfdb.alerts.undo_acceptance import undo_acceptances
from perfdb.measure.comparison import Accepted, Failed, Row
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.projects.access import Can
from perfdb.results.gate.acceptance import accept, blocking, blocks, tick_of
from perfdb.results.gate.compare import compare_run
from perfdb.web.forms import require_valid
from perfdb.web.project_pages import ProjectRequest, project_page, redirect_done


class AcceptForm(forms.Form):
    """The button that was pressed posts `shown` or `all`, or neither for what is ticked."""

    reason = forms.CharField(max_length=500)
    shown = forms.CharField(required=False)
    all = forms.IntegerField(required=False, min_value=1)


def ticks_shown(cases: Iterable[Row | Failed]) -> list[str]:
    return [tick_of(each) for each in cases if blocks(each)]


def in_batches(acceptances: Iterable[Accepted]) -> list[list[Accepted]]:
    """What one person accepted of one run for one reason is shown, and undone, together."""
    batches = defaultdict(list)
    for each in acceptances:
        batches[each.run, each.actor, each.reason].append(each)
    return list(batches.values())


@project_page(post=Can.MAINTAIN, form_page="../comparison/")
def accept_run(request: ProjectRequest, pk: int) -> HttpResponseBase:
    run = get_object_or_404(request.project.runs, pk=pk)
    asked = require_valid(AcceptForm(request.POST)).cleaned_data
    found = blocking(compare_run(run))
    if asked["all"] is None:
        chosen = set(asked["shown"].split()) or _ticked(request.POST)
        found = [each for each in found if tick_of(each) in chosen]
    elif asked["all"] != len(found):
        raise Conflict(f"the verdict has changed, and {len(found):,} now fail; look at them again")
    count = len(accept(run, found, request.access.actor, asked["reason"]))
    message = (
        f"Accepted {count:,} regression{pluralize(count)}, also for later pushes and the merge."
    )
    return redirect_done(request, message, "comparison", pk)


@project_page(post=Can.MAINTAIN)
def undo(request: ProjectRequest, pk: int) -> HttpResponseBase:
    acceptances = request.project.acceptances
    one = get_object_or_404(acceptances, pk=pk)
    batch = acceptances.filter(run_id=one.run_id, actor=one.actor, reason=one.reason)
    undo_acceptances(request.project.pk, batch, request.access.actor)
    return redirect_done(request, "The acceptance is undone.", "runs")


def _ticked(posted: QueryDict) -> set[str]:
    """Those ticked under another filter, or on another page, come in one field."""
    if ticks := {*posted.getlist("tick"), *posted.get("elsewhere", "").split()}:
        return ticks
    raise InvalidInput("tick what you accept")
