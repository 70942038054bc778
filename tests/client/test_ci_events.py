"""Jobs whose variables name another commit or branch than the one that was measured."""

import json
from datetime import UTC, datetime

import pytest

from perfdb.client.ci_detection import detect_job
from perfdb.client.run_placement import Checkout, Placement
from perfdb.measure.document import Commit, RunDocument
from perfdb.measure.errors import PerfdbError

REPOSITORY = {"id": 1, "full_name": "us/code", "default_branch": "main"}
COMMENT = {"issue": {"number": 7, "pull_request": {"url": "https://example.com/7"}}}


def place(path, variables, flags=None, measured_here=False, **fields):
    run = RunDocument([], **fields)
    is_tracked = {"main", "release"}.__contains__
    checkout = Checkout(path, detect_job(variables), is_tracked, measured_here)
    checkout.place([run], flags or Placement())
    return run, checkout.warnings


def is_history(run):
    is_candidate = run.base or run.pull_request or run.candidate
    return not is_candidate and run.branch in (None, "main", "release")


@pytest.fixture
def github(repo, tmp_path):
    """The variables of an event that GitHub runs on the default branch."""

    def variables(name, payload, **others):
        (tmp_path / "event.json").write_text(json.dumps({"repository": REPOSITORY} | payload))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_SHA": repo.tip,
        } | others

    return variables


@pytest.fixture
def no_clone(tmp_path):
    (tmp_path / "empty").mkdir()
    return tmp_path / "empty"


def workflow(event, commit, branch, source="us/code", pulls=()):
    run = {"event": event, "head_sha": commit, "head_branch": branch, "pull_requests": pulls}
    run |= {"head_repository": {"full_name": source}, "updated_at": "2026-12-02T12:00:00Z"}
    return {"workflow_run": run | {"head_commit": {"timestamp": "2026-12-02T11:00:00Z"}}}


def pull(repo, number=7, to=1):
    return {
        "number": number,
        "head": {"ref": "feature", "sha": repo.change},
        "base": {"ref": "main", "sha": repo.tip, "repo": {"id": to}},
    }


def test_a_check_on_a_tracked_branch_is_compared_with_the_commit_before(repo):
    repo.git("checkout", "-q", "main")
    for branch in (None, "main", "topic"):
        run, _ = place(repo.path, {}, Placement(branch=branch), candidate=True)
        assert (run.commit.id, run.base, run.candidate) == (repo.tip, repo.fork, True)


def test_a_check_of_unpushed_commits_is_compared_with_the_remotes_branch(repo):
    clone = repo.clone("clone", "--branch=main")
    clone.commit("one")
    clone.commit("two")
    assert place(clone.path, {}, candidate=True)[0].base == repo.tip


def test_a_branch_of_a_release_branch_is_compared_with_that(repo):
    repo.git("branch", "release")
    repo.commit("backport")
    assert place(repo.clone("clone").path, {})[0].base == repo.change


def test_a_clone_of_one_branch_does_not_take_its_last_commit_for_the_base(repo):
    run, warnings = place(repo.clone("clone", "--single-branch").path, {})
    assert (run.branch, run.base) == ("feature", None) and "--base" in warnings[0]


@pytest.mark.parametrize("depth", [[], ["--depth=1"]])
def test_a_comment_on_a_pull_request_that_is_checked_out(repo, github, depth):
    clone = repo.clone("clone", *depth)
    clone.git("checkout", "-q", "--detach")
    run, _ = place(clone.path, github("issue_comment", COMMENT))
    assert (run.pull_request, run.commit.id, run.branch) == ("7", repo.change, None)
    assert run.base == (None if depth else repo.fork)


def test_a_comments_downloaded_results_do_not_take_mains_commit(repo, github, no_clone):
    repo.git("checkout", "-q", "main")
    variables = github("issue_comment", COMMENT)
    for folder in (repo.path, no_clone):
        run, _ = place(folder, variables)
        assert (run.pull_request, run.commit) == ("7", None)
    run, _ = place(repo.path, variables, commit=Commit(repo.change), candidate=True)
    assert (run.pull_request, run.base) == ("7", repo.fork)


