"""Which commits `perfdb ci` measures, and what it leaves alone."""

import json
import subprocess

import pytest

from tests.support.cost_projects import SHELL_BENCH, SHELL_SUITE, pull_request


def ratio(done):
    return pytest.approx(done.rows["work"]["ratio"])


@pytest.fixture
def forked(repo):
    """The branch doubles the cost at its fork, and main has since made it 10."""
    repo.commit(SHELL_SUITE | {"cost": "7\n"})
    fork, _ = pull_request(repo, {"cost": "1\n"}, {"cost": "2\n"})
    repo.git("checkout", "--quiet", "main")
    for number in range(3):
        repo.commit({"cost": "10\n", "other": str(number)})
    repo.git("checkout", "--quiet", "topic")
    repo.commit({"notes": "more"})
    return fork


def clone(repo, folder, *options):
    subprocess.run(["git", "clone", "-q", *options, f"file://{repo.path}", folder], check=True)
    return folder


def state(folder):
    commands = ["status --porcelain --ignored", "for-each-ref", "diff HEAD", "diff --cached"]
    return [subprocess.check_output(["git", "-C", folder, *each.split()]) for each in commands]


def test_the_base_is_the_merge_base_and_the_reports_are_those_of_check(forked, ci, tmp_path):
    reports = ["--markdown", tmp_path / "out.md", "--junit", tmp_path / "out.xml"]
    done = ci(*reports, code=1, as_json=False)
    assert "+100" in done.stdout and "Verdict: regression" in done.stdout
    assert f"Compared with {forked[:10]}" in done.stdout and "round 1" in done.stderr
    assert "## Performance: regression" in (tmp_path / "out.md").read_text()
    assert 'failures="2"' in (tmp_path / "out.xml").read_text()


@pytest.mark.parametrize("options", ["--depth=1", "--single-branch", "--filter=blob:none"])
def test_a_clone_without_its_base_fetches_it_and_moves_no_ref(forked, repo, ci, tmp_path, options):
    repo.git("config", "uploadpack.allowFilter", "true")
    folder = clone(repo, tmp_path / "job", options, "--branch=topic")
    before = state(folder)
    assert ratio(ci(code=1, cwd=folder)) == 2
    assert state(folder) == before


def test_a_shallow_test_merge_is_compared_with_what_it_was_made_on(repo, ci, tmp_path):
    bench = SHELL_BENCH.replace("'$cost'", "'$((cost * $(cat scale)))'")
    files = SHELL_SUITE | {"bench.sh": bench, "cost": "1\n", "scale": "1\n"}
    _, head = pull_request(repo, files, {"cost": "2\n"})
    repo.git("checkout", "--quiet", "main")
    target = repo.commit({"scale": "5\n"})
    repo.git("checkout", "--quiet", "-b", "merged")
    repo.git("merge", "--quiet", "--no-ff", "topic", "-m", f"Merge {head} into {target}")
    folder = clone(repo, tmp_path / "job", "--depth=1", "--branch=merged")
    subprocess.run(["git", "-C", folder, "checkout", "-q", "--detach"], check=True)
    event = {"pull_request": {"number": 7, "head": {"sha": head}, "base": {"ref": "main"}}}
    (tmp_path / "event.json").write_text(json.dumps(event))
    job = {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": "pull_request", "GITHUB_BASE_REF": "main"}
    job |= {"GITHUB_SHA": repo.git("rev-parse", "HEAD"), "GITHUB_REF": "refs/pull/7/merge"}
    # As on a fork's pull request, the project is named and its token is withheld.
    job |= {"GITHUB_EVENT_PATH": tmp_path / "event.json", "PERFDB_TOKEN": ""}
    done = ci("--project", "demo", code=1, cwd=folder, **job)
    assert ratio(done) == 2 and done.answer["comparisons"][0]["base"]["commit"] == target
    assert "nothing is posted" in done.stderr


def test_a_named_base_is_fetched_and_an_unknown_one_is_refused(forked, repo, ci, tmp_path):
    repo.git("tag", "v1", f"{forked}~1")
    folder = clone(repo, tmp_path / "job", "--depth=1", "--branch=topic")
    assert ratio(ci("--base", "v1", code=0, cwd=folder)) == 2 / 7
    assert "neither this clone nor its remote has 'v2'" in ci("--base", "v2", code=2).stderr


def test_uncommitted_changes_are_measured_on_a_laptop_and_not_in_a_job(repo, ci):
    repo.commit({"cost": "1\n", "unused": ""})
    repo.commit({"cost": "2\n"})
    for name, text in (SHELL_SUITE | {"cost": "6\n"}).items():
        (repo.path / name).write_text(text)
    (repo.path / "unused").unlink()
    repo.git("add", "bench.sh")
    before = state(repo.path)
    done = ci(code=1)
    assert ratio(done) == 3 and "Uncommitted changes were measured." in done.answer["notes"]
    assert state(repo.path) == before

    repo.commit({"cost": "4\n"})
    (repo.path / "cost").write_text("100\n")
    done = ci(code=1, GITLAB_CI="true", CI_COMMIT_SHA=repo.git("rev-parse", "HEAD"))
    assert ratio(done) == 2 and "this job changed cost" in done.stderr


def test_the_first_commit_has_no_base(repo, ci):
    repo.commit(SHELL_SUITE | {"cost": "1\n"})
    assert "HEAD is the first commit" in ci(code=3).answer["reason"]


def test_a_command_runs_in_the_folder_where_it_was_typed_with_shared_data(repo, ci):
    files = {"part/bench.sh": f"test -e ../data/big || exit 1\n{SHELL_BENCH}", ".gitignore": "data"}
    pull_request(repo, files | {"part/cost": "1\n"}, {"part/cost": "2\n"})
    (repo.path / "data").mkdir()
    (repo.path / "data/big").touch()
    command = ("--", "sh", "bench.sh")
    assert ratio(ci("--share", "../data", *command, code=1, cwd=repo.path / "part")) == 2
    assert "not an untracked path" in ci("--share", "part", *command, code=2).stderr
