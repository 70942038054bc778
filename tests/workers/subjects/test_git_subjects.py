from concurrent.futures import ThreadPoolExecutor

import pytest

from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.job_specs import Subject, SuiteSpec
from testbed.repos import Repo
from workers import sysinfo
from workers.processes.supervisor import Supervisor
from workers.subjects.cache import cached
from workers.subjects.perfdb_toml import read_suites
from workers.suite_job import BuildFailed, run_suite_job


def results(**times):
    rows = ", ".join(f'{{"name": "{name}", "wall_time": {time}}}' for name, time in times.items())
    return f'{{"entries": [{rows}]}}'


def suite(command="cp results.json {output}", build=None, **times):
    config = f'[suites.main]\ncommand = "{command}"\n' + (f'build = "{build}"' if build else "")
    return {"perfdb.toml": config, "results.json": results(**times or {"parse": 1})}


@pytest.fixture
def run(repo, tmp_path):
    def execute_at(ref="", location=None, name="main", **options):
        spec = SuiteSpec(name, Subject("git", location or str(repo.path), ref), **options)
        (document,) = run_suite_job(spec, cache=tmp_path / "cache").documents
        return document

    return execute_at


def test_a_repository_may_use_sha256(tmp_path, run):
    repo = Repo(tmp_path / "sha256", "--object-format=sha256")
    commit = repo.commit(suite())
    assert len(commit) == 64 and run(location=str(repo.path)).commit.id == commit


def test_the_head_is_followed_and_described(repo, run):
    first = repo.commit(suite(parse=1))
    assert run().commit.id == first
    second = repo.commit(suite(parse=2), "Slow the parser")
    (repo.path / "results.json").write_text("uncommitted")
    document = run("main")
    commit = document.commit
    assert (commit.id, commit.parents, commit.message) == (second, [first], "Slow the parser")
    assert (commit.author, document.branch, document.suite) == ("Test Author", "main", "main")
    assert commit.time.timestamp() == int(repo.git("log", "-1", "--format=%ct"))
    assert document.entries[0].wall_time == 2
    assert (repo.path / "results.json").read_text() == "uncommitted"


def test_a_commit_of_the_default_branch_names_no_branch(repo, run):
    first = repo.commit(suite())
    repo.git("tag", "--annotate", "--message=Release", "v1")
    repo.commit({})
    for ref in ("v1", first[:10], "main~1", "HEAD^"):
        document = run(ref)
        assert (document.commit.id, document.branch) == (first, None)


def test_jobs_at_once_share_one_build(repo, run, tmp_path):
    repo.commit(suite(build=f"echo built >> {tmp_path}/builds"))
    with ThreadPoolExecutor() as pool:
        assert all(document.entries for document in pool.map(run, ["main"] * 3))
    assert (tmp_path / "builds").read_text() == "built\n"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (suite(build="echo no compiler; exit 3"), "exited with code 3\nno compiler"),
        ({"README": ""}, "has no perfdb.toml"),
        ({"perfdb.toml": "[suites"}, "perfdb.toml: "),
        ({"perfdb.toml": "[suites.other]\nmodule = 'a'"}, "unknown suite 'main'.* has other"),
    ],
)
def test_a_commit_that_cannot_be_built_has_its_own_error(repo, run, files, message):
    repo.commit(files)
    with pytest.raises(BuildFailed, match=message):
        run()


def test_a_missing_repository_or_ref_is_no_build_failure(repo, run, tmp_path):
    repo.commit(suite())
    for options, message in [
        ({"location": str(tmp_path / "absent")}, "fetching .*absent failed"),
        ({"ref": "nope"}, "no branch, tag or commit 'nope'"),
    ]:
        with pytest.raises(PerfdbError, match=message) as raised:
            run(**options)
        assert not isinstance(raised.value, BuildFailed)


