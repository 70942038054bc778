"""The cases that failed or were skipped, and whether the change is to blame for a failure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from perfdb.measure.comparison import Failed, Skipped
from perfdb.results.gate.suite_data import PackedRun, SuiteData
from perfdb.results.match_series import SeriesRef
from perfdb.results.matrix import MatrixReader
from perfdb.results.models import Failure

# A benchmark is flaky if it began to fail this many separate times in its last tries.
MIN_EPISODES = 2
RECENT_TRIES = 50
# It is blamed all the same if failing in every one of several runs is less likely than this.
MAX_CHANCE = 0.05
# Its chance of failing is taken as this at most, so that five failures in five runs are blamed.
MAX_FAILURE_RATE = 0.5

CaseMetric = tuple[int, str]
"""Case key and metric. An empty metric stands for the whole case."""


def failed_cases(data: SuiteData) -> Iterator[Failed]:
    failures = _errors(data.after.failures)
    if not failures:
        return
    by_case = defaultdict(list)
    for failure in failures:
        by_case[failure.case_key, failure.metric].append(failure)
    cases, after = list(by_case), data.after
    readers = _case_readers(data, cases)
    past = _outcomes(readers, cases, _earlier_runs(data), _errors(data.past_failures))
    base = _outcomes(readers, cases, data.before.runs, _errors(data.before.failures))
    now = _outcomes(readers, cases, after.runs, failures)
    excused = _cases([f for f in data.before.failures if f.kind == Failure.Kind.SKIPPED])
    excused |= _cases(Failure.objects.filter(run__in=data.pair.failed_bases))

    for case, old, at_base, new in zip(cases, past, base, now, strict=True):
        failure = by_case[case][0]
        # A re-run of the same commit that succeeded settles a failure.
        if new[-1]:
            continue
        tries = (old + at_base)[-RECENT_TRIES:]
        rate = _flaky_rate(tries)
        if rate is None:
            newly = all(at_base) and any(tries[-1:]) and not _covers(excused, case)
        else:
            newly = len(new) > 1 and not any(new) and rate ** len(new) < MAX_CHANCE
        yield Failed(
            *data.where,
            failure.name,
            failure.params,
            failure.metric or None,
            failure.reason,
            newly=newly,
            flaky=rate is not None and not newly,
        )


def skipped_cases(data: SuiteData) -> Iterator[Skipped]:
    """Those that the base measured, or else its nearest ancestor that has them, and that no run
    of the other side did."""
    skips = [f for f in data.after.failures if f.kind == Failure.Kind.SKIPPED]
    if not skips:
        return
    lost = _measured(data.before.series)
    lost |= _measured_by_ancestors(data, list(_cases(skips) - lost))
    lost -= _measured(data.after.series)
    for skip in skips:
        if (skip.case_key, skip.metric) in lost:
            lost.remove((skip.case_key, skip.metric))
            yield Skipped(*data.where, skip.name, skip.params, skip.metric or None, skip.reason)


def _earlier_runs(data: SuiteData) -> list[PackedRun]:
    compared = {run.id for run in data.after.runs + data.before.runs}
    return [run for run in data.history[: data.base_end] if run.id not in compared]


def _measured_by_ancestors(data: SuiteData, cases: list[CaseMetric]) -> set[CaseMetric]:
    """The cases that had a value in the last run, up to the base, that holds them at all."""
    runs = _earlier_runs(data) + data.before.runs
    failures = data.past_failures + data.before.failures
    outcomes = _outcomes(_case_readers(data, cases), cases, runs, failures)
    return {case for case, tries in zip(cases, outcomes, strict=True) if any(tries[-1:])}


def _errors(failures: Sequence[Failure]) -> list[Failure]:
    return [failure for failure in failures if failure.kind != Failure.Kind.SKIPPED]


def _measured(series: Sequence[SeriesRef]) -> set[CaseMetric]:
    return {(s.case_key, metric) for s in series if not s.archived for metric in ("", s.metric)}


def _cases(failures: Iterable[Failure]) -> set[CaseMetric]:
    return {(failure.case_key, failure.metric) for failure in failures}


def _covers(failed: set[CaseMetric], case: CaseMetric) -> bool:
    return case in failed or (case[0], "") in failed


def _case_readers(data: SuiteData, cases: list[CaseMetric]) -> list[MatrixReader]:
    """For whole cases, and for single metrics: a series can belong to one of each."""
    rows = {case: row for row, case in enumerate(cases)}
    known = [*data.matcher.tracked, *data.before.series, *data.after.series]
    whole = {s.id: rows.get((s.case_key, "")) for s in known if not s.archived}
    single = {s.id: rows.get((s.case_key, s.metric)) for s in known if not s.archived}
    return [
        MatrixReader({pk: row for pk, row in each.items() if row is not None}, len(cases))
        for each in (whole, single)
    ]


def _outcomes(
    readers: list[MatrixReader],
    cases: list[CaseMetric],
    runs: list[PackedRun],
    failures: list[Failure],
) -> list[list[bool]]:
    """For each case, whether it worked in each of the runs that tried it, oldest first."""
    by_run = defaultdict(list)
    for failure in failures:
        by_run[failure.run_id].append(failure)
    outcomes: list[list[bool]] = [[] for _ in cases]
    for run in runs:
        failed, id_list = _cases(by_run[run.id]), bytes(run.packed[0])
        measured = {row for reader in readers for row in reader.rows_in(id_list).tolist()}
        for row, case in enumerate(cases):
            if _covers(failed, case):
                outcomes[row].append(False)
            elif row in measured:
                outcomes[row].append(True)
    return outcomes


def _flaky_rate(tries: list[bool]) -> float | None:
    """The chance that a flaky benchmark fails, or None if it is not flaky."""
    streaks = [(worked, len(list(group))) for worked, group in groupby(tries)]
    ended = [length for worked, length in streaks[:-1] if not worked]
    ongoing = [length for worked, length in streaks[-1:] if not worked]
    # One that has now failed for longer than ever before is broken.
    if len(ended + ongoing) < MIN_EPISODES or max(ongoing, default=0) > max(ended):
        return None
    return min(len(ended + ongoing) / sum(tries), MAX_FAILURE_RATE)
