"""What tests of forges share."""

import hashlib

from django.utils import timezone

from perfdb.alerts.proof import prove_candidates
from perfdb.forges import queue
from perfdb.forges.models import Connection, ForgeTask
from perfdb.forges.sender import send_due
from perfdb.notify.outbox import dispatch_events
from tests.support.runs import START, commit, noisy, run


def sha(name):
    return hashlib.sha1(str(name).encode()).hexdigest()


def post_to_forges(later=False):
    """Do here what the analysis worker would. `later`, every wait has ended."""
    if later:
        Connection.objects.update(paused_until=START)
        ForgeTask.objects.exclude(due_at=None).update(due_at=timezone.now())
    prove_candidates.sweep()
    dispatch_events()
    queue.sweep()
    send_due()


def on_main(number, values, **fields):
    """As `run`, with a git hash for each commit."""
    described = commit(number) | {"id": sha(number), "parents": [sha(number - 1)]}
    return run(number, values, commit=described | {"author": "Ada", "message": "Work"}, **fields)


def post_main(api, *levels, names=("bench",), **fields):
    values = [dict.fromkeys(names, value) for value in noisy(*levels)]
    api.post_run([on_main(n, each, **fields) for n, each in enumerate(values, 1)])


def stored_connection(project, alert=None):
    """For tests that only read it, and never call its forge."""
    fields = {"kind": "gitea", "url": "https://example.com/secret-repository/code"}
    fields |= {"secret": "secret-password", "account": "perf-bot", "private": True}
    connection, _ = Connection.objects.get_or_create(project=project, defaults=fields)
    if alert:
        connection.issues.get_or_create(alert=alert, number=3, url=f"{connection.url}/issues/3")
        connection.tasks.get_or_create(kind="issue", subject=alert.pk, error="secret-error")
        connection.tasks.get_or_create(kind="verdict", subject=sha(alert.pk), outcome="Status: ok")
    return connection
