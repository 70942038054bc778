import json
import os
from datetime import UTC, datetime

import pytest

from perfdb.client.ci_detection import detect_job
from perfdb.client.git import GitError, describe_commit
from perfdb.client.run_placement import Checkout, Placement, place_history
from perfdb.measure.document import Commit, Entry, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.partial_runs import merge_partial_runs

GITHUB_PULL = {
    "GITHUB_ACTIONS": "true",
    "GITHUB_REF": "refs/pull/7/merge",
    "GITHUB_BASE_REF": "main",
}
PULL_REQUESTS = [
    GITHUB_PULL | {"GITHUB_HEAD_REF": "topic"},
    {
        "GITLAB_CI": "true",
        "CI_MERGE_REQUEST_IID": "7",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "topic",
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
    },
    {"BUILDKITE": "true", "BUILDKITE_PULL_REQUEST": "7", "BUILDKITE_BRANCH": "topic"},
    {"JENKINS_URL": "j", "CHANGE_ID": "7", "CHANGE_BRANCH": "topic", "BRANCH_NAME": "PR-7"},
]
PUSHES = [
    {"GITHUB_ACTIONS": "true", "GITHUB_REF": "refs/heads/release", "GITHUB_HEAD_REF": ""},
    {"GITLAB_CI": "true", "CI_COMMIT_BRANCH": "release"},
    {"BUILDKITE": "true", "BUILDKITE_PULL_REQUEST": "false", "BUILDKITE_BRANCH": "release"},
    {"JENKINS_URL": "j", "GIT_BRANCH": "origin/release"},
]


def checkout(path, variables=None):
    return Checkout(path, detect_job(variables or {}), {"main", "release"}.__contains__)


def placed(path, variables=None, run=None, **flags):
    run = run or RunDocument([])
    checkout(path, variables).place([run], Placement(**flags))
    return run


def test_a_shallow_clone_still_tells_parents_and_commit_time(repo):
    commit = describe_commit(repo.clone("shallow", "--depth=1").path, "HEAD")
    time = datetime(2026, 12, 1, 10, tzinfo=UTC)
    assert commit == Commit(repo.change, [repo.fork], time, "Ada", "Change it", "ada@example.com")


@pytest.mark.parametrize("ref", ["absent", "--all", "HEAD^{tree}", ""])
def test_what_is_not_a_commit_is_refused(repo, ref):
    with pytest.raises(GitError):
        describe_commit(repo.path, ref)


def test_a_branch_is_a_candidate_of_its_merge_base(repo):
    run = placed(repo.path)
    assert (run.commit.id, run.branch) == (repo.change, "feature")
    assert (run.base, run.base_ancestors) == (repo.fork, [repo.first])


@pytest.mark.parametrize("variables", PULL_REQUESTS)
def test_a_pull_request_on_a_detached_head(repo, variables):
    repo.git("checkout", "-q", "--detach")
    run = placed(repo.path, variables)
    assert (run.pull_request, run.branch, run.base) == ("7", "topic", repo.fork)


@pytest.mark.parametrize("variables", PUSHES)
def test_a_push_to_a_tracked_branch_is_no_candidate(repo, variables):
    repo.git("checkout", "-q", "--detach")
    run = placed(repo.path, variables)
    assert (run.pull_request, run.branch, run.base) == (None, "release", None)


def test_a_detached_head_is_history_only_on_the_main_line(repo):
    repo.git("checkout", "-q", "--detach")
    assert placed(repo.path).base == repo.fork
    repo.git("checkout", "-q", repo.fork)
    assert (placed(repo.path).branch, placed(repo.path).base) == ("main", None)


@pytest.mark.parametrize("told_by", ["event", "subject"])
def test_a_shallow_test_merge_is_the_pull_requests_commit_on_its_target(repo, tmp_path, told_by):
    repo.git("checkout", "-q", "-b", "merged", "main")
    subject = f"Merge {repo.change} into {repo.tip}" if told_by == "subject" else "merge"
    repo.git("merge", "-q", "-m", subject, "feature")
    event = tmp_path / "event.json"
    if told_by == "event":
        event.write_text(json.dumps({"pull_request": {"head": {"sha": repo.change}}}))
    clone = repo.clone("shallow", "--depth=1")
    run = placed(clone.path, GITHUB_PULL | {"GITHUB_EVENT_PATH": str(event)})
    assert (run.commit.id, run.base) == (repo.change, repo.tip)


def test_a_forks_main_branch_is_still_a_candidate(repo):
    repo.git("branch", "-M", "feature", "main")
    here, run = checkout(repo.path, GITHUB_PULL | {"GITHUB_HEAD_REF": "main"}), RunDocument([])
    here.place([run], Placement())
    assert (run.branch, run.pull_request, run.base) == ("main", "7", None)
    assert "fetch-depth" in here.warnings[0]


def test_gitlab_states_the_merge_base_of_a_shallow_clone(repo):
    variables = PULL_REQUESTS[1] | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": repo.fork}
    assert placed(repo.clone("shallow", "--depth=1").path, variables).base == repo.fork


def test_flags_win_over_the_file_and_the_file_over_git(repo):
    def from_file():
        return RunDocument([], suite="file", branch="main", commit=Commit(repo.fork[:9]))

    run = placed(repo.path, run=from_file())
    assert (run.commit.id, run.commit.parents, run.branch) == (repo.fork, [repo.first], "main")
    run = placed(repo.path, run=from_file(), suite="flag", commit="main", base="main~2")
    assert (run.suite, run.commit.id, run.base) == ("flag", repo.tip, repo.first)


def test_a_commit_of_another_repository_takes_nothing_from_this_one(repo):
    run = placed(repo.path, run=RunDocument([], commit=Commit("a" * 40)))
    assert run == RunDocument([], commit=Commit("a" * 40))


def test_without_git_the_ci_system_names_the_commit(tmp_path):
    run = placed(tmp_path, PUSHES[1] | {"CI_COMMIT_SHA": "b" * 40})
    assert (run.commit, run.branch) == (Commit("b" * 40), "release")
    assert placed(tmp_path) == RunDocument([])


def test_a_clone_that_git_will_not_read_is_pointed_out(repo, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    here = checkout(repo.path, PUSHES[1] | {"CI_COMMIT_SHA": repo.change})
    here.place([RunDocument([])], Placement())
    (warning,) = here.warnings
    assert "parents and time are unknown" in warning and "dubious ownership" in warning


def test_a_history_is_not_given_this_commit(repo):
    runs = [RunDocument([], started_at=datetime(2026, 1, day, tzinfo=UTC)) for day in (1, 8)]
    checkout(repo.path).place(runs, Placement())
    assert [run.commit for run in runs] == [None, None]
    runs = [RunDocument([], commit=Commit(name)) for name in ("main", repo.tip[:7])]
    place_history(runs, Placement(), repo.path)
    assert [(run.commit.id, run.branch) for run in runs] == [("main", None), (repo.tip, None)]
    with pytest.raises(InvalidInput, match="several commits"):
        place_history(runs, Placement(commit="c1"), repo.path)


def test_parts_are_joined_but_repeats_and_other_suites_stay_runs():
    parts = [("s", "a"), ("s", "b"), ("t", "c"), ("s", "a")]
    joined = merge_partial_runs([RunDocument([Entry(name)], suite) for suite, name in parts])
    assert [[entry.name for entry in run.entries] for run in joined] == [["a", "b"], ["c"], ["a"]]
