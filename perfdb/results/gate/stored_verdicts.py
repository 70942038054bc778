"""The one place where a candidate's verdict is stored, and its change appended as an event."""

import threading
from collections.abc import Callable
from contextlib import nullcontext

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from perfdb.events.log import append_event
from perfdb.measure.comparison import Comparison
from perfdb.projects.priority import urgent
from perfdb.results.gate.compare import compare_run
from perfdb.results.models import CandidateVerdict, Run

_claiming = threading.Lock()
_judging: set[int] = set()


def judge_run(run: Run, follow_up: Callable[[Comparison], None] = lambda _: None) -> Comparison:
    """The run's comparison. A candidate's stored verdict is brought up to date with it.

    That comes after `follow_up`, so a process that dies in between leaves both to be done again.
    """
    stored = CandidateVerdict.objects.filter(run=run).first()
    comparison = compare_run(run)
    follow_up(comparison)
    outcome = comparison.verdict, comparison.reason
    if stored and (stored.stale or (stored.verdict, stored.reason) != outcome):
        _store(stored, comparison)
    return comparison


def judge_stale(judge: Callable[[Run], Comparison] = judge_run) -> None:
    """Those with no verdict yet go first, as someone waits for them, and then the newest.

    Threads share out the work. One that cannot be judged holds up no other.
    """
    waiting = Run.objects.filter(verdict__stale=True)
    waiting = waiting.annotate(judged=Q(verdict__judged_at__isnull=False)).order_by("judged", "-id")
    failures: dict[int, Exception] = {}
    while run := _claim(waiting.exclude(pk__in=list(failures))):
        try:
            with nullcontext() if run.judged else urgent(run.project_id):  # type: ignore[attr-defined]
                judge(run)
        except Exception as error:
            failures[run.pk] = error
        finally:
            _judging.discard(run.pk)
    if failures:
        raise next(iter(failures.values()))


def _claim(waiting: QuerySet[Run]) -> Run | None:
    with _claiming:
        if run := waiting.exclude(pk__in=list(_judging)).first():
            _judging.add(run.pk)
    return run


@transaction.atomic
def _store(stored: CandidateVerdict, comparison: Comparison) -> None:
    base = comparison.base
    merge_base = base.runs[:1] if base and base.relation == "merge_base" else []
    exact = Run.objects.filter(pk__in=merge_base).first()
    # Whatever came in since the row was read has raised its version, and it is judged again.
    unchanged = CandidateVerdict.objects.filter(pk=stored.pk, version=stored.version)
    written = unchanged.update(
        verdict=comparison.verdict,
        reason=comparison.reason,
        base_commit=(base and base.commit) or "",
        base_position=exact.position if exact else None,
        judged_at=timezone.now(),
        stale=False,
        version=stored.version + 1,
    )
    if written and (stored.verdict, stored.reason) != (comparison.verdict, comparison.reason):
        data = {"verdict": comparison.verdict, "reason": comparison.reason}
        append_event(stored.project_id, "verdict.changed", run=stored.run_id, **data)