def test_a_comment_on_an_issue_measures_main(repo, github):
    repo.git("checkout", "-q", "main")
    run, _ = place(repo.path, github("issue_comment", {"issue": {"number": 7}}))
    assert is_history(run) and run.commit.id == repo.tip


@pytest.mark.parametrize("event", ["issue_comment", "pull_request_target", "workflow_run"])
def test_a_check_of_the_default_checkout_is_refused(repo, github, event):
    repo.git("checkout", "-q", "main")
    payload = {
        "issue_comment": COMMENT,
        "pull_request_target": {"pull_request": pull(repo)},
        "workflow_run": workflow("pull_request", repo.change, "feature", pulls=[pull(repo)]),
    }[event]
    with pytest.raises(PerfdbError, match=r"not pull request 7.*with itself.*Check out"):
        place(repo.path, github(event, payload), measured_here=True, candidate=True)


def test_pull_request_target_with_the_pull_request_checked_out(repo, github, no_clone):
    variables = github("pull_request_target", {"pull_request": pull(repo)})
    run, _ = place(repo.path, variables, candidate=True)
    assert (run.pull_request, run.commit.id, run.base) == ("7", repo.change, repo.fork)
    assert place(no_clone, variables, candidate=True)[0].commit.id == repo.change


@pytest.mark.parametrize("event", ["pull_request_review", "pull_request_review_comment"])
def test_a_review_is_of_its_pull_request(repo, github, event):
    variables = github(event, {"pull_request": pull(repo)}, GITHUB_REF="refs/pull/7/merge")
    run, _ = place(repo.path, variables)
    assert (run.pull_request, run.branch, run.base) == ("7", "feature", repo.fork)


def test_a_workflow_posts_the_artifact_of_a_pull_request(repo, github, no_clone):
    pulls = [pull(repo, 99, to=2), pull(repo)]
    variables = github(
        "workflow_run", workflow("pull_request", repo.change, "feature", pulls=pulls)
    )
    for folder in (repo.clone("clone", "--branch=main", "--depth=1").path, no_clone):
        run, _ = place(folder, variables, candidate=True)
        assert (run.pull_request, run.commit.id, run.base) == ("7", repo.change, repo.tip)
    # Checked out and measured here, it lacks what main gained since the fork.
    assert place(repo.path, variables)[0].base == repo.fork


def test_a_workflow_after_a_forks_main_branch(repo, github, no_clone):
    payload = workflow("pull_request", "a" * 40, "main", source="them/code")
    run, _ = place(no_clone, github("workflow_run", payload))
    assert (run.pull_request, run.commit.id) == ("them:main", "a" * 40)


def test_a_workflow_after_a_push_lands_on_the_commit_that_was_measured(repo, github, no_clone):
    # main has moved on since the push, and someone has a pull request open from it.
    variables = github("workflow_run", workflow("push", repo.fork, "main", pulls=[pull(repo)]))
    clone = repo.clone("clone", "--branch=main", "--depth=1").path

    def measured(folder, **options):
        run, _ = place(folder, variables, **options)
        assert is_history(run) and run.branch == "main" and run.commit.time
        return run.commit.id

    assert measured(clone) == measured(no_clone) == repo.fork
    assert measured(clone, started_at=datetime(2026, 12, 2, 11, 30, tzinfo=UTC)) == repo.fork
    assert measured(clone, started_at=datetime(2026, 12, 2, 12, 30, tzinfo=UTC)) == repo.tip
    assert measured(clone, measured_here=True) == repo.tip


@pytest.mark.parametrize("event", ["workflow_run", "check_suite"])
def test_results_of_unknown_code_stay_out_of_the_history(repo, github, no_clone, event):
    payload = {
        "workflow_run": workflow("issue_comment", repo.tip, "main"),
        "check_suite": {"check_suite": {"head_sha": repo.change}},
    }[event]
    run, warnings = place(no_clone, github(event, payload))
    assert not is_history(run) and "--branch" in warnings[-1]
    assert is_history(place(no_clone, github(event, payload), Placement(branch="main"))[0])


