"""Marks the candidates whose stored verdict may change, for the analysis worker to judge again."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Case, F, Q, QuerySet, Value, When
from django.utils import timezone

from perfdb.projects.celery_wakeups import wake
from perfdb.queues.celery_app import JUDGE
from perfdb.results.bulk import among, save_all
from perfdb.results.models import CandidateVerdict, Run, Track

# Nobody waits for an older candidate. It is judged again when its comparison is next read.
MAX_AGE = timedelta(days=7)
MAX_CANDIDATES = 100


def make_stale(rows: QuerySet[CandidateVerdict] | QuerySet[Track]) -> int:
    """Raising the version voids work on them that is under way."""
    since = Case(When(stale=True, then="stale_since"), default=Value(timezone.now()))
    return rows.update(stale=True, stale_since=since, version=F("version") + 1)


def mark_stale(*which: Q) -> None:
    recent = CandidateVerdict.objects.filter(*which, run__received_at__gt=timezone.now() - MAX_AGE)
    newest = CandidateVerdict.objects.filter(pk__in=recent.order_by("-run")[:MAX_CANDIDATES])
    if make_stale(newest):
        wake(JUDGE)


def note_upload(runs: Sequence[Run]) -> None:
    """New candidates need a verdict, and any new run may be an earlier one's base."""
    commits = {run.commit for run in runs} - {""}
    new_base = Q(among("base_commit", commits)) | Q(among("run__base", commits))
    if positions := [run.position for run in runs if run.track.has_history]:
        new_base |= Q(base_position=None) | Q(base_position__gte=min(positions))
    suites = among("run__track__suite", {run.track.suite for run in runs})
    mark_stale(Q(suites, project=runs[0].project_id), new_base)

    # Runs of one commit on one base are judged together, so they share a verdict.
    newest = {_pool(run): run for run in runs if not (run.track.has_history or run.imported)}
    if not newest:
        return
    revisions = among("run__revision", {run.revision_id or 0 for run in newest.values()})
    stored = CandidateVerdict.objects.filter(revisions).select_related("run")
    # Verdicts are stored outside the project's lock, and saving these must not undo one.
    pooled = [each for each in stored.select_for_update(of=["self"]) if _pool(each.run) in newest]
    for each in pooled:
        each.stale_since = each.stale_since if each.stale else timezone.now()
        each.run, each.stale, each.version = newest.pop(_pool(each.run)), True, each.version + 1
    save_all(pooled)
    CandidateVerdict.objects.bulk_create(
        CandidateVerdict(project_id=run.project_id, run=run) for run in newest.values()
    )
    wake(JUDGE)


def _pool(run: Run) -> tuple[int, int, str]:
    return run.track_id, run.revision_id or -run.pk, run.base
