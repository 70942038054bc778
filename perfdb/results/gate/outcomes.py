"""Stores what experiments found about a candidate, and merges those of one commit."""

import msgspec
from django.db.models import Q
from msgspec.structs import replace

from perfdb.measure.codec import convert
from perfdb.measure.experiments import FAILS, NO_DIRECTION, ExperimentRow
from perfdb.measure.measurements import canonical_params
from perfdb.measure.side_by_side import SideBySide
from perfdb.results.gate.sides import MAX_POOLED, pooled_with
from perfdb.results.key_rules import rename_cases, rules_by_suite
from perfdb.results.models import ExperimentOutcome, Run
from perfdb.results.packing import case_key
from perfdb.results.stale_verdicts import mark_stale


def store_outcome(run: Run, outcome: SideBySide) -> None:
    """A worker's. Hold the project's lock."""
    run.outcomes.create(side_by_side=msgspec.to_builtins(outcome), uploaded=False)
    mark_stale(Q(run__revision=run.revision_id, run__track=run.track_id))


def outcomes_of(run: Run) -> list[ExperimentOutcome]:
    """Of every run that is judged together with this one, oldest first."""
    if run.track.has_history:
        return []
    stored = ExperimentOutcome.objects.filter(Q(run=run) | Q(run__in=pooled_with(run)))
    outcomes = list(stored.order_by("-id")[: 2 * MAX_POOLED])[::-1]
    if outcomes and (rules := rules_by_suite(run.project).get(run.track.suite)):
        for each in outcomes:
            outcome = convert(each.side_by_side, SideBySide)
            outcome.rows = rename_cases(rules, outcome.rows)
            each.side_by_side = msgspec.to_builtins(outcome)
    return outcomes


def merge_outcomes(stored: list[ExperimentOutcome]) -> SideBySide:
    """Row by row, the newest that is decisive. All else is from the newest of the whole suite."""
    outcomes = [convert(each.side_by_side, SideBySide) for each in stored]
    rows: dict[tuple[int, str], ExperimentRow] = {}
    for outcome in outcomes:
        for row in outcome.rows:
            row.params = canonical_params(row.params)
        own = {(case_key(row.name, row.params), row.metric): row for row in outcome.rows}
        # A case that has worked since has no row of failures that could replace the old one.
        for case, _ in [key for key, row in own.items() if row.new]:
            rows.pop((case, FAILS), None)
        for key, row in own.items():
            if key not in rows or _strength(row) >= _strength(rows[key]):
                rows[key] = row
    whole = [outcome for outcome, each in zip(outcomes, stored, strict=True) if each.uploaded]
    return replace((whole or outcomes)[-1], rows=list(rows.values()))


def _strength(row: ExperimentRow) -> tuple[bool, bool]:
    decisive = row.verdict != "inconclusive" or row.reason == NO_DIRECTION
    return bool(row.old or row.new), decisive
