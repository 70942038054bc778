"""The list of runs, and what one run holds."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from perfdb.jobs.models import JobOutput
from perfdb.measure.display import case_order, format_value
from perfdb.measure.document import Entry
from perfdb.measure.measurements import canonical_params
from perfdb.projects.access import VIEW_PRIVATE, Can
from perfdb.results.bulk import among, batched
from perfdb.results.gate.find_base import revisions_named
from perfdb.results.history import search
from perfdb.results.models import Result, Run, Series
from perfdb.results.packing import case_key, unpack_floats, unpack_ids, unpack_notes
from perfdb.results.paging import by_key
from perfdb.results.public_fields import visible
from perfdb.results.run_dates import DATED_BY
from perfdb.results.system_info import flatten
from perfdb.web import downloads, query_params
from perfdb.web.project_pages import ProjectRequest, project_page, render_page
from perfdb.web.views.benchmarks import track_choices

MAX_FACTS = 200
MAX_SECTIONS = 30
# Facts carry no unit. These are the ones that perfdb records in bytes, and those that say so.
IN_BYTES = re.compile(
    r"memory\.(total|limit)|(.*\.)?(memory(_used|_available)?|process_peak_rss|(\w*_)?n?bytes)"
)
OPEN_SECTIONS = ("", "cpu", "gpus", "software", "platform")

RUN_COLUMNS = downloads.named_columns(
    *("id", "kind", "track.suite", "track.environment", "branch", "commit", "base"),
    *("pull_request", "started_at", "hardware", "result_count", "failure_count"),
    *("host_factor", "hostname", "commit_time"),
)
RESULT_COLUMNS = downloads.named_columns(
    *("series_id", "series.name", "series.params", "series.metric", "series.unit", "value")
)


class ResultRow(NamedTuple):
    result: Result
    samples: list[float]
    note: Entry | None
    """On the first row of its case only."""

    @property
    def extras(self) -> list[tuple[str, str]]:
        return _facts(self.note.extras) if self.note else []


@project_page(Can.VIEW_RUNS)
def runs(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    found = query_params.filter_by(
        request,
        project.runs.select_related("track", "revision"),
        suite="track__suite",
        environment="track__environment",
    )
    if kind := query_params.choice(request, "kind", ("", "history", "candidate")):
        found = (found.exclude if kind == "history" else found.filter)(track__branch="")
    if name := query_params.text(request, "q"):
        # Not one OR, which would keep the search for a commit from using its index.
        revisions = list(revisions_named(project, name))
        work = Q(branch=name) | Q(pull_request=name.removeprefix("#") or name)
        found = found.filter(Q(revision__in=revisions) if revisions else work)
    by = query_params.choice(request, "by", DATED_BY)
    found = query_params.date_range(request).narrow(found, by=by)
    if downloads.requested_format(request):
        return downloads.download(request, "runs", found.order_by("-pk"), RUN_COLUMNS)
    page = query_params.newest(request, found)
    return render_page(request, "runs", page=page, kind=kind, by=by, choices=track_choices(project))


@project_page(Can.VIEW_RUNS)
def run(request: ProjectRequest, pk: int) -> HttpResponseBase:
    related = ("track", "revision", "detail", "packed", "exclusion")
    found = get_object_or_404(request.project.runs.select_related(*related), pk=pk)
    ids = unpack_ids(found.packed.series_ids).tolist()
    series = search(Series.objects.filter(among("id", ids)), query_params.text(request, "q"))
    failures = sorted(
        found.failures.order_by("pk"), key=lambda f: (f.kind, case_order(f.name, f.params))
    )
    if downloads.requested_format(request):
        name = f"run-{pk}"
        if query_params.choice(request, "table", ("results", "failures")) == "results":
            return downloads.download(request, name, _results(found, series), RESULT_COLUMNS)
        columns = downloads.named_columns("kind", "name", "params", "metric", "reason")
        return downloads.download(request, f"{name}-failures", failures, columns)

    ordered = series.order_by("sort_key", "pk").values_list("pk", flat=True)
    page = query_params.paginate(request, ordered, 100)
    job = found.jobs.first() if request.access.can(VIEW_PRIVATE) else None
    return render_page(
        request,
        "run",
        run=found,
        page=page,
        rows=list(_result_rows(found, Series.objects.filter(pk__in=list(page)))),
        failures=query_params.paginate(request, failures, 20, "failures"),
        system=_sections(visible(request.access, found.detail.system, "system")),
        job=job,
        traced=job and JobOutput.objects.filter(job=job, trace__isnull=False).exists(),
    )


def _results(run: Run, series: QuerySet[Series]) -> Iterator[Result]:
    """Without a join, which takes quadratic time while PostgreSQL believes the tables empty."""
    size = downloads.BATCH_ROWS
    for batch in batched(by_key(series.order_by("sort_key", "pk"), size), lambda _: 1, size):
        stored = Result.objects.filter(among("series", [each.pk for each in batch]), run=run)
        results = {result.series_id: result for result in stored}
        for each in batch:
            if result := results.get(each.pk):
                result.series = each
                yield result


def _result_rows(run: Run, series: QuerySet[Series]) -> Iterator[ResultRow]:
    results = list(_results(run, series))
    names = {result.series.name for result in results}
    notes = {
        case_key(note.name, canonical_params(note.params)): note
        for note in unpack_notes(run.detail.notes)
        if note.name in names
    }
    for result in results:
        samples = unpack_floats(result.samples).tolist()
        yield ResultRow(result, sorted(samples), notes.pop(result.series.case_key, None))


def _sections(system: dict[str, Any]) -> list[tuple[str, list[tuple[str, str]], bool]]:
    """Each one's name, its facts and whether it starts open. Loose facts come first, unnamed."""
    nested = {name: part for name, part in system.items() if name and isinstance(part, dict | list)}
    parts = nested | {"": {name: part for name, part in system.items() if name not in nested}}
    names = [name for name in OPEN_SECTIONS if name in parts]
    names += sorted(parts.keys() - set(names))[:MAX_SECTIONS]
    return [
        (name, facts, name in OPEN_SECTIONS)
        for name in names
        if (facts := _facts(parts[name], name))
    ]


def _facts(tree: object, section: str = "") -> list[tuple[str, str]]:
    facts = islice((fact for fact in flatten(tree) if fact[1] != []), MAX_FACTS)
    return [(path, _fact_text(f"{section}.{path}".strip("."), value)) for path, value in facts]


def _fact_text(path: str, value: Any) -> str:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if is_number and abs(value) < 2**64 and IN_BYTES.fullmatch(path):
        return format_value(value, "B")
    return ", ".join(map(str, value if isinstance(value, list) else [value]))
