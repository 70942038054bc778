"""What each benchmark costs and what it gives, so that a team can fix or drop the worst."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any

from msgspec import Struct

from perfdb.alerts.health_facts import CaseFacts, read_cases
from perfdb.measure.display import format_case, natural_key
from perfdb.projects.models import Project

WINDOWS = {"90": "90 days", "30": "30 days", "365": "A year", "all": "All time"}
LEVELS = {"benchmark": "Benchmarks", "case": "Each set of params"}
# A benchmark is of concern if it cannot see a change of this size, or fails this often.
MAX_DETECTABLE = 0.1
MAX_FAILURE_RATE = 0.05


class HealthRow(Struct):
    """A benchmark in one environment, or one set of its params. Fractions are of its level."""

    suite: str
    environment: str
    name: str
    params: dict[str, str]
    cases: int
    series: int | None
    """The series that `noise` and `detectable` are of: the main metric of its noisiest case."""
    noise: float | None
    detectable: float | None
    seconds: float | None
    """Timed in the window's runs, without set-up and warm-up. Null if it has no timing."""
    seconds_per_run: float | None
    runs: int
    regressions: int
    """Alerts that held it and were not false."""
    false_alarms: int
    failures: int
    """The runs in which it failed."""
    notes: list[str]
    """What is wrong with it."""

    @property
    def title(self) -> str:
        return format_case(self.name, self.params)


def _largest(field: str) -> Callable[[HealthRow], Any]:
    return lambda row: (getattr(row, field) is None, -(getattr(row, field) or 0))


ORDERS: dict[str, Callable[[HealthRow], Any]] = {
    "concern": lambda row: (not row.notes, -(row.seconds or 0)),
    "name": lambda row: 0,
    **{
        field: _largest(field)
        for field in ("noise", "detectable", "seconds", "regressions", "false_alarms", "failures")
    },
}


def read_health(
    project: Project,
    days: str = "90",
    by: str = "benchmark",
    sort: str = "concern",
    q: str = "",
    name: str = "",
    **where: str,
) -> list[HealthRow]:
    """`where` may name a suite, an environment and a branch."""
    filters = {"branch": project.main_branch} | {key: v for key, v in where.items() if v}
    window = None if days == "all" else timedelta(days=int(days))
    groups = defaultdict(list)
    for case in read_cases(project.tracks.filter(**filters), window):
        if name in ("", case.name) and _matches(case, q.lower().split()[:20]):
            groups[case.track.pk, case.name, case.key if by == "case" else 0].append(case)
    rows = [_row(cases) for cases in groups.values()]
    rows.sort(key=lambda row: (natural_key(row.title), row.suite, row.environment))
    return sorted(rows, key=ORDERS[sort])


def total_seconds(rows: Iterable[HealthRow]) -> float:
    return sum(row.seconds or 0 for row in rows)


def _matches(case: CaseFacts, words: list[str]) -> bool:
    text = f"{format_case(case.name, case.params)} {case.track.suite} {case.track.environment}"
    return all(word in text.lower() for word in words)


def _row(cases: Sequence[CaseFacts]) -> HealthRow:
    worst = max(cases, key=lambda case: (case.noise or 0, case.series is not None))
    false = set().union(*(case.false_alarms for case in cases))
    real = set().union(*(case.regressions for case in cases))
    failed = set().union(*(case.failed_runs for case in cases))
    runs = max(len(failed), *(case.runs + case.runs_without_value for case in cases))
    timed = [case for case in cases if case.seconds is not None]
    concerns = {
        "Too noisy": (worst.detectable or 0) > MAX_DETECTABLE,
        "False alarms": bool(false) and len(false) >= len(real),
        "Fails often": bool(failed) and len(failed) >= MAX_FAILURE_RATE * runs,
    }
    return HealthRow(
        suite=worst.track.suite,
        environment=worst.track.environment,
        name=worst.name,
        params=worst.params if len(cases) == 1 else {},
        cases=len(cases),
        series=worst.series,
        noise=worst.noise,
        detectable=worst.detectable,
        seconds=sum((case.seconds or 0) * case.runs for case in timed) if timed else None,
        seconds_per_run=sum(case.seconds or 0 for case in timed) if timed else None,
        runs=runs,
        regressions=len(real),
        false_alarms=len(false),
        failures=len(failed),
        notes=[words for words, holds in concerns.items() if holds],
    )
