"""Experiments on a repository that the user names, with no server."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from perfdb.client.git import resolve
from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.experiments import FAILS, ExperimentRow
from workers.experiments.comparison import SuiteComparison
from workers.experiments.explanation import is_about_time
from workers.experiments.request import ComparisonRequest
from workers.experiments.revisions import Revisions
from workers.experiments.verdicts import is_settled
from workers.processes.log import printable
from workers.processes.supervisor import Supervisor
from workers.running.selection import NothingSelected
from workers.subjects.repository import Repository
from workers.subjects.target import BuildFailed


def open_repository(
    location: str, refs: Sequence[str], cache: Path, supervisor: Supervisor
) -> tuple[Repository, list[str]]:
    """The cached copy, and the commit of each ref. A folder is only ever read."""
    folder = None
    with contextlib.suppress(OSError, ValueError):
        folder = Path(location).resolve(strict=True)
    if folder is not None:
        if resolve(folder, "HEAD") is None:
            raise InvalidInput(f"{printable(location)} is not a git repository with a commit")
        # The user's own repository knows names that a fetch does not bring, such as origin/main.
        refs = [resolve(folder, ref) or ref for ref in refs]
        if not (folder / "objects").is_dir():
            tops = (each for each in (folder, *folder.parents) if (each / ".git").exists())
            location = str(next(tops, folder))
    repository = Repository(location, cache, supervisor)
    return repository, [repository.fetch(ref)[0] for ref in refs]


def compare_suites(
    suites: Mapping[str, Revisions],
    old: str,
    new: str,
    request: ComparisonRequest,
    tell: Callable[[str], None],
) -> Iterator[tuple[str, SuiteComparison]]:
    """Passes over a suite that cannot run or has no chosen case, unless that is true of all."""
    errors: list[PerfdbError] = []
    for name, revisions in suites.items():
        tell(f"Comparing {name}")
        try:
            yield name, revisions.compare(old, new, request)
        except (BuildFailed, NothingSelected) as error:
            errors.append(error)
    broken = [error for error in errors if isinstance(error, BuildFailed)]
    if len(errors) == len(suites):
        raise PerfdbError("\n".join(dict.fromkeys(map(str, broken or errors))))
    for failure in broken:
        tell(f"warning: {failure}")


def worst_row(rows: Sequence[ExperimentRow]) -> ExperimentRow | None:
    """Of those that are worse. Metrics of one case often tie, and wall time reads best."""
    worse = [(row.slowdown.low, row) for row in rows if row.verdict == "worse" and row.slowdown]
    if not worse:
        return None
    worst = max(worse, key=lambda pair: pair[0])[1]
    if worst.metric in ("cpu_time", "throughput"):
        for _, row in worse:
            if (row.name, row.params, row.metric) == (worst.name, worst.params, "wall_time"):
                return row
    return worst


def row_to_explain(rows: Sequence[ExperimentRow]) -> ExperimentRow | None:
    """A profile shows time, so the worst slowdown comes before any other metric."""
    measured = [row for row in rows if row.metric != FAILS]
    return worst_row(list(filter(is_about_time, measured))) or worst_row(measured)


def worst_is_known(rows: list[ExperimentRow]) -> bool:
    """Whether the worst row is settled, and no other looks like overtaking it."""
    worst = worst_row(rows)
    if worst is None or worst.slowdown is None or not is_settled(worst):
        return False
    rivals = (row.slowdown for row in rows if row.better and row.old and not is_settled(row))
    return all(each is not None and each.size <= worst.slowdown.high for each in rivals)
