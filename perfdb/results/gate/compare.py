"""Compares two sides suite by suite, and puts the outcome together."""

from collections import Counter
from statistics import median

import numpy as np

from perfdb.measure.comparison import ROW_VERDICTS, Base, Comparison, Head, Row
from perfdb.measure.display import relative_change
from perfdb.measure.overall_verdict import decide, geomean
from perfdb.measure.side_by_side import ComparedCases, SideBySide
from perfdb.projects.links import page_url
from perfdb.projects.models import Project
from perfdb.results.gate.acceptance import apply_acceptances
from perfdb.results.gate.across_params import ParamPairing
from perfdb.results.gate.failures import failed_cases, skipped_cases
from perfdb.results.gate.judge_suite import SuiteValues, judge_suite
from perfdb.results.gate.outcomes import merge_outcomes, outcomes_of
from perfdb.results.gate.pair_series import Pairing, last_values, pair_up, read_group
from perfdb.results.gate.proven_rows import cases_of, replace_proven
from perfdb.results.gate.sides import Sides, chosen_sides, siblings, sides_of_run
from perfdb.results.gate.suite_data import MeasuredSeries, SuiteData, load_suite_data
from perfdb.results.models import Run
from perfdb.results.patterns import SeriesName
from perfdb.results.rules import NO_POLICY, Policy, policy_of
from perfdb.stats.row_verdicts import Judgement

INHERITED = "For {count:,} series the base has no value, so the nearest ancestor's is used."


def compare_run(run: Run) -> Comparison:
    """What experiments have proven outranks the history, row by row."""
    url = page_url("comparison", run.project.slug, run.pk)
    if not (stored := outcomes_of(run)):
        return _compare(run.project, sides_of_run(run), url)
    outcome, runs = merge_outcomes(stored), siblings(run)
    in_turns = {each.run_id for each in stored if each.uploaded}
    if not in_turns.issuperset(each.pk for each in runs):
        sides = sides_of_run(run)
        if sides.pairs[0].before or not in_turns:
            return _compare(run.project, sides, url, outcome)
    return _of_outcome(run, runs, outcome, url)


def _of_outcome(run: Run, runs: list[Run], outcome: SideBySide, url: str) -> Comparison:
    cases = cases_of(run, outcome, list(run.project.rules.all()))
    acceptances = apply_acceptances(run.project, runs, cases.rows, cases.failed)
    comparison = cases.comparison(outcome)
    comparison.url, comparison.head, comparison.acceptances = url, _head(runs), acceptances
    return comparison


def compare_chosen(
    project: Project,
    before: str,
    after: str,
    suite: str = "",
    environment: str = "",
    across: str = "",
) -> Comparison:
    query = {"before": before, "after": after, "suite": suite, "environment": environment}
    query["across"] = across
    url = page_url("compare", project.slug, **{key: text for key, text in query.items() if text})
    return _compare(project, chosen_sides(project, **query), url)


