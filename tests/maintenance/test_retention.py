from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from perfdb.jobs.models import Job, JobOutput
from perfdb.maintenance import retention
from perfdb.results.models import Ancestry, Result, Run, Series, Track
from tests.support.history import read_all
from tests.support.runs import noisy, run

LONG_AGO = timezone.now() - timedelta(days=40)


@pytest.fixture
def aged(filled):
    Run.objects.update(received_at=LONG_AGO)
    Job.objects.update(ended_at=LONG_AGO)
    return filled


def keep(api, **days):
    api.send(api.root, days, "PATCH")
    retention.sweep()


def test_nothing_is_thinned_unless_asked_for_and_old_enough(aged):
    before = read_all(aged)
    retention.sweep()
    keep(aged, keep_samples_days=41, keep_logs_days=41, keep_candidates_days=41)
    assert read_all(aged) == before


def test_old_samples_and_logs_go_while_history_and_alerts_stay(aged):
    fresh = aged.post_run(run(32, {"fresh": {"samples": [1, 2, 3]}}, log="fresh"))["id"]
    history, alerts = aged.history("cast"), aged.alerts()
    keep(aged, keep_samples_days=30, keep_logs_days=30)

    assert (aged.history("cast"), aged.alerts()) == (history, alerts)
    old, new = (aged.get(f"runs/{pk}/document/") for pk in (history[0]["run"], fresh))
    assert "log" not in old and "samples" not in old["entries"][0]
    assert (new["log"], new["entries"][0]["samples"]) == ("fresh", [1, 2, 3])
    assert list(JobOutput.objects.values_list("log", "trace")) == [("", None)] * 2
    assert aged.list("experiments/")[0]["finding"]["bisection"]
    assert aged.request("GET", f"series/{aged.series('cast')['id']}/chart.png").status_code == 200


def test_old_candidates_go_with_their_results_and_orphaned_series(aged):
    aged.post_run(run(33, {"gone": 1.0, "shared": 1.0}, base="c30"))
    Run.objects.update(received_at=LONG_AGO)
    fresh = aged.post_run(run(34, {"shared": 1.0}, base="c30"))["id"]
    history = aged.history("cast")
    keep(aged, keep_candidates_days=30)

    candidates = Track.objects.get(branch="")
    assert [each.pk for each in candidates.runs.all()] == [fresh]
    assert ([s.name for s in candidates.series.all()], candidates.series_count) == (["shared"], 1)
    assert not Result.objects.exclude(run__in=Run.objects.all(), series__in=Series.objects.all())
    assert aged.history("cast") == history and aged.get(f"runs/{fresh}/comparison/")["rows"] == []


def test_a_sweep_is_bounded_and_the_next_goes_on_from_it(aged, monkeypatch):
    monkeypatch.setattr(retention, "MAX_RESULTS", 20)
    sampled = Result.objects.filter(samples__isnull=False)
    keep(aged, keep_samples_days=30)
    assert sampled.count() == 20
    retention.sweep()
    assert sampled.count() == 10


def test_expired_sessions_are_deleted(db):
    Session.objects.create(pk="old", expire_date=LONG_AGO)
    Session.objects.create(pk="live", expire_date=timezone.now() + timedelta(days=1))
    retention.sweep()
    assert Session.objects.get().pk == "live"


def test_a_large_run_is_thinned_in_parts(api, monkeypatch):
    monkeypatch.setattr(retention, "RESULTS_AT_ONCE", 2)
    cases = {f"op{n}": {"samples": [1, 2, 3]} for n in range(5)}
    api.post_run([run(1, cases), run(2, cases, base="c1")])
    Run.objects.update(received_at=LONG_AGO)
    keep(api, keep_candidates_days=30, keep_samples_days=30)
    assert list(Result.objects.values_list("samples", flat=True)) == [None] * 5
    assert (Run.objects.count(), Series.objects.count()) == (1, 5)


def test_deleted_candidates_leave_only_the_revisions_that_are_needed(api, project):
    def post(name, *parents, value=1.0, base="c20"):
        commit = {"id": name, "parents": parents}
        return api.post_run(run(0, value, commit=commit, base=base))["id"]

    api.post_history(noisy(1.0))
    for name in ("first", "merged", "continued", "under-tag", "abcdef1234", "a-base"):
        post(name, "c20")
    post("second", "first")
    post("tagged", "under-tag")
    api.send(f"runs/{post('accepted', 'c20', value=2.0)}/accept/", {"reason": "Intended"})
    api.send("tags/", {"name": "rc1", "commit": "tagged"})
    project.annotations.create(text="Note", commit="abcdef1")
    post("c21", "c20", "merged", base=None)
    Run.objects.update(received_at=LONG_AGO)
    post("fresh", "continued")
    post("stacked", base="a-base")
    keep(api, keep_candidates_days=30)

    left = set(project.revisions.values_list("commit", flat=True))
    assert left - {f"c{n}" for n in range(1, 22)} == {
        *("merged", "continued", "under-tag", "tagged", "abcdef1234", "a-base", "accepted"),
        *("fresh", "stacked"),
    }
    assert set(Ancestry.objects.values_list("child", flat=True)) == left - {"c1", "stacked"}
