import zipfile

import pytest

from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.job_specs import Subject, SuiteSpec
from workers.processes.supervisor import Supervisor
from workers.running.harness_process import HarnessProcess
from workers.subjects import pip_releases
from workers.subjects.target import RunOptions, Target
from workers.suite_job import run_suite_job, torch_revision


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index in a folder, and no other."""
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    for name in ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "PIP_NO_INDEX"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "index" / "widget").mkdir(parents=True)
    return tmp_path / "index"


def publish(index, version):
    folder, info = index / "widget", f"widget-{version}.dist-info"
    with zipfile.ZipFile(folder / f"widget-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("widget.py", f"VERSION = {version!r}")
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: widget\nVersion: {version}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    links = (f'<a href="{path.name}">{path.name}</a>' for path in folder.glob("*.whl"))
    (folder / "index.html").write_text("<!DOCTYPE html>" + "".join(links))


@pytest.fixture
def seen_by_a_case(index, write_suite, tmp_path):
    suite = write_suite("""
        import importlib.util, widget

        @case
        def look():
            leaked = [name for name in ("torch", "msgspec") if importlib.util.find_spec(name)]
            return Work(print, extras={"version": widget.VERSION, "leaked": leaked})
    """)

    def look(requirement):
        subject = Subject("pip", requirement, index_url=index.as_uri())
        with (
            Supervisor() as supervisor,
            pip_releases.installed(subject, tmp_path / "cache", supervisor) as python,
            HarnessProcess(
                Target("a", suite.config, suite.root, python), RunOptions(), supervisor
            ) as child,
        ):
            return child.set_up(child.variants[0]).extras

    return look


def test_an_unpinned_requirement_moves_with_the_index(index, seen_by_a_case):
    publish(index, "1.0.dev1")
    assert seen_by_a_case("widget")["version"] == "1.0.dev1"
    publish(index, "1.0.dev2")
    assert seen_by_a_case("widget")["version"] == "1.0.dev2"


def test_a_pinned_requirement_is_installed_once_and_alone(index, seen_by_a_case, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(pytest.__path__[0] + "/.."))
    publish(index, "1.0")
    assert seen_by_a_case("widget==1.0") == {"version": "1.0", "leaked": []}
    (index / "widget" / "widget-1.0-py3-none-any.whl").unlink()
    assert seen_by_a_case("widget == 1.0")["version"] == "1.0"


def test_a_failed_install_shows_what_pip_said_and_leaves_nothing(index, tmp_path):
    publish(index, "1.0")
    spec = SuiteSpec("cast", Subject("pip", "widget==2", index_url=index.as_uri()))
    with pytest.raises(PerfdbError, match="No matching distribution"):
        run_suite_job(spec, cache=tmp_path / "cache")
    assert not any(path.is_dir() for path in (tmp_path / "cache" / "environments").iterdir())


@pytest.mark.parametrize(
    "subject",
    [
        Subject("pip", "-r list.txt"),
        Subject("pip", "torch --pre"),
        Subject("pip", ""),
        Subject("pip", "torch", index_url="--pre"),
    ],
)
def test_options_are_not_requirements(subject, tmp_path):
    with pytest.raises(InvalidInput):
        run_suite_job(SuiteSpec("cast", subject), cache=tmp_path)


@pytest.mark.parametrize(
    ("version", "revision"),
    [
        ("2.13.0+cpu", "2.13.0+cpu"),
        ("2.15.0.dev20261201+cu130", "2.15.0.dev20261201+cu130@cf30153c4c"),
        ("2.15.0a0+gitcf30153", "2.15.0a0+gitcf30153"),
    ],
)
def test_a_torch_build_is_named_by_its_version_where_that_is_unique(version, revision):
    system = {"software": {"torch": version}, "build": {"torch_commit": "cf30153c4c131c8164ee"}}
    assert torch_revision(system).id == revision
