"""A run against its base, and any two runs, revisions or environments."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from perfdb.charts.ratios import RatioAxis
from perfdb.measure.display import format_case, short_commit
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import Access, Can
from perfdb.results.gate.acceptance import accept
from perfdb.results.gate.compare import compare_chosen
from perfdb.results.gate.report import Comparison, Failed, Row, Skipped, Unpaired
from perfdb.results.gate.stored_verdicts import judge_run
from perfdb.results.gate.verdict import RANKS
from perfdb.web import downloads, query
from perfdb.web.access import project_page, show
from perfdb.web.forms import valid
from perfdb.web.views.benchmarks import track_choices
from perfdb.web.views.experiments import run_proof

TABLES = {"rows": Row, "failed": Failed, "missing": Unpaired, "new": Unpaired, "skipped": Skipped}
TONES = {"pass": "better", "regression": "worse", "inconclusive": "warning"}
SUGGESTED_RUNS = 100


class AcceptForm(forms.Form):
    reason = forms.CharField(max_length=500)


@project_page(Can.VIEW_RUNS)
def of_run(request: HttpRequest, access: Access, pk: int) -> HttpResponseBase:
    run = get_object_or_404(access.project.runs.select_related("track", "revision"), pk=pk)
    comparison = judge_run(run)
    acceptable = comparison.verdict == "regression" and access.can(Can.MAINTAIN)
    context = {"run": run, "acceptable": acceptable, **run_proof(access, run, comparison)}
    return _present(request, access, comparison, "comparison", **context)


@project_page(post=Can.MAINTAIN, form_page="../comparison/")
def accept_run(request: HttpRequest, access: Access, pk: int) -> HttpResponseBase:
    run = get_object_or_404(access.project.runs, pk=pk)
    reason = valid(AcceptForm(request.POST)).cleaned_data["reason"]
    accept(run, judge_run(run), access.actor, reason, query.numbers(request.POST, "series"))
    messages.success(request, "Accepted. That holds for later pushes, and after the merge.")
    return redirect("web:comparison", access.project.slug, pk)


@project_page(Can.VIEW_RUNS)
def chosen(request: HttpRequest, access: Access) -> HttpResponseBase:
    project = access.project
    asked = {n: query.text(request, n) for n in ("before", "after", "suite", "environment")}
    choices = track_choices(project)
    commits = project.runs.order_by("-pk").values_list("commit", flat=True)[:SUGGESTED_RUNS]
    suggestions = [
        *dict.fromkeys(short_commit(commit) for commit in commits if commit),
        *(f"environment:{name}" for name in choices["environment"]),
    ]
    form: dict[str, Any] = {"asked": asked, "choices": choices, "suggestions": suggestions}
    if not (asked["before"] and asked["after"]):
        return show(request, access, "compare", **form)
    try:
        comparison = compare_chosen(project, **asked)
    except InvalidInput as error:
        return show(request, access, "compare", status=400, problem=error, **form)
    return _present(request, access, comparison, "compare", **form)


def _present(
    request: HttpRequest, access: Access, comparison: Comparison, template: str, **context: Any
) -> HttpResponseBase:
    verdict = query.choice(request, "verdict", ("", *RANKS))
    rows = [row for row in comparison.rows if verdict in ("", row.verdict)]
    for word in query.text(request, "q").lower().split()[:20]:
        rows = [row for row in rows if word in _label(row)]
    tables = {name: getattr(comparison, name) for name in TABLES} | {"rows": rows}
    if downloads.wanted(request):
        table = query.choice(request, "table", TABLES)
        columns = downloads.plain(*TABLES[table].__struct_fields__)
        name = f"comparison-{table}"
        return downloads.download(request, access, name, tables[table], columns)
    page = query.paged(request, tables.pop("rows"))
    comparison.failed.sort(key=lambda failed: not failed.newly)
    context |= {name: query.paged(request, cases, 20, name) for name, cases in tables.items()}
    return show(
        request,
        access,
        template,
        comparison=comparison,
        tone=TONES[comparison.verdict],
        verdict=verdict,
        page=page,
        axis=RatioAxis.covering(end for row in page for end in (row.change, row.low, row.high)),
        doubtful=sum(row.doubtful for row in comparison.rows),
        **context,
    )


def _label(row: Row) -> str:
    return f"{format_case(row.name, row.params)} {row.metric} {row.suite} {row.environment}".lower()
