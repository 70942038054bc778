"""Two analysis workers at the same work. Each thread has a connection of its own, and calls past
the locks that a process keeps for its own threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import Count, F
from django.utils import timezone

from perfdb.alerts import analysis
from perfdb.alerts.models import Alert, Experiment
from perfdb.alerts.proof import prove_candidates
from perfdb.events.models import Event
from perfdb.forges.models import ForgeTask
from perfdb.jobs.models import Job, Notice, Schedule, Slot
from perfdb.maintenance.models import LastTick
from perfdb.notify import outbox
from perfdb.notify.models import Delivery, Subscription
from perfdb.projects.claims import Renewal
from perfdb.projects.models import Project
from perfdb.results.models import CandidateVerdict, Run, Series, Track
from perfdb.server.celery import SWEEPS
from testbed.servers import wait_for
from tests.support.forges import stored_connection
from tests.support.lab import Lab
from tests.support.runs import noisy, run

pytestmark = pytest.mark.django_db(transaction=True)
LONG_AGO = timedelta(days=30)


def race(work):
    """Both threads run it query by query, except while one waits for the other's transaction."""
    step = threading.Barrier(2)

    def in_step(execute, *arguments):
        if not connection.in_atomic_block:
            try:
                step.wait(0.2)
            except threading.BrokenBarrierError:
                step.reset()
        return execute(*arguments)

    def one(_):
        try:
            with connection.execute_wrapper(in_step):
                return work()
        finally:
            step.abort()
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(one, range(2)))


@pytest.fixture
def lab(api, tmp_path):
    return Lab(api, tmp_path)


def propose(lab):
    """A candidate that is not judged yet, and that calls for an experiment."""
    (base,) = lab.repo.add(100)
    lab.upload(base, 100, 20)
    lab.allow("branches")
    lab.api.send("runs/", lab.repo.runs(lab.propose(130), 150, 1, 99, branch="work", base=base))


def test_two_first_ticks_do_each_piece_of_work_once(lab, api, project):
    now = timezone.now()
    api.post_run([run(1, {f"old{n}": 1.0}, suite="old", branch=f"b{n}", base="c0") for n in (1, 2)])
    Run.objects.update(received_at=now - LONG_AGO)
    keep = {f"keep_{kind}_days": 7 for kind in ("candidates", "samples", "logs")}
    Project.objects.update(**keep)
    propose(lab)
    api.send("runs/", [run(n, value) for n, value in enumerate(noisy(1.0, 1.3), 1)])
    Run.objects.filter(commit="c40").update(open_until=now)
    lapsed, missed = lab.queue_nightly(), lab.queue_nightly()
    lab.claim(lapsed)
    Job.objects.filter(pk=lapsed).update(lease_ends_at=now)
    Job.objects.filter(pk=missed).update(expires_at=now)
    backfill = api.send("backfills/", {"schedule": lab.schedule, "range": "a..b"})["id"]
    project.backfills.update(revisions=["a" * 40, "b" * 40])
    api.send("subscriptions/", {"email": "weekly@example.com", "weekly": True})
    Subscription.objects.update(created_at=F("created_at") - LONG_AGO)
    stored_connection(project)
    Schedule.objects.update(next_due_at=now)

    for sweep in SWEEPS:
        race(sweep)
    race(outbox.dispatch_events)

    assert Slot.objects.filter(manual=False).annotate(count=Count("jobs")).get().count == 1
    assert Job.objects.values_list("state", "attempts").get(pk=lapsed) == ("queued", 1)
    assert Notice.objects.get().missed_slots == 1
    assert Job.objects.filter(backfill=backfill, kind="suite").count() == 2
    assert Experiment.objects.count() == LastTick.objects.count() == 1
    assert ForgeTask.objects.filter(kind="commits").count() == 1
    assert not Run.objects.exclude(open_until=None).exists()
    candidate = CandidateVerdict.objects.get().run_id
    assert Event.objects.filter(type="verdict.changed", data__run=candidate).count() == 1
    told = Delivery.objects.values_list("address", "kind")
    assert len(told) == len(set(told)) and ("weekly@example.com", "report") in told
    assert not Run.objects.filter(track__suite="old").exists()
    for track in Track.objects.all():
        assert track.series_count == Series.objects.filter(track=track).count()


def test_two_analyses_of_one_track_open_one_alert(api):

    api.send("runs/", [run(n, value) for n, value in enumerate(noisy(1.0, 1.3), 1)])
    race(lambda: analysis._analyze(Track.objects.get()))
    assert Alert.objects.get().changes.count() == 1
    assert Event.objects.filter(type="alert.opened").count() == 1


def test_two_judges_start_one_experiment_and_tell_one_verdict(lab):
    propose(lab)
    race(lambda: prove_candidates.judge_and_prove(CandidateVerdict.objects.get().run))
    assert Experiment.objects.count() == Event.objects.filter(type="verdict.changed").count() == 1


def test_a_judge_that_dies_before_the_experiment_starts_leaves_it_to_the_next(lab, monkeypatch):
    propose(lab)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(prove_candidates, "start", lambda *_: 1 / 0)
        prove_candidates.sweep()
    prove_candidates.sweep()
    assert Experiment.objects.count() == 1


def test_a_candidate_judged_while_workers_seemed_offline_is_proven_once_one_is_back(lab, project):
    propose(lab)
    project.workers.update(last_seen_at=timezone.now() - LONG_AGO)
    prove_candidates.sweep()
    assert not Experiment.objects.exists()
    lab.api.send(f"workers/{lab.worker}/poll/")
    prove_candidates.sweep()
    assert Experiment.objects.count() == 1


@pytest.mark.parametrize(("digest", "size"), [(False, 1), (True, 6)])
def test_one_of_two_senders_gets_a_message_or_a_whole_digest(project, digest, size):
    fields = {"address": "a@example.com", "kind": "alert", "digest": digest}
    for _ in range(size):
        project.deliveries.create(due_at=timezone.now(), **fields)
    sent = []
    channel = outbox.Channel(None, lambda _: True, sent.append)
    race(lambda: outbox._send_next(channel, outbox._due("email")))
    assert list(map(len, sent)) == [size]


def test_a_claim_is_renewed_while_its_holder_works_but_never_taken_back(project, settings):
    settings.PERFDB_LEASE_SECONDS, first = 0.1, timezone.now()
    delivery, rows = project.deliveries.create(due_at=first), Delivery.objects.all()
    with Renewal(rows, "due_at", first) as claim:
        wait_for(lambda: rows.get().due_at > delivery.due_at, "a renewal")
    rows.update(due_at=(of_another := first + LONG_AGO))
    claim.move_to(first)
    assert rows.get().due_at == of_another
