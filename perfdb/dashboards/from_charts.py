"""The panel that "Add to dashboard" offers for a chart that is not a panel."""

from collections.abc import Sequence
from operator import attrgetter

from perfdb.dashboards.panels import MAX_SEARCH_CHARS, Panel
from perfdb.measure.comparison import Comparison, Row
from perfdb.results.models import Series
from perfdb.results.series_search import MAX_PARAMS


def series_panel(series: Sequence[Series], *, log: bool = False) -> Panel:
    """The narrowest search that finds a chart's series, in whichever environment is shown."""
    keys = [key for key in sorted(series[0].params) if all(key in each.params for each in series)]
    params = dict.fromkeys(f"{key}={each.params[key]}" for key in keys for each in series)
    return Panel(
        "history",
        suite=_common(series, "track.suite"),
        name=_common(series, "name"),
        metric=_common(series, "metric"),
        branch=_common(series, "track.branch"),
        params=tuple(params)[:MAX_PARAMS],
        scale="log" if log else "auto",
    )


def comparison_panel(comparison: Comparison, q: str) -> Panel:
    """The change since its base. Sides that are not two commits, such as a CPU and a GPU, give a
    mean for each environment."""
    rows, base = comparison.rows, comparison.base and comparison.base.commit
    suite, q = _common(rows, "suite"), q[:MAX_SEARCH_CHARS]
    if not base or base == comparison.head.commit or any(row.paired_with for row in rows):
        return Panel("history", q=q, suite=suite, geomean=True)
    return Panel("grid", q=q, suite=suite, environment=_common(rows, "environment"), baseline=base)


def _common(items: Sequence[Series | Row], field: str) -> str:
    """Empty if they differ in it."""
    values = set(map(attrgetter(field), items))
    return str(values.pop()) if len(values) == 1 else ""
