"""What CI jobs store and are told, from a real clone to a real server."""

import json
from pathlib import Path

import pytest

from tests.support.clone import commit, git, measure

pytestmark = pytest.mark.usefixtures("history")


@pytest.fixture
def job(monkeypatch):
    """Sets a job's variables, in place of the last job's."""
    earlier = set()

    def set_variables(**variables):
        for name in earlier:
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        earlier.update(variables)

    return set_variables


@pytest.fixture
def github(job, tmp_path):
    def event(name, payload, ref="refs/heads/main", sha="main"):
        path = tmp_path / "event.json"
        path.write_text(json.dumps({"repository": {"default_branch": "main"}} | payload))
        job(
            GITHUB_ACTIONS="true",
            GITHUB_EVENT_NAME=name,
            GITHUB_EVENT_PATH=str(path),
            GITHUB_REF=ref,
            GITHUB_SHA=git("rev-parse", sha),
        )

    return event


@pytest.fixture
def check(perfdb):
    def verdict_and_base(value, *flags):
        answer = json.loads(perfdb("check", measure(value), "--json", *flags)[1])
        return answer["verdict"], answer["comparisons"][0]["base"]["commit"]

    return verdict_and_base


def pull(number=7, head="topic", base="main"):
    sides = {"head": head, "base": base}
    return {"number": number} | {
        side: {"ref": ref, "sha": git("rev-parse", ref)} for side, ref in sides.items()
    }


def payload_of(event):
    earlier = {"event": "pull_request", "head_sha": git("rev-parse", "topic")}
    return {
        "issue_comment": {"issue": {"number": 7, "pull_request": {}}},
        "pull_request_target": {"pull_request": pull()},
        "workflow_run": {"workflow_run": earlier | {"pull_requests": [pull()]}},
    }[event]


@pytest.mark.parametrize("event", ["issue_comment", "pull_request_target", "workflow_run"])
def test_an_event_about_a_pull_request_leaves_main_alone(perfdb, check, github, project, event):
    github(event, payload_of(event))
    assert check(150) == ("regression", git("rev-parse", "main"))

    git("checkout", "-q", "main")
    assert perfdb("upload", measure(151))[0] == 0
    status, _, errors = perfdb("run", "--check", "--", "cat", measure(100))
    assert (status, "with itself" in errors) == (2, True)
    assert project.runs.filter(track__branch="main").count() == 20
    assert set(project.runs.filter(track__branch="").values_list("pull_request")) == {("7",)}


def test_a_stacked_pull_request_is_compared_with_the_one_below(check, github):
    def test_merge(number, head, base):
        git("checkout", "-q", "--detach", base)
        git("merge", "-q", "--no-ff", "-m", "Merge", head)
        payload = {"pull_request": pull(number, head, base)}
        github("pull_request", payload, f"refs/pull/{number}/merge", "HEAD")

    git("checkout", "-q", "-b", "upper")
    commit()
    test_merge(7, "topic", "main")
    assert check(150) == ("regression", git("rev-parse", "main"))
    test_merge(8, "upper", "topic")
    assert check(150.1) == ("pass", git("rev-parse", "topic"))


def test_an_accepted_slowdown_passes_the_merge_queue(check, github, api):
    def enqueue(number):
        ahead = git("rev-parse", "HEAD")
        git("commit", "-q", "--allow-empty", "-m", f"Squashed (#{number})")
        ref = f"refs/heads/gh-readonly-queue/main/pr-{number}-{ahead}"
        github("merge_group", {"merge_group": {"base_sha": ahead}}, ref, "HEAD")
        return ahead

    github("pull_request", {"pull_request": pull()}, "refs/pull/7/merge", "topic")
    assert check(130)[0] == "regression"
    api.send(f"runs/{max(each['id'] for each in api.list('runs/'))}/accept/", {"reason": "needed"})
    git("checkout", "-q", "--detach", "main")
    for number, value, verdict in [(7, 130, "pass"), (8, 130, "pass"), (9, 170, "regression")]:
        ahead = enqueue(number)
        assert check(value) == (verdict, ahead)


