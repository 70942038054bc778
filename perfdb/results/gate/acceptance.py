"""A maintainer accepts a regression: the check passes, and its alert is not emailed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from perfdb.measure.comparison import Accepted, Comparison, Failed, Row
from perfdb.measure.display import format_case, size_ratio
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.projects.models import Project
from perfdb.results.gate.pull_requests import is_queued, pull_request_of
from perfdb.results.gate.same_work import continues
from perfdb.results.models import Acceptance, Run
from perfdb.results.packing import case_key, hash_key
from perfdb.results.stale_verdicts import mark_stale

LIFETIME = timedelta(days=30)
# A later push, or the merge, is covered up to this multiple of the size that was accepted.
MAX_SIZE_FACTOR = 1.5

AcceptanceKey = tuple[str, str, int, str]
"""Suite, environment, case key and metric."""


def blocks(case: Row | Failed) -> bool:
    return (case.verdict == "worse" if isinstance(case, Row) else case.newly) and not case.accepted


def blocking(comparison: Comparison) -> list[Row | Failed]:
    """What fails the comparison, and can be accepted."""
    cases: list[Row | Failed] = [*comparison.rows, *comparison.failed]
    return list(filter(blocks, cases))


def tick_of(case: Row | Failed) -> str:
    """Names it in a form. A failure has no series to go by."""
    return f"{hash_key(case.name, case.params, case.metric, isinstance(case, Row)) % 2**64:x}"


def accept(run: Run, found: Sequence[Row | Failed], actor: str, reason: str) -> list[Acceptance]:
    """`found` is some of what blocks the run's comparison."""
    if run.track.has_history:
        raise Conflict("this run is in a history and has no gate; accept its alert instead")
    if not found:
        raise InvalidInput("this run has no such regression to accept", "series")
    now = timezone.now()
    accepted = Acceptance.objects.bulk_create(
        Acceptance(
            project_id=run.project_id,
            suite=each.suite,
            environment=each.environment,
            case_key=case_key(each.name, each.params),
            case=format_case(each.name, each.params),
            metric=each.metric or "",
            before=each.before if isinstance(each, Row) else None,
            after=each.after if isinstance(each, Row) else None,
            commit=run.commit,
            branch="" if run.project.tracks_branch(run.branch) else run.branch,
            pull_request=pull_request_of(run),
            run_id=run.pk,
            reason=reason,
            actor=actor,
            created_at=now,
        )
        for each in found
    )
    mark_stale(Q(project=run.project_id, run__track__suite=run.track.suite), ~Q(verdict="pass"))
    return accepted


def live_acceptances(project: Project, since: datetime) -> dict[AcceptanceKey, list[Acceptance]]:
    """The acceptances that were still alive at `since`."""
    return _by_case(project.acceptances.filter(created_at__gte=since - LIFETIME))


def covers(
    acceptance: Acceptance, before: float | None, after: float | None, min_share: float = 0
) -> bool:
    """Whether a change is within the size that was accepted. A failure has no size."""
    if acceptance.before is None or acceptance.after is None or before is None or after is None:
        return acceptance.after is None and after is None
    accepted, size = acceptance.after - acceptance.before, after - before
    if math.isfinite(ratio := size_ratio(acceptance.before, acceptance.after)):
        # By ratio, as a drop can never pass 100%, however much worse it gets.
        accepted = math.copysign(ratio - 1, accepted)
        size = math.copysign(size_ratio(before, after) - 1, size)
    elif acceptance.before and before:
        accepted, size = accepted / abs(acceptance.before), size / abs(before)
    return min_share <= size / accepted <= MAX_SIZE_FACTOR


def apply_acceptances(
    project: Project, runs: list[Run], rows: list[Row], failed: list[Failed]
) -> list[Accepted]:
    """Mark what was accepted for these runs, or for the same work in a push or a merge queue.

    Returns that work's acceptances, even those that no row needs now: each may cover an alert."""
    worse: list[Row | Failed] = [row for row in rows if row.verdict == "worse"]
    worse += [each for each in failed if each.newly]
    if not worse and all(run.track.has_history for run in runs):
        return []
    given = _of_same_work(project, runs)
    by_case = _by_case(given)
    for each in worse:
        name = (each.suite, each.environment, case_key(each.name, each.params), each.metric or "")
        sizes = (each.before, each.after) if isinstance(each, Row) else (None, None)
        if found := next((a for a in by_case.get(name, ()) if covers(a, *sizes)), None):
            each.accepted, each.acceptance_id = True, found.pk
    return [
        Accepted(a.pk, a.run_id, a.case, a.metric, a.actor, a.reason, a.created_at) for a in given
    ]


def _of_same_work(project: Project, runs: list[Run]) -> list[Acceptance]:
    commits = {run.commit for run in runs}
    # A queue entry that is a merge has the pull request's own commit as its second parent.
    if queued := [run.revision_id for run in runs if run.revision_id and is_queued(run)]:
        for parents in project.revisions.filter(pk__in=queued).values_list("parents", flat=True):
            commits.update(parents[1:])
    certain = Q(run_id__in=[run.pk for run in runs]) | Q(commit__in=commits - {""})
    certain |= Q(pull_request__in={pull_request_of(run) for run in runs} - {""})
    same_name = Q(pull_request="", branch__in={run.branch for run in runs} - {""})
    found = project.acceptances.filter(
        certain | same_name,
        created_at__gte=timezone.now() - LIFETIME,
        suite__in={run.track.suite for run in runs},
        environment__in={run.track.environment for run in runs},
    )
    listed = list(found.annotate(certain=certain).order_by("id"))
    named = {each.run_id: each for each in listed if not each.certain}
    continued = {pk for pk, each in named.items() if any(continues(run, each) for run in runs)}
    return [each for each in listed if each.certain or each.run_id in continued]


def _by_case(acceptances: Iterable[Acceptance]) -> dict[AcceptanceKey, list[Acceptance]]:
    found = defaultdict(list)
    for each in acceptances:
        found[each.suite, each.environment, each.case_key, each.metric].append(each)
    return found
