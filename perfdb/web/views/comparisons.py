"""A run against its base, and any two runs, revisions or environments."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.alerts.proof.prove_candidates import judge_and_prove
from perfdb.charts.ratios import RatioAxis
from perfdb.dashboards.from_charts import comparison_panel
from perfdb.measure.comparison import ROW_VERDICTS, Comparison, Failed, Row, Skipped, Unpaired
from perfdb.measure.display import format_case
from perfdb.measure.errors import InvalidInput
from perfdb.measure.overall_verdict import by_metric
from perfdb.projects.access import Can
from perfdb.results.gate.acceptance import blocking
from perfdb.results.gate.compare import compare_chosen
from perfdb.results.suggestions import presets, suggest
from perfdb.web import downloads, query_params
from perfdb.web.dashboard_forms import panel_query
from perfdb.web.project_pages import ProjectRequest, project_page, render_page
from perfdb.web.views.acceptances import in_batches, ticks_shown
from perfdb.web.views.benchmarks import track_choices
from perfdb.web.views.experiments import run_proof

TABLES = {"rows": Row, "failed": Failed, "missing": Unpaired, "new": Unpaired, "skipped": Skipped}
TONES = {"pass": "better", "regression": "worse", "inconclusive": "warning"}
ASKED = ("before", "after", "suite", "environment", "across")
MAX_METRICS = 8


@project_page(Can.VIEW_RUNS)
def of_run(request: ProjectRequest, pk: int) -> HttpResponseBase:
    run = get_object_or_404(request.project.runs.select_related("track", "revision"), pk=pk)
    comparison = judge_and_prove(run)
    may_accept = request.access.can(Can.MAINTAIN) and not run.track.has_history
    return _render_comparison(
        request,
        comparison,
        "comparison",
        run=run,
        acceptable=len(blocking(comparison)) if may_accept else 0,
        accepted=in_batches(comparison.acceptances),
        **run_proof(request.access, run, comparison),
    )


@project_page(Can.VIEW_RUNS)
def chosen(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    asked = {name: query_params.text(request, name) for name in ASKED}
    form: dict[str, Any] = {"asked": asked, "choices": track_choices(project)}
    form["suggestions"] = suggest(project, "")
    if not (asked["before"] and asked["after"]):
        return render_page(request, "compare", presets=presets(project), **form)
    try:
        comparison = compare_chosen(project, **asked)
    except InvalidInput as error:
        return render_page(request, "compare", status=400, problem=error, **form)
    form["metrics"] = by_metric(comparison.rows)[:MAX_METRICS]
    form["paired"] = any(row.paired_with for row in comparison.rows)
    return _render_comparison(request, comparison, "compare", **form)


def _render_comparison(
    request: ProjectRequest, comparison: Comparison, template: str, **context: Any
) -> HttpResponseBase:
    verdict = query_params.choice(request, "verdict", ("", *ROW_VERDICTS))
    rows = [row for row in comparison.rows if verdict in ("", row.verdict)]
    words = query_params.text(request, "q")
    for word in words.lower().split()[:20]:
        rows = [row for row in rows if word in _label(row)]
    tables = {name: getattr(comparison, name) for name in TABLES} | {"rows": rows}
    if downloads.requested_format(request):
        table = query_params.choice(request, "table", TABLES)
        fields = sorted(TABLES[table].__struct_fields__, key=lambda field: field != "series")
        name, columns = f"comparison-{table}", dict[str, Any](downloads.named_columns(*fields))
        if "paired_with" in columns:
            columns["paired_with"] = lambda row: row.paired_with and row.paired_with.params
        return downloads.download(request, name, tables[table], columns)
    page = query_params.paginate(request, tables.pop("rows"))
    comparison.failed.sort(key=lambda failed: not failed.newly)
    context |= {
        name: query_params.paginate(request, cases, 20, name) for name, cases in tables.items()
    }
    if context.get("acceptable"):
        context["shown"] = ticks_shown([*context["failed"], *page])
    return render_page(
        request,
        template,
        comparison=comparison,
        tone=TONES[comparison.verdict],
        verdict=verdict,
        page=page,
        axis=RatioAxis.covering(end for row in page for end in (row.change, row.low, row.high)),
        panel=panel_query(comparison_panel(comparison, words)).urlencode(),
        doubtful=sum(row.doubtful for row in comparison.rows),
        **context,
    )


def _label(row: Row) -> str:
    return f"{format_case(row.name, row.params)} {row.metric} {row.suite} {row.environment}".lower()
