"""A maintainer accepts a regression: the check passes, and its alert is not emailed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from perfdb.measure.comparison import Comparison, Failed, Row
from perfdb.measure.display import size_ratio
from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.gate.pull_requests import is_queued, pull_request_of
from perfdb.results.models import Acceptance, Run
from perfdb.results.packing import case_key
from perfdb.results.stale_verdicts import mark_stale

LIFETIME = timedelta(days=30)
# A later push, or the merge, is covered up to this multiple of the size that was accepted.
MAX_SIZE_FACTOR = 1.5

AcceptanceKey = tuple[str, str, int, str]
"""Suite, environment, case key and metric."""


def accept(
    run: Run, comparison: Comparison, actor: str, reason: str, series: Sequence[int] = ()
) -> list[Acceptance]:
    """Accept what fails the run's comparison: all of it, or only these series."""
    found: list[Row | Failed] = [
        row
        for row in comparison.rows
        if row.verdict == "worse" and not row.accepted and (not series or row.series in series)
    ]
    if not series:
        found += [each for each in comparison.failed if each.newly and not each.accepted]
    if not found:
        raise InvalidInput("this run has no such regression to accept", "series")
    accepted = Acceptance.objects.bulk_create(
        Acceptance(
            project_id=run.project_id,
            suite=each.suite,
            environment=each.environment,
            case_key=case_key(each.name, each.params),
            metric=each.metric or "",
            before=each.before if isinstance(each, Row) else None,
            after=each.after if isinstance(each, Row) else None,
            commit=run.commit,
            branch="" if run.project.tracks_branch(run.branch) else run.branch,
            pull_request=pull_request_of(run),
            run_id=run.pk,
            reason=reason,
            actor=actor,
        )
        for each in found
    )
    mark_stale(Q(project=run.project_id, run__track__suite=run.track.suite), ~Q(verdict="pass"))
    return accepted


def live_acceptances(
    project: Project, since: datetime, *only: Q
) -> dict[AcceptanceKey, list[Acceptance]]:
    """The acceptances that were still alive at `since`."""
    found = defaultdict(list)
    for each in project.acceptances.filter(*only, created_at__gte=since - LIFETIME):
        found[each.suite, each.environment, each.case_key, each.metric].append(each)
    return found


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
) -> None:
    """Mark what was accepted for these runs, or for the same work in a push or a merge queue."""
    blocking: list[Row | Failed] = [row for row in rows if row.verdict == "worse"]
    blocking += [each for each in failed if each.newly]
    if not blocking:
        return
    commits = {run.commit for run in runs}
    # A queue entry that is a merge has the pull request's own commit as its second parent.
    if queued := [run.revision_id for run in runs if run.revision_id and is_queued(run)]:
        for parents in project.revisions.filter(pk__in=queued).values_list("parents", flat=True):
            commits.update(parents[1:])
    same_work = Q(run_id__in=[run.pk for run in runs]) | Q(commit__in=commits - {""})
    same_work |= Q(pull_request__in={pull_request_of(run) for run in runs} - {""})
    same_work |= Q(pull_request="", branch__in={run.branch for run in runs} - {""})
    acceptances = live_acceptances(project, timezone.now(), same_work)
    for each in blocking:
        name = (each.suite, each.environment, case_key(each.name, each.params), each.metric or "")
        sizes = (each.before, each.after) if isinstance(each, Row) else (None, None)
        each.accepted |= any(covers(given, *sizes) for given in acceptances.get(name, ()))
