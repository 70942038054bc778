"""Runs the tasks that are due. A forge that is down is left alone for a while, and then retried."""

import logging
import threading
from collections.abc import Callable
from datetime import timedelta

from django.db import connections
from django.utils import timezone

from perfdb.client.forges.http import ForgeDown, ForgeRefused, TokenRefused
from perfdb.forges.commits import describe_new_commits
from perfdb.forges.culprits import comment_on_culprit
from perfdb.forges.issues import sync_issue
from perfdb.forges.models import Connection, ForgeTask
from perfdb.forges.remote import Remote
from perfdb.forges.verdicts import post_verdict
from perfdb.measure.errors import PerfdbError
from perfdb.projects.claims import Renewal, claim_end
from perfdb.projects.outbound import AddressRefused

log = logging.getLogger(__name__)

# Each may set the task's `outcome` and `posted`, and gives the time after which to run it again.
HANDLERS: dict[str, Callable[[Remote, ForgeTask], timedelta | None]] = {
    ForgeTask.Kind.VERDICT: post_verdict,
    ForgeTask.Kind.CULPRIT: comment_on_culprit,
    ForgeTask.Kind.ISSUE: sync_issue,
    ForgeTask.Kind.COMMITS: describe_new_commits,
}
MIN_WAIT, MAX_WAIT = timedelta(seconds=15), timedelta(minutes=10)
MAX_ASKED_SECONDS = 3600
# Tries before a task is given up: for about eight minutes, or for a day after a server's fault.
MAX_REFUSALS, MAX_FAULTS = 6, 150
MAX_THREADS = 4

_threads = threading.BoundedSemaphore(MAX_THREADS)


def in_background(work: Callable[[], object]) -> None:
    """On a thread of its own, so that a forge that hangs takes none from analysis or mail.

    If all are busy, one of them will come to whatever is due."""

    def run() -> None:
        try:
            work()
        finally:
            _threads.release()
            connections.close_all()

    if _threads.acquire(blocking=False):
        threading.Thread(target=run, name="forges", daemon=True).start()


def send_due() -> None:
    while task := _next_due():
        # One sender a connection: two at once could each make the pull request's one comment.
        row = Connection.objects.filter(pk=task.connection_id)
        unclaimed = row.filter(claimed_until=task.connection.claimed_until)
        if unclaimed.update(claimed_until=(until := claim_end())):
            claim = Renewal(row, "claimed_until", until)
            try:
                with claim:
                    _send(task)
            finally:
                claim.move_to(timezone.now())


def _next_due() -> ForgeTask | None:
    now = timezone.now()
    free = Connection.objects.filter(claimed_until__lte=now, paused_until__lte=now)
    due = ForgeTask.objects.filter(due_at__lte=now, connection__in=free)
    ordered = due.order_by("connection__failures", "due_at", "id")
    return ordered.select_related("connection__project").first()


def _send(task: ForgeTask) -> None:
    remote = Remote(task.connection)
    try:
        again = HANDLERS[task.kind](remote, task)
    except (ForgeDown, AddressRefused) as error:
        _pause(remote, error)
        _finish(task, timedelta(0), str(error))
    except Exception as error:
        if not isinstance(error, PerfdbError):
            log.exception("forge task %s failed", task.pk)
        is_refusal = isinstance(error, ForgeRefused) and error.status < 500
        wait, task.attempts = _back_off(task.attempts), task.attempts + 1
        given_up = task.attempts >= (MAX_REFUSALS if is_refusal else MAX_FAULTS)
        reason = str(error) if isinstance(error, PerfdbError) else type(error).__name__
        _finish(task, None if given_up else wait, reason)
    else:
        Connection.objects.filter(pk=task.connection_id).update(failures=0, error="")
        task.attempts = 0
        _finish(task, again)


def _pause(remote: Remote, error: PerfdbError) -> None:
    if isinstance(error, TokenRefused) and remote.app:
        remote.app.forget_token()
    failures = remote.connection.failures
    asked = min(error.seconds, MAX_ASKED_SECONDS) if isinstance(error, ForgeDown) else 0
    until = timezone.now() + max(_back_off(failures), timedelta(seconds=asked))
    row = Connection.objects.filter(pk=remote.connection.pk)
    row.update(paused_until=until, failures=failures + 1, error=str(error))


def _finish(task: ForgeTask, again: timedelta | None, error: str = "") -> None:
    if error:
        log.warning("forge task %s of project %s: %s", task.pk, task.connection.project.slug, error)
    now, row = timezone.now(), ForgeTask.objects.filter(pk=task.pk)
    row.update(tried_at=now, error=error, outcome=task.outcome, posted=task.posted)
    # One that was queued again meanwhile stays due.
    unchanged = row.filter(version=task.version)
    due_at = None if again is None else now + again
    since = (task.waiting_since or task.due_at) if error and due_at else None
    if not unchanged.update(due_at=due_at, waiting_since=since, attempts=task.attempts):
        row.update(waiting_since=since or now)


def _back_off(failures: int) -> timedelta:
    wait: timedelta = MIN_WAIT * 2 ** min(failures, 10)
    return min(wait, MAX_WAIT)
