"""Where a schedule's runs are filed, and what is said of one that cannot alert."""

import msgspec
import pytest
from django.contrib.auth.models import User
from django.test import Client

from perfdb.measure.job_specs import SuiteSpec
from testbed.repos import Repo
from workers.suite_job import run_suite_job

FILES = {
    "perfdb.toml": '[suites.parse]\ncommand = "cp results.json {output}"\n',
    "results.json": '{"entries": [{"name": "a", "wall_time": 1}]}',
}


@pytest.fixture
def repo(tmp_path):
    """v1 is on main and on release, v1.1 on release alone, and `orphan` on no branch."""
    repo = Repo(tmp_path / "repo")
    repo.commit(FILES)
    repo.git("tag", "v1")
    repo.git("checkout", "-q", "--detach")
    repo.commit({}, "On no branch")
    repo.git("tag", "orphan")
    repo.git("checkout", "-q", "-b", "release", "v1")
    repo.backport = repo.commit({}, "Backport")
    repo.git("tag", "--annotate", "--message=Release", "v1.1")
    repo.git("checkout", "-q", "main")
    repo.commit({})
    return repo


@pytest.fixture
def measure(api, repo, tmp_path):
    """Saves a schedule and carries out its job. Gives the run, and the schedule's path."""
    worker = api.send("workers/", {"name": "host", "devices": [{"id": "cpu", "kind": "cpu"}]})

    def at(ref):
        fields = {"name": f"at {ref}", "suites": ["parse"], "subject": repo.subject | {"ref": ref}}
        path = f"schedules/{api.send('schedules/', fields)['id']}/"
        (job,) = api.send(f"{path}run/")["jobs"]
        attempt = {"worker": worker["id"], "attempt": 1}
        order = msgspec.convert(api.send(f"jobs/{job}/claim/", attempt)["order"], SuiteSpec)
        runs = msgspec.to_builtins(run_suite_job(order, cache=tmp_path / "cache").documents)
        api.send(f"jobs/{job}/report/", attempt | {"runs": runs})
        run = api.get(f"runs/{api.get(f'jobs/{job}/')['runs'][0]}/")
        return (run["kind"], run["branch"]), path

    return at


def track(api, *branches):
    api.send("", {"tracked_branches": branches}, "PATCH")


def test_a_tag_or_commit_goes_to_the_tracked_branch_that_holds_it(api, repo, measure):
    track(api, "main", "rel*")
    assert measure("v1")[0] == ("history", "main")
    filed, schedule = measure(repo.backport)
    assert (filed, api.get(schedule)["warnings"]) == (("history", "release"), [])
    repo.git("merge", "-q", "-m", "Merge the release back", "release")
    assert measure("v1.1")[0] == ("history", "release")


def test_what_no_tracked_branch_holds_is_a_candidate(api, repo, measure):
    assert measure("orphan")[0] == ("candidate", "tags/orphan")
    orphan = repo.git("rev-parse", "orphan")
    filed, schedule = measure(orphan)
    assert filed == ("candidate", "") and "no branch holds" in api.get(schedule)["warnings"][0]

    filed, schedule = measure("v1.1")
    assert filed == ("candidate", "release")
    assert "on release, which is not tracked" in api.get(schedule)["warnings"][0]
    track(api, "main", "release")
    assert (api.get(schedule)["warnings"], api.series()["branch"]) == ([], "release")


def test_a_default_branch_of_any_name_has_a_history_until_it_is_untracked(api, repo, measure):
    repo.git("branch", "-m", "main", "trunk")
    assert [measure(ref)[0][0] for ref in ("", "v1")] == ["history", "history"]
    track(api, "release")
    assert measure("HEAD")[0] == ("candidate", "trunk")


def test_saving_a_schedule_for_an_untracked_branch_says_that_it_cannot_alert(api, project):
    subject = {"kind": "git", "location": "https://example.com/code.git", "ref": "next"}
    saved = api.send("schedules/", {"name": "next", "suites": ["parse"], "subject": subject})
    (warning,) = saved["warnings"]
    assert "cannot alert" in warning and "tracked branches" in warning

    admin, page = Client(), f"/p/demo/fleet/schedules/{saved['id']}/"
    admin.force_login(User.objects.create(username="root", is_superuser=True))
    form = {field.name: field.value() or "" for field in admin.get(page).context["form"]}
    # Once as the answer to the form, and once beside the schedule.
    assert (
        admin.post(
            page, form | {"suites": "parse", "tags": "", "environments": ""}, follow=True
        ).text.count("cannot alert")
        == 2
    )
    api.send("", {"public": True}, "PATCH")
    public = Client().get("/p/demo/fleet/").text
    assert "cannot alert" in public and "not a tracked branch" not in public
    track(api, "main", "next")
    assert "cannot alert" not in admin.get("/p/demo/fleet/").text