@pytest.mark.parametrize("names_its_base", [True, False])
def test_a_fast_forward_merge_train_is_not_blamed_for_what_main_gained(
    perfdb, check, job, names_its_base
):
    fork = git("rev-parse", "main")
    git("checkout", "-q", "main")
    git("commit", "-q", "--allow-empty", "-m", "Slower")
    tip = git("rev-parse", "main")
    perfdb("upload", measure(150))
    git("checkout", "-q", "--detach")
    commit()
    job(
        GITLAB_CI="true",
        CI_COMMIT_SHA=commit(),
        CI_MERGE_REQUEST_IID="7",
        CI_MERGE_REQUEST_EVENT_TYPE="merge_train",
        CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main",
        CI_MERGE_REQUEST_TARGET_BRANCH_SHA=tip if names_its_base else "",
        CI_MERGE_REQUEST_DIFF_BASE_SHA=fork,
    )
    verdict, base = check(150.1)
    assert verdict != "regression" and base == tip


def test_a_reused_checkout_is_not_blamed_for_what_main_gained(perfdb, check, job, monkeypatch):
    git("clone", "-q", ".", "agent")
    git("checkout", "-q", "main")
    git("commit", "-q", "--allow-empty", "-m", "Slower")
    tip = git("rev-parse", "main")
    perfdb("upload", measure(150))
    git("checkout", "-q", "-b", "later")
    change = commit()
    monkeypatch.chdir("agent")
    git("fetch", "-q", "origin", change)
    git("checkout", "-q", change)
    job(
        BUILDKITE="true",
        BUILDKITE_COMMIT=change,
        BUILDKITE_BRANCH="later",
        BUILDKITE_PULL_REQUEST="7",
        BUILDKITE_PULL_REQUEST_BASE_BRANCH="main",
    )
    verdict, base = check(150.1)
    assert verdict != "regression" and base == tip


def test_a_backport_is_judged_by_a_release_branch_that_was_tracked_later(perfdb, check, api):
    git("checkout", "-q", "-b", "release")
    assert "candidate" in perfdb("upload", measure(100))[1]
    api.send("", {"tracked_branches": ["main", "release"]}, "PATCH")
    git("checkout", "-q", "-b", "backport")
    commit()
    assert check(130) == ("regression", git("rev-parse", "release"))


def test_a_release_branchs_first_run_is_compared_with_its_fork(perfdb, api):
    api.send("", {"tracked_branches": ["main", "release"]}, "PATCH")
    git("checkout", "-q", "-b", "release")
    commit()
    posted = json.loads(perfdb("upload", measure(130), "--json")[1])
    comparison = api.get(f"runs/{posted['id']}/comparison/")
    assert (posted["kind"], comparison["verdict"]) == ("history", "regression")
    assert comparison["base"]["commit"] == git("rev-parse", "main")


def test_a_renamed_branch_carries_on(perfdb, check):
    git("checkout", "-q", "main")
    git("branch", "-m", "master")
    git("commit", "-q", "--allow-empty", "-m", "Renamed")
    assert "history" in perfdb("upload", measure(100))[1]
    git("checkout", "-q", "-b", "next")
    commit()
    assert check(130) == ("regression", git("rev-parse", "master"))


def test_uncommitted_edits_can_be_judged_against_head(check):
    git("checkout", "-q", "main")
    assert check(130, "--base", "HEAD") == ("regression", git("rev-parse", "main"))


def test_every_report_names_the_environment_that_has_a_base(perfdb):
    flags = ["--environment", "laptop", "--markdown", "s.md", "--junit", "j.xml"]
    status, printed, _ = perfdb("check", measure(100), *flags)
    assert status == 3
    for text in (printed, Path("s.md").read_text(), Path("j.xml").read_text()):
        assert "use --environment default" in text
