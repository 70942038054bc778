"""One row for each benchmark, and a benchmark's table of params and metrics."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import urlencode

from django.db.models import QuerySet

from perfdb.alerts.models import Change
from perfdb.dashboards.labels import Labels
from perfdb.measure.display import format_value, size_ratio
from perfdb.projects.models import Project
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.history import tracked_series
from perfdb.results.models import Series, Summary
from perfdb.results.packing import unpack_recent
from perfdb.results.patterns import SeriesName
from perfdb.results.rules import policy_of
from perfdb.results.series_search import (
    SeriesInfo,
    by_benchmark,
    ordered_metrics,
    param_values,
    read_info,
    shared_params,
    with_names,
)

SHIFTS = Change.objects.filter(withdrawn=False, kind__in=Change.SHIFTS)
LATEST_FIRST = ("-run__position", "-run__started_at")
# Most pages are filled from this many series for each of their benchmarks.
USUAL_SERIES = 20
MAX_OPENED_CASES = 12
MAX_CHIPS = 6
MAX_METRICS = 8

Benchmark = tuple[str, str]
"""A suite and a name."""


def first_benchmarks(series: QuerySet[Series], count: int) -> list[Benchmark]:
    """In the order of their first series. Grouping in SQL would sort them all for any page."""
    names = series.values_list("track__suite", "name")
    rows = fetch_rows(names[: USUAL_SERIES * count])
    if len(set(rows)) < count and len(rows) == USUAL_SERIES * count:
        rows = fetch_rows(names)
    return list(dict.fromkeys(rows))[:count]


def benchmark_rows(
    project: Project, matching: QuerySet[Series], benchmarks: Sequence[Benchmark], *, archived: bool
) -> list[dict[str, Any]]:
    """Each row is of the series that match, but its params are those that vary among all."""
    names, suites = {name for _, name in benchmarks}, {suite for suite, _ in benchmarks}
    listed = tracked_series(project).filter(among("track__suite", suites), archived=archived)
    whole = by_benchmark(read_info(with_names(listed, names)))
    ids = [each.id for key in benchmarks for each in whole[key]]
    found = set(matching.filter(among("id", ids)).order_by().values_list("pk", flat=True))
    shown = {key: own for key in benchmarks if (own := [s for s in whole[key] if s.id in found])}
    changes = _largest_changes(shown)
    leads = {key: _lead(own, changes.get(key)) for key, own in shown.items()}
    summaries = Summary.objects.filter(among("series", [lead.id for lead in leads.values()]))
    recent = dict(summaries.values_list("series", "recent"))
    flipping = Summary.objects.filter(among("series", found)).exclude(modes=b"")
    two_mode = set(flipping.values_list("series", flat=True))
    mutes = list(project.rules.filter(mute=True))
    rows = []
    for key, own in shown.items():
        fixed, lead = shared_params(whole[key]), leads[key]
        values = {name: texts for name, texts in param_values(own).items() if name not in fixed}
        metrics, cases = case_table(own, fixed)
        shares = [s.noise / abs(s.level) for s in own if s.noise is not None and s.level]
        full_names = (SeriesName(s.suite, s.environment, s.name, s.params, s.metric) for s in own)
        rows.append(
            {
                "suite": key[0],
                "name": key[1],
                "query": urlencode({"suite": key[0], "name": key[1]}),
                "only": own[0].id if len(whole[key]) == 1 else None,
                "count": len(own),
                "varying": [(k, v[:MAX_CHIPS], len(v[MAX_CHIPS:])) for k, v in values.items()],
                "metrics": metrics,
                "cases": cases[:MAX_OPENED_CASES],
                "case_count": len(cases),
                "environments": sorted({each.environment for each in own}),
                "latest": _span([s for s in own if (s.metric, s.unit) == (lead.metric, lead.unit)]),
                "lead": Labels(whole[key]).of(lead),
                "recent": unpack_recent(recent.get(lead.id, b"")),
                "change": changes.get(key),
                "noise": max(shares, default=None),
                "two_mode": any(each.id in two_mode for each in own),
                "muted": sum(bool(policy_of(mutes, name).muted) for name in full_names)
                if mutes
                else 0,
            }
        )
    return rows


def case_table(
    series: Sequence[SeriesInfo], fixed: Collection[str]
) -> tuple[list[str], list[tuple[str, list[tuple[int, str] | None]]]]:
    """The metrics, and for each case its label and each metric's series id and latest value.

    With too many metrics for columns, each series has a row.
    """
    metrics, labels = ordered_metrics(series), Labels(series, short=False)
    labels.left_out = set(fixed)
    as_columns = len(metrics) <= MAX_METRICS
    if as_columns:
        labels.varying.discard("metric")
    cases: dict[str, dict[str, tuple[int, str]]] = defaultdict(dict)
    for each in series:
        latest = "–" if each.latest is None else format_value(each.latest, each.unit)
        cases[labels.of(each)][each.metric if as_columns else "Latest"] = each.id, latest
    columns = metrics if as_columns else ["Latest"]
    return columns, [(label, [own.get(name) for name in columns]) for label, own in cases.items()]


def _largest_changes(shown: dict[Benchmark, list[SeriesInfo]]) -> dict[Benchmark, Change]:
    """Of each benchmark, the largest among its series' last changes."""
    shifts = SHIFTS.filter(among("series", [each.id for own in shown.values() for each in own]))
    rows = shifts.order_by(*LATEST_FIRST).reverse().values_list("series", "id", "before", "after")
    last = {pk: (size_ratio(a or 0, b or 0), change) for pk, change, a, b in fetch_rows(rows)}
    sizes = {key: [last[s.id] for s in own if s.id in last] for key, own in shown.items()}
    ids = {key: max(own)[1] for key, own in sizes.items() if own}
    found = Change.objects.select_related("series").in_bulk(ids.values())
    return {key: found[pk] for key, pk in ids.items() if pk in found}


def _lead(series: Sequence[SeriesInfo], change: Change | None) -> SeriesInfo:
    """The one that the row's small chart shows: it had that change, or is of the main metric."""
    main = ordered_metrics(series)[0]
    changed = change.series_id if change else None
    return min(series, key=lambda each: (each.id != changed, each.metric != main))


def _span(series: Sequence[SeriesInfo]) -> str:
    values = [each.latest for each in series if each.latest is not None]
    ends = [format_value(end(values), series[0].unit) for end in (min, max) if values]
    # On a phone it wraps after the dash, and nowhere else.
    text = " –\n".join(dict.fromkeys(ends)) or "–"
    return text.replace(" ", "\N{NO-BREAK SPACE}").replace("\n", " ")
