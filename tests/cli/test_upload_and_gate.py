"""upload, check, compare, import and run, from a real clone to a real server."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from perfdb.client.api import Client, Unreachable
from perfdb.client.project import Project
from tests.support.clone import commit, git, measure

SAMPLES = Path(__file__).parents[1] / "formats/samples"


def test_an_upload_is_stored_once_under_this_commit(perfdb, project):
    head = commit()
    first, again = (perfdb("upload", measure(1), "--json")[1] for _ in range(2))
    assert json.loads(first)["id"] == json.loads(again)["id"]
    assert json.loads(first)["kind"] == "history"
    assert [(run.commit, run.branch) for run in project.runs.all()] == [(head, "main")]


@pytest.mark.parametrize(("value", "code"), [(100.2, 0), (150, 1)])
def test_the_exit_code_is_the_verdict(perfdb, history, value, code):
    status, printed, _ = perfdb("check", measure(value), "--junit", "j.xml", "--markdown", "s.md")
    assert status == code
    assert "merge base" in printed
    assert ("Performance: regression" in Path("s.md").read_text()) == bool(code)
    assert (ElementTree.parse("j.xml").find(".//failure") is not None) == bool(code)


def test_a_branch_that_stays_slow_keeps_failing_and_leaves_main_alone(perfdb, history, project):
    for _ in range(2):
        commit()
        status, printed, _ = perfdb("check", measure(150), "--json")
        assert (status, json.loads(printed)["rows"][0]["change"]) == (1, pytest.approx(0.5))
    assert project.runs.filter(track__branch="main").count() == 20
    assert perfdb("compare", "main", "topic")[0] == 1
    assert perfdb("compare", "main~3", "main")[0] == 0


@pytest.mark.parametrize("flags", [[], ["--branch", "main"]])
def test_a_check_with_no_clone_is_a_candidate(perfdb, history, project, flags):
    shutil.rmtree(".git")
    assert perfdb("check", measure(150), *flags)[0] == 1
    assert project.runs.filter(track__branch="main").count() == 20


@pytest.mark.parametrize("clone", [True, False])
def test_a_check_of_a_commit_that_main_has_measured_is_not_compared_with_itself(
    perfdb, history, project, clone
):
    git("checkout", "-q", "main")
    flags = ["--commit", commit(), "--branch", "main"]
    if not clone:
        shutil.rmtree(".git")
    statuses = [perfdb(command, measure(150), *flags)[0] for command in ("upload", "check") * 2]
    assert statuses == [0, 1, 0, 1]
    assert [run.kind for run in project.runs.order_by("id")[20:]] == ["history", "candidate"]


def test_an_empty_run_is_inconclusive(perfdb, history):
    Path("empty.json").write_text('{"entries": []}')
    assert perfdb("check", "empty.json")[0] == 3


def test_suites_share_one_verdict(perfdb, history):
    status, printed, _ = perfdb("check", measure(100), measure(1, "new.json", "new"), "--json")
    verdicts = [each["verdict"] for each in json.loads(printed)["comparisons"]]
    assert (status, verdicts) == (3, ["inconclusive", "pass"])


def test_an_error_exits_2_and_stores_nothing(perfdb, project, monkeypatch):
    Path("cut.json").write_text('{"entries": [')
    assert perfdb("check", measure(1), "cut.json")[0] == 2
    monkeypatch.setenv("PERFDB_TOKEN", "wrong")
    status, _, errors = perfdb("check", measure(1))
    assert (status, "PERFDB_TOKEN" in errors, project.runs.count()) == (2, True, 0)


def test_an_interrupted_import_resumes(perfdb, project, monkeypatch):
    def post_one_batch(self, runs, imported):
        if project.runs.exists():
            raise Unreachable("the server went away")
        return post(self, runs, imported)

    post = Project.post
    monkeypatch.setattr("perfdb.client.project.BATCH_RUNS", 4)
    with monkeypatch.context() as broken:
        broken.setattr(Project, "post", post_one_batch)
        status, _, errors = perfdb("import", SAMPLES / "github-action-benchmark/data.js")
    assert (status, "4 of 9 runs are stored" in errors) == (2, True)
    assert perfdb("import", SAMPLES / "github-action-benchmark/data.js")[0] == 0
    assert [run.imported for run in project.runs.all()] == [True] * 9


def test_run_gathers_report_files_into_one_run_with_system_info(perfdb, project):
    script = 'test -z "$PERFDB_TOKEN" && cp "$1" "$TEST_REPORT_FILE_PREFIX"a && cp "$2" {output}'
    reports = [SAMPLES / f"tensorflow/entries_{name}.pb" for name in ("single", "total_time")]
    assert perfdb("run", "--", "sh", "-c", script, "sh", *reports)[0] == 0
    (run,) = project.runs.all()
    assert run.result_count == 2
    stored = Client.from_environment().request("GET", f"projects/{project.slug}/runs/{run.pk}/")
    assert stored["system"]["cpu"]["cores"] > 0


def test_run_stores_the_output_of_a_failing_program_and_fails(perfdb, project):
    log = SAMPLES / "go/two_packages_with_failure.txt"
    status, printed, errors = perfdb("run", "--", "sh", "-c", 'cat "$0"; exit 1', log)
    assert (status, "exited with status 1" in errors) == (2, True)
    assert "BenchmarkEncode" in printed
    assert project.runs.get().failure_count == 1


def test_run_does_not_post_a_stale_file(perfdb, project):
    status, _, errors = perfdb("run", "--results", measure(1), "--", "true")
    assert (status, "wrote nothing" in errors, project.runs.count()) == (2, True, 0)


def test_run_keeps_what_it_could_not_post(perfdb, project, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with monkeypatch.context() as expired:
        expired.setenv("PERFDB_TOKEN", "wrong")
        status, _, errors = perfdb("run", "--", "cat", measure(1))
    assert (status, project.runs.count()) == (2, 0)
    assert perfdb("upload", errors.split()[-1])[0] == 0
    assert project.runs.get().result_count == 1


def test_run_can_gate_even_on_main(perfdb, history, project):
    git("checkout", "-q", "main")
    assert perfdb("run", "--check", "--", "cat", measure(150))[0] == 1
    assert project.runs.latest("id").kind == "candidate"
