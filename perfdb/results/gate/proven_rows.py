"""An experiment's rows as a project sees them: tied to its series, and under its rules."""

from collections.abc import Sequence

from django.db.models import Q

from perfdb.measure.comparison import ComparedCase, Row
from perfdb.measure.experiments import FAILS
from perfdb.measure.side_by_side import ComparedCases, SideBySide
from perfdb.results.bulk import among
from perfdb.results.models import Rule, Run, Series
from perfdb.results.packing import case_key
from perfdb.results.patterns import SeriesName
from perfdb.results.rules import Policy, policy_of

CaseMetric = tuple[int, str | None]


def key_of(case: ComparedCase) -> CaseMetric:
    return case_key(case.name, case.params), case.metric


def cases_of(run: Run, outcome: SideBySide, rules: Sequence[Rule]) -> ComparedCases:
    """Archived series are left out, as they are from a comparison with a history."""
    suite = run.track.suite
    cases = ComparedCases.of(suite, run.track.environment, outcome.rows)
    known = _series(run, {case_key(row.name, row.params) for row in outcome.rows})
    archived = {key for key, series in known.items() if series.archived}
    cases.rows = [each for each in cases.rows if key_of(each) not in archived]
    cases.missing = [each for each in cases.missing if key_of(each) not in archived]
    for listed in (cases.rows, cases.missing, cases.new):
        for each in listed:
            series = known.get(key_of(each))
            each.series = series.pk if series else 0
    where = suite, run.track.environment
    for row in cases.rows:
        _apply_policy(row, policy_of(rules, SeriesName(*where, row.name, row.params, row.metric)))
    for failed in cases.failed:
        name = SeriesName(*where, failed.name, failed.params, "")
        failed.accepted = bool(policy_of(rules, name).muted)
    return cases


def replace_proven(history: ComparedCases, proven: ComparedCases, outcome: SideBySide) -> None:
    """Put the rows and failures that were proven in place of the history's."""
    rows = {key_of(row): row for row in history.rows}
    for row in proven.rows:
        was = rows.get(key_of(row))
        # In another unit or direction it says nothing about the row that the history judged.
        if row.proven and (was is None or (was.unit, was.better) == (row.unit, row.better)):
            row.series = was.series if was else row.series
            rows[key_of(row)] = row
    replaced = {key for key, row in rows.items() if row.proven}
    history.rows = [row for row in history.rows if key_of(row) not in replaced]
    history.rows += [row for row in rows.values() if row.proven]
    history.missing = [each for each in history.missing if key_of(each) not in replaced]
    history.new = [each for each in history.new if key_of(each) not in replaced]
    tried = [row for row in outcome.rows if row.metric == FAILS and row.old and row.new]
    retried = {(case_key(row.name, row.params), None) for row in tried}
    kept = [each for each in history.failed if key_of(each) not in retried]
    history.failed = kept + proven.failed


def _series(run: Run, case_keys: set[int]) -> dict[CaseMetric, Series]:
    """The default branch's series, else another tracked branch's, else the candidates' own."""
    track, main = run.track, run.project.main_branch
    place = Q(suite=track.suite, environment=track.environment)
    found = Series.objects.filter(
        among("case_key", case_keys), track__in=run.project.tracks.filter(place)
    ).select_related("track", "merged_into")
    nearest_last = sorted(found, key=lambda s: (s.track.has_history, s.track.branch == main, s.pk))
    return {(each.case_key, each.metric): each.merged_into or each for each in nearest_last}


def _apply_policy(row: Row, policy: Policy) -> None:
    if floor := policy.floor(row.before):
        size = abs(row.before)
        ends = [] if row.low is None or row.high is None else [row.low * size, row.high * size]
        sizes = ends if row.verdict == "inconclusive" else [row.after - row.before]
        if row.verdict != "same" and sizes and max(map(abs, sizes)) < floor:
            row.verdict, row.proven, row.reason = "same", True, f"{row.reason}; below the floor"
        if row.proven or (ends and (ends[1] if row.better == "lower" else -ends[0]) < floor):
            row.doubtful = False
        if size and row.detectable is not None:
            row.detectable = max(row.detectable, floor / size)
    if policy.muted:
        row.accepted, row.reason = True, f"{row.reason}; muted: {policy.muted}"
