"""Judges the two sides series by series."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from django.utils import timezone

from perfdb.measure.display import format_case, relative_change
from perfdb.measure.document import Better
from perfdb.measure.measurements import unit_clash
from perfdb.projects.links import page_url
from perfdb.projects.models import Project
from perfdb.results.gate.acceptance import apply_acceptances
from perfdb.results.gate.evidence import Evidence, Facts, gather
from perfdb.results.gate.report import Base, Comparison, Failed, Head, Row, Unpaired
from perfdb.results.gate.sides import Sides, chosen_sides, sides_of_run
from perfdb.results.gate.verdict import RANKS, decide, geomean, worst_first
from perfdb.results.matrix import Packed, to_matrix
from perfdb.results.models import Failure, Rule, Run, Track
from perfdb.results.packing import Floats
from perfdb.results.rules import Policy, matches, policy_at
from perfdb.results.systems import public_text
from perfdb.stats.gate import Judgement, judge_rows
from perfdb.stats.rows import count, stack

NO_POLICY = Policy()


@dataclass
class Findings:
    shared: list[tuple[Track, Facts, int, Better | None, Policy]] = field(default_factory=list)
    """One for each row of the three lists of matrices, in which each suite has its own."""
    histories: list[Floats] = field(default_factory=list)
    befores: list[Floats] = field(default_factory=list)
    afters: list[Floats] = field(default_factory=list)
    missing: list[Unpaired] = field(default_factory=list)
    new: list[Unpaired] = field(default_factory=list)
    failed: list[Failed] = field(default_factory=list)
    total: int = 0


def compare_run(run: Run) -> Comparison:
    return _compare(
        run.project, sides_of_run(run), page_url("comparison", run.project.slug, run.pk)
    )


def compare_chosen(
    project: Project, before: str, after: str, suite: str = "", environment: str = ""
) -> Comparison:
    query = {"before": before, "after": after, "suite": suite, "environment": environment}
    url = page_url("compare", project.slug, **{key: text for key, text in query.items() if text})
    return _compare(project, chosen_sides(project, before, after, suite, environment), url)


def for_public(comparison: Comparison) -> Comparison:
    """Without the logs and host names in its failures."""
    runs = Run.objects.filter(pk__in=comparison.head.runs if comparison.failed else [])
    hostnames = set(runs.values_list("hostname", flat=True))
    for failed in comparison.failed:
        failed.error = public_text(failed.error, *hostnames)
    return comparison


def _compare(project: Project, sides: Sides, url: str) -> Comparison:
    rules = list(project.rules.all())
    findings = Findings()
    for evidence in gather(project, sides.pairs):
        _pair_up(evidence, rules, findings)
    rows = sorted(_judge(findings), key=worst_first)
    before = [run for pair in sides.pairs for run in pair.before]
    after = [run for pair in sides.pairs for run in pair.after]
    apply_acceptances(project, after, rows, findings.failed)
    verdict, reason = decide(sides, rows, findings.failed, findings.missing)
    base = _head(before)
    return Comparison(
        verdict=verdict,
        reason=reason,
        url=url,
        base=Base(base.commit, base.runs, sides.relation, sides.description) if before else None,
        head=_head(after),
        counts=dict.fromkeys(RANKS, 0) | Counter(row.verdict for row in rows),
        rows=rows,
        missing=findings.missing,
        new=findings.new,
        failed=findings.failed,
        geomean=geomean(rows, findings.total),
    )


def _head(runs: list[Run]) -> Head:
    commits = {run.commit for run in runs}
    return Head(commits.pop() or None if len(commits) == 1 else None, [run.pk for run in runs])


def _pair_up(evidence: Evidence, rules: list[Rule], findings: Findings) -> None:
    track = (evidence.pair.after or evidence.pair.before)[0].track
    ids = evidence.history_ids
    # By history id where there is one, so that a merged series pairs with its successor.
    old = {ids.get(series.key, (series.key,)): series for series in evidence.before.series}
    new = {ids.get(series.key, (series.key,)): series for series in evidence.after.series}
    findings.total += len(old.keys() | new.keys())
    pairs = []
    for name in old:
        if name not in new or old[name].archived:
            continue
        was, now = old[name], new[name]
        if was.unit == now.unit:
            pairs.append((was, now))
        else:
            reason = unit_clash(now.unit, was.unit)
            where = (track.suite, track.environment)
            findings.failed.append(Failed(*where, now.name, now.params, now.metric, reason, True))
    added = [series for name, series in new.items() if name not in old]
    bridged = _failed_in_base(evidence, added)
    pairs += [(series, series) for series in added if series.id in bridged]
    _add_trials(evidence, track, pairs, rules, findings)

    accounted = {(failure.case_key, failure.metric) for failure in evidence.after.failures}
    gone = [
        series
        for name, series in old.items()
        if name not in new
        and not series.archived
        and not accounted & {(series.case_key, ""), (series.case_key, series.metric)}
    ]
    findings.missing += _unpaired(track, gone, evidence.before.runs)
    added = [series for series in added if series.id not in bridged]
    findings.new += _unpaired(track, added, evidence.after.runs)
    findings.failed += _failures(evidence, track, rules)


def _failed_in_base(evidence: Evidence, added: list[Facts]) -> set[int]:
    """Those that the base lacks only because they failed there, and that have earlier values."""
    failed = {failure.case_key for failure in evidence.before.failures}
    cases = [series for series in added if series.case_key in failed]
    if not cases:
        return set()
    history = to_matrix(evidence.history, [evidence.history_ids.get(s.key, 0) for s in cases])
    return {s.id for s, row in zip(cases, history, strict=True) if np.isfinite(row).any()}


def _add_trials(
    evidence: Evidence,
    track: Track,
    pairs: list[tuple[Facts, Facts]],
    rules: list[Rule],
    findings: Findings,
) -> None:
    history_ids = [evidence.history_ids.get(was.key, 0) for was, _ in pairs]
    before = to_matrix(evidence.before.runs, [was.id for was, _ in pairs])
    findings.histories.append(
        to_matrix(evidence.history, history_ids) if evidence.history else before
    )
    findings.befores.append(before)
    findings.afters.append(to_matrix(evidence.after.runs, [now.id for _, now in pairs]))
    for (was, now), history_id in zip(pairs, history_ids, strict=True):
        policy = _policy(rules, track, was.name, was.params, was.metric) if rules else NO_POLICY
        findings.shared.append((track, was, history_id or was.id, was.better or now.better, policy))


def _judge(findings: Findings) -> list[Row]:
    if not findings.shared:
        return []
    history, before, after = map(stack, (findings.histories, findings.befores, findings.afters))
    # A series that the tracked branch lacks has only the base's own runs to show its noise.
    if (unknown := np.isnan(history[:, 0])).any():
        history = stack([np.hstack([history, np.where(unknown[:, None], before, np.nan)])])
    # One that failed in the base is compared with its last value before that.
    lacking = np.flatnonzero(np.isnan(before[:, 0]))
    before[lacking, 0] = history[lacking, count(history[lacking]) - 1]
    *_, directions, policies = zip(*findings.shared, strict=True)
    floors = [
        policy.floor(level) if policy is not NO_POLICY else 0.0
        for policy, level in zip(policies, before[:, 0].tolist(), strict=True)
    ]
    judgements = judge_rows(history, before, after, directions, np.array(floors))
    return [_row(*each, judged) for each, judged in zip(findings.shared, judgements, strict=True)]


def _policy(
    rules: list[Rule], track: Track, name: str, params: dict[str, str], metric: str
) -> Policy:
    case = format_case(name, params)
    matching = [rule for rule in rules if matches(rule.pattern, track.suite, name, case, metric)]
    return policy_at(matching, timezone.now())


def _unpaired(track: Track, series: list[Facts], runs: list[Packed]) -> Iterator[Unpaired]:
    if not series:
        return
    values = np.nanmedian(to_matrix(runs, [each.id for each in series]), axis=1).tolist()
    where = (track.suite, track.environment)
    for each, value in zip(series, values, strict=True):
        yield Unpaired(each.id, *where, each.name, each.params, each.metric, each.unit, value)


def _failures(evidence: Evidence, track: Track, rules: list[Rule]) -> Iterator[Failed]:
    def measured(series: list[Facts]) -> set[tuple[int, str]]:
        return {(s.case_key, m) for s in series if not s.archived for m in ("", s.metric)}

    failures = [f for f in evidence.after.failures if f.kind != Failure.Kind.SKIPPED]
    if not failures:
        return
    sound = measured(evidence.before.series)
    sound -= {(failure.case_key, failure.metric) for failure in evidence.before.failures}
    mended = measured(evidence.after.series)
    newest = max(run.pk for run in evidence.pair.after)
    seen = set()
    for failure in failures:
        name = (failure.case_key, failure.metric)
        # A re-run of the same commit that succeeded settles a flaky failure.
        if name in seen or (failure.run_id != newest and name in mended):
            continue
        seen.add(name)
        muted = _policy(rules, track, failure.name, failure.params, failure.metric).muted
        yield Failed(
            track.suite,
            track.environment,
            failure.name,
            failure.params,
            failure.metric or None,
            failure.reason,
            newly=name in sound,
            accepted=bool(muted),
        )


def _row(
    track: Track, series: Facts, pk: int, better: Better | None, policy: Policy, judged: Judgement
) -> Row:
    before, low, high = judged.before, judged.low, judged.high
    return Row(
        series=pk,
        suite=track.suite,
        environment=track.environment,
        name=series.name,
        params=series.params,
        metric=series.metric,
        unit=series.unit,
        better=better,
        before=before,
        after=judged.after,
        change=relative_change(before, judged.after),
        low=low / abs(before) if low is not None and before else None,
        high=high / abs(before) if high is not None and before else None,
        verdict=judged.verdict,
        doubtful=judged.doubtful,
        accepted=bool(policy.muted),
        reason=f"{judged.reason}; muted: {policy.muted}" if policy.muted else judged.reason,
    )