def _compare(
    project: Project, sides: Sides, url: str, outcome: SideBySide | None = None
) -> Comparison:
    rules = list(project.rules.all())
    loaded, across = load_suite_data(sides), sides.across and ParamPairing(sides.across)
    suites = [(data, pair_up(data)) for data in (map(across.apply, loaded) if across else loaded)]
    total_rows = sum(len(pairing.rows) for _, pairing in suites)
    cases, notes = ComparedCases(), list(sides.notes)
    in_the_way: list[Row] = []
    new_hardware: list[str] = []
    for data, pairing in suites:
        suite, environment = data.where
        cases.missing += pairing.missing
        cases.new += pairing.new
        for each in [*pairing.unit_clashes, *failed_cases(data)]:
            name = SeriesName(suite, environment, each.name, each.params, each.metric or "")
            each.accepted = bool(policy_of(rules, name).muted)
            cases.failed.append(each)
        if not pairing.rows:
            continue
        policies = [
            policy_of(rules, SeriesName(suite, environment, s.name, s.params, s.metric))
            for s in pairing.series
        ]
        judged = judge_suite(_suite_values(data, pairing, policies, total_rows))
        prefix = f"{suite} in {environment}: " if len(suites) > 1 else ""
        inherited = [INHERITED.format(count=pairing.inherited)] if pairing.inherited else []
        notes += [prefix + note for note in (*inherited, *judged.notes)]
        new_hardware += judged.new_hardware
        for series, pk, policy, judgement in zip(
            pairing.series, pairing.page_ids, policies, judged.rows, strict=True
        ):
            cases.rows.append(_row(suite, environment, series, pk, policy, judgement))
            if judgement.blocks_pass and series.better and not policy.muted:
                in_the_way.append(cases.rows[-1])

    if across:
        across.label(cases.rows)
        notes += across.notes()
    before = [run for pair in sides.pairs for run in pair.before]
    after = [run for pair in sides.pairs for run in pair.after]
    if outcome:
        replace_proven(cases, cases_of(after[0], outcome, rules), outcome)
    cases.skipped = [each for data, _ in suites for each in skipped_cases(data)]
    cases.sort()
    rows, failed, missing = cases.rows, cases.failed, cases.missing
    undecided = len(set(map(id, in_the_way)).intersection(map(id, rows)))
    acceptances = apply_acceptances(project, after, rows, failed)
    empty = sides.empty_run and not any(row.proven for row in rows)
    no_base = "" if before else f"there is no base: {sides.description}"
    verdict, reason = decide(rows, failed, missing, undecided, no_base, empty_run=empty)
    if undecided and new_hardware and verdict == "inconclusive":
        reason += f", on hardware that is new to the base: {'; '.join(dict.fromkeys(new_hardware))}"
    base = _head(before)
    sizes = [row.detectable for row in rows if row.detectable is not None]
    return Comparison(
        verdict=verdict,
        reason=reason,
        url=url,
        base=Base(base.commit, base.runs, sides.relation, sides.description) if before else None,
        head=_head(after),
        counts=dict.fromkeys(ROW_VERDICTS, 0) | Counter(row.verdict for row in rows),
        rows=rows,
        missing=missing,
        new=cases.new,
        failed=failed,
        geomean=geomean(rows, sum(pairing.total for _, pairing in suites)),
        skipped=cases.skipped,
        detectable=median(sizes) if sizes else None,
        notes=notes,
        acceptances=acceptances,
    )


def _head(runs: list[Run]) -> Head:
    runs = list(dict.fromkeys(runs))
    commits = {run.commit for run in runs}
    return Head(
        commits.pop() or None if len(commits) == 1 else None,
        [run.pk for run in runs],
    )


def _suite_values(
    data: SuiteData, pairing: Pairing, policies: list[Policy], total_rows: int
) -> SuiteValues:
    history, before, after = (
        read_group(data, runs, pairing.rows)
        for runs in (data.history, data.before.runs, data.after.runs)
    )
    floors = [0.0] * len(policies)
    if any(policy is not NO_POLICY for policy in policies):
        levels = last_values(np.hstack([history.values[:, : data.base_end], before.values]))
        floors = list(map(Policy.floor, policies, levels.tolist()))
    others = data.after_history
    base_track, head_track = data.pair.before[0].track, data.pair.after[0].track
    return SuiteValues(
        series=pairing.series,
        floors=floors,
        history=history,
        base_end=data.base_end,
        before=before,
        after=after,
        after_history=None if others is None else read_group(data, others, pairing.rows),
        across_environments=data.across_params or base_track.environment != head_track.environment,
        total_rows=total_rows,
    )


def _row(
    suite: str, environment: str, series: MeasuredSeries, pk: int, policy: Policy, judged: Judgement
) -> Row:
    before, low, high = judged.before, judged.low, judged.high
    return Row(
        series=pk,
        suite=suite,
        environment=environment,
        name=series.name,
        params=series.params,
        metric=series.metric,
        unit=series.unit,
        better=series.better,
        before=before,
        after=judged.after,
        change=relative_change(before, judged.after),
        low=low / abs(before) if low is not None and before else None,
        high=high / abs(before) if high is not None and before else None,
        verdict=judged.verdict,
        doubtful=judged.doubtful,
        accepted=bool(policy.muted),
        reason=f"{judged.reason}; muted: {policy.muted}" if policy.muted else judged.reason,
        detectable=judged.detectable,
    )
