"""From judged rows to one verdict and its reason."""

import math
from collections import Counter, defaultdict
from statistics import geometric_mean
from typing import NamedTuple

from perfdb.measure.comparison import ROW_VERDICTS, Failed, GateVerdict, Geomean, Row, Unpaired
from perfdb.measure.display import case_order, size_ratio


def worst_row_first(row: Row) -> tuple[object, ...]:
    size = math.copysign(size_ratio(row.before, row.after) - 1, row.after - row.before)
    worsening = abs(size) if row.better is None else size if row.better == "lower" else -size
    rank = worsening if row.verdict == "better" else -worsening
    return ROW_VERDICTS.index(row.verdict), rank, case_order(row.name, row.params)


def decide(
    rows: list[Row],
    failed: list[Failed],
    missing: list[Unpaired],
    undecided: int,
    obstacle: str = "",
    *,
    empty_run: bool = False,
) -> tuple[GateVerdict, str]:
    """`undecided` counts the inconclusive rows whose doubt is large enough to prevent a pass.

    `obstacle` says why the base cannot vouch for the other side, if it cannot."""
    binding = [row for row in rows if not row.accepted and row.better]
    counts = Counter(row.verdict for row in binding)
    failing = sum(each.newly and not each.accepted for each in failed)
    if failing or (counts["worse"] and not empty_run):
        return "regression", _listed({"worse": counts["worse"], "newly failing": failing})
    if empty_run:
        return "inconclusive", "the run has no results"
    if obstacle:
        return "inconclusive", obstacle
    if not rows:
        return "inconclusive", "the two sides have no benchmark in common"
    if gaps := _listed({"undecided": undecided, "missing": len(missing)}):
        return "inconclusive", gaps
    if not any(row.better for row in rows):
        return "inconclusive", "no benchmark says whether lower or higher is better"
    accepted = sum(row.verdict == "worse" for row in rows)
    accepted += sum(each.newly for each in failed)
    summary = f"no regression in {len(rows):,} series"
    if accepted:
        summary += f", apart from {accepted:,} accepted"
    open_questions = {"inconclusive": counts["inconclusive"], "flaky": sum(f.flaky for f in failed)}
    return "pass", "; ".join(filter(None, [summary, _listed(open_questions)]))


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)


class MetricRatio(NamedTuple):
    """Above 1 is worse."""

    metric: str
    is_time: bool
    series: int
    ratio: float
    best: float
    worst: float


def by_metric(rows: list[Row]) -> list[MetricRatio]:
    """The wall time first, then other times, then the metrics of most series."""
    groups = defaultdict(list)
    for row in rows:
        if (mean := geomean([row], 1)) and mean.ratio:
            groups[row.metric, row.unit == "s"].append(mean.ratio)
    found = [
        MetricRatio(*key, len(ratios), geometric_mean(ratios), min(ratios), max(ratios))
        for key, ratios in groups.items()
    ]
    return sorted(found, key=lambda m: (m.metric != "wall_time", not m.is_time, -m.series))


def geomean(rows: list[Row], total: int) -> Geomean | None:
    logs = [
        (math.log(row.after) - math.log(row.before)) * (1 if row.better == "lower" else -1)
        for row in rows
        if row.better and row.before > 0 and row.after > 0
    ]
    return Geomean(math.exp(min(sum(logs) / len(logs), 700)), len(logs), total) if logs else None