@pytest.mark.parametrize("event", ["workflow_dispatch", "repository_dispatch"])
def test_a_dispatch_that_checks_out_other_code(repo, github, event):
    variables = github(event, {})
    shallow = repo.clone("shallow", "--depth=1")
    assert place(shallow.path, variables)[0].branch == "feature"
    shallow.git("checkout", "-q", "--detach")
    assert not is_history(place(shallow.path, variables)[0])

    full = repo.clone("full", "--branch=main")
    assert is_history(place(full.path, variables)[0])
    full.git("merge", "-q", "-m", "Try it", "origin/feature")
    run, _ = place(full.path, variables)
    assert not is_history(run) and run.base == repo.tip


@pytest.mark.parametrize("event", ["merge_group", "push"])
def test_a_merge_queue_entry_is_compared_with_the_entry_before(repo, github, event):
    repo.git("checkout", "-q", "--detach", "main")
    ahead = repo.commit("Pull request 6")
    repo.git("merge", "-q", "-m", "Merge pull request #7", "feature")
    entry = repo.git("rev-parse", "HEAD")
    payload = {"merge_group": {"base_sha": ahead}} if event == "merge_group" else {}
    ref = f"refs/heads/gh-readonly-queue/main/pr-7-{ahead}"
    run, _ = place(repo.path, github(event, payload, GITHUB_REF=ref, GITHUB_SHA=entry))
    assert (run.pull_request, run.commit.id, run.base) == ("7", entry, ahead)
    assert run.base_ancestors[0] == repo.tip


@pytest.mark.parametrize("squash", [True, False])
@pytest.mark.parametrize("method", ["merge", "fast-forward"])
def test_a_merge_train_car_is_compared_with_the_car_before(repo, method, squash):
    repo.git("checkout", "-q", "--detach", "main")
    ahead = repo.commit("The car before")
    if method == "merge":
        repo.git("checkout", "-q", "--detach", repo.fork)
        merged = repo.commit("Squashed") if squash else repo.change
        repo.git("checkout", "-q", ahead)
        repo.git("merge", "-q", "-m", "Merge branch 'feature' into 'main'", merged)
    else:
        for message in ["Squashed"] if squash else ["Rebased", "Rebased too"]:
            repo.commit(message)
    repo.git("checkout", "-q", "-b", "train")
    car = repo.git("rev-parse", "HEAD")
    variables = {
        "GITLAB_CI": "true",
        "CI_COMMIT_SHA": car,
        "CI_MERGE_REQUEST_IID": "7",
        "CI_MERGE_REQUEST_EVENT_TYPE": "merge_train",
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": repo.change,
        "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": ahead,
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": repo.fork,
        "CI_MERGE_REQUEST_SQUASH_ON_MERGE": str(squash).lower(),
    }
    for folder in (repo.path, repo.clone("shallow", "--depth=1").path):
        run, _ = place(folder, variables)
        assert (run.pull_request, run.commit.id, run.base) == ("7", car, ahead)


@pytest.mark.parametrize("number", ["7", "false"])
def test_a_reused_checkout_gets_the_remotes_present_branch(repo, number):
    agent = repo.clone("agent")
    repo.git("checkout", "-q", "main")
    newer = repo.commit("newer")
    repo.git("checkout", "-q", "-b", "topic")
    change = repo.commit("change")
    repo.git("checkout", "-q", "main")
    repo.commit("newest")
    # As Buildkite's agent does it, which leaves origin/main where it was.
    agent.git("fetch", "-q", "origin", "topic")
    agent.git("checkout", "-q", change)
    variables = {"BUILDKITE": "true", "BUILDKITE_COMMIT": change, "BUILDKITE_BRANCH": "topic"}
    variables |= {"BUILDKITE_PULL_REQUEST": number, "BUILDKITE_PIPELINE_DEFAULT_BRANCH": "main"}

    run, warnings = place(agent.path, variables)
    assert (run.base, warnings) == (newer, [])
    assert agent.git("rev-parse", "origin/main") == repo.tip

    agent.git("remote", "set-url", "origin", str(repo.path / "gone"))
    (warning,) = place(agent.path, variables)[1]
    assert "git fetch origin main" in warning