@pytest.mark.parametrize("field", ["location", "ref"])
@pytest.mark.parametrize("text", ["--upload-pack=touch X", "$(touch X)", "ext::sh -c touch% X"])
def test_names_never_become_options_or_shell(repo, run, tmp_path, field, text):
    repo.commit(suite())
    with pytest.raises(PerfdbError):
        run(**{field: text.replace("X", str(tmp_path / "ran"))})
    assert not (tmp_path / "ran").exists()


def test_builds_and_commands_get_no_secrets_and_no_gpu(repo, run, monkeypatch):
    for name in ("PERFDB_TOKEN", "REDIS_URL", "ANYTHING", "PIP_INDEX_URL"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    repo.commit(suite("env; cp results.json {output}", build="env"))
    document = run()
    assert "hunter2" not in repr(document)
    assert document.log.count("OMP_PROC_BIND=true\n") == 2
    assert document.log.count("CUDA_VISIBLE_DEVICES=\n") == 2


def test_results_may_be_printed_and_filtered(repo, run):
    repo.commit(suite("cat results.json # {size}", parse=1, lex=2))
    (entry,) = run(cases=["l*"]).entries
    assert (entry.name, entry.params) == ("lex", {"size": "smoke"})
    with pytest.raises(InvalidInput, match="it has parse, lex"):
        run(cases=["other"])


def test_a_failing_command_keeps_what_it_wrote(repo, run):
    repo.commit(suite("cp results.json {output}; echo one crashed; exit 1"))
    measured, failed = run().entries
    assert measured.wall_time == 1
    assert "exited with code 1\none crashed" in failed.error


@pytest.mark.parametrize(
    ("command", "message"),
    [("echo oops >&2; exit 4", "code 4\noops"), ("true {output}", "wrote nothing")],
)
def test_a_command_with_no_results_is_an_error(repo, run, command, message):
    repo.commit(suite(command))
    with pytest.raises(PerfdbError, match=message):
        run()


@pytest.mark.skipif(bool(sysinfo.gpus()), reason="there is a GPU")
def test_a_gpu_command_without_a_gpu_is_skipped(repo, run):
    repo.commit(suite())
    assert [entry.skipped for entry in run(device="cuda").entries] == ["no GPU is available"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"no \[suites.NAME\]"),
        ("[suites.a]\nbuild = 'make'", "suites.a: give either command or module"),
        ("[suites.a]\ncomand = 'x'", "unknown field `comand`"),
        ("[suites.a]\ncommand = 3", "suites.a.command: expected"),
        ("[suites.a]\ncommand = 'x'\nbetter = 'up'", "suites.a.better: 'up' is not one of"),
        ("[suites.a]\nmodule = 'bench/model.py'", "dotted name"),
    ],
)
def test_a_wrong_perfdb_toml_names_the_field(text, message):
    with pytest.raises(InvalidInput, match=message):
        read_suites(text)


def test_old_folders_are_removed_unless_in_use(tmp_path):
    with Supervisor() as supervisor, cached(tmp_path / "held", type(tmp_path).mkdir, 1, supervisor):
        for name in ("old", "new"):
            with cached(tmp_path / name, type(tmp_path).mkdir, 1, supervisor):
                pass
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"held", "new"}


def test_a_full_hash_means_that_commit_even_off_every_branch(repo, run):
    repo.commit(suite())
    repo.git("checkout", "--quiet", "--detach")
    detached = repo.commit({}, "On no branch")
    assert run(detached).commit.id == detached
    repo.git("update-ref", f"refs/heads/{detached}", "main")
    document = run(detached)
    assert (document.commit.id, document.branch) == (detached, None)


def test_the_shells_own_variables_are_not_placeholders(repo, run):
    repo.commit(suite("size=results; cat ${size}.json"))
    assert run().entries[0].params == {}


def test_submodules_are_checked_out(repo, run):
    library = type(repo)(repo.path.with_name("library"))
    library.commit({"results.json": results(inner=3)})
    repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../library")
    repo.commit(suite("cat library/results.json"))
    assert run().entries[0].name == "inner"
