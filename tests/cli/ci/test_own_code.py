"""Each side measures its own code, or the comparison is refused."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.support.cost_projects import PYTHON_BENCH, package, pull_request

BENCH = ("--", "python", "benchmarks/run.py")
MANIFEST = """
    [build-system]
    requires = ["setuptools"]
    build-backend = "setuptools.build_meta"
    [project]
    name = "shop"
    version = "1"
    [tool.setuptools]
"""
PROGRAM = r"""
    #include <stdio.h>
    int main(void) { puts("{\"entries\": [{\"name\": \"work\", \"wall_time\": COST}]}"); }
"""
PIP = "pip install --quiet --no-index --no-build-isolation"


def tripled(repo, folder, **more):
    manifest = MANIFEST + ("" if folder else '    packages = ["shop"]\n')
    files = {"benchmarks/run.py": PYTHON_BENCH, "pyproject.toml": manifest, **more}
    files[".gitignore"] = "*.egg-info\nbuild\n.venv\n_version.py\n"
    pull_request(repo, files | package(folder, work=1), package(folder, work=3))


def environment(folder, install=""):
    """A virtual environment that borrows pip and setuptools from the tests' own."""
    venv.create(folder)
    own = next(each for each in sys.path if each.endswith("site-packages"))
    (next(folder.glob("lib/*/site-packages")) / "~tests.pth").write_text(own)
    if install:
        subprocess.run(f"{folder}/bin/python -m {PIP} {install}", shell=True, check=True)
    return os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])


def assert_tripled(done):
    assert (done.rows["work"]["verdict"], done.rows["work"]["ratio"]) == ("worse", pytest.approx(3))


def test_a_flat_layout_needs_no_install(repo, ci):
    tripled(repo, "")
    assert_tripled(ci(*BENCH, code=1))


@pytest.mark.parametrize(
    ("folder", "flag"), [("src/", "-e"), ("", "-e"), ("src/", "")], ids=["src", "flat", "copied"]
)
def test_an_install_of_the_working_tree_is_not_what_the_base_runs(repo, ci, tmp_path, folder, flag):
    tripled(repo, folder)
    path = environment(tmp_path / "env", f"{flag} {repo.path}")
    assert_tripled(ci(*BENCH, code=1, PATH=path))


def test_an_environment_in_the_working_tree_is_used_and_a_version_file_is_copied(repo, ci):
    tripled(repo, "src/", **{"benchmarks/run.py": f"import shop._version\n{PYTHON_BENCH}"})
    environment(repo.path / ".venv", f"-e {repo.path}")
    (repo.path / "src/shop/_version.py").write_text("")
    assert_tripled(ci("--", ".venv/bin/python", "benchmarks/run.py", code=1))


def test_an_exported_pythonpath_leads_to_each_side_also_in_ab(repo, ci):
    # No rule finds a package in this folder, so only the variable leads to it.
    suite = {"perfdb.toml": '[suites.shop]\ncommand = "python benchmarks/run.py"'}
    tripled(repo, "odd/place/", **suite)
    exported = {"PYTHONPATH": repo.path / "odd/place"}
    assert_tripled(ci(code=1, **exported))
    assert_tripled(ci(".", "main", "topic", subcommand="ab", code=0, **exported))


def test_a_benchmark_that_puts_the_working_tree_on_its_path_still_gets_its_own_side(repo, ci):
    script = f"import sys; sys.path.insert(0, '{repo.path}/odd/place')\n{PYTHON_BENCH}"
    tripled(repo, "odd/place/", **{"benchmarks/run.py": script})
    assert_tripled(ci(*BENCH, code=1))


def test_a_build_that_installs_with_pip_leaves_the_users_environment_alone(repo, ci, tmp_path):
    tripled(repo, "odd/")
    layout = MANIFEST + '    package-dir = {"" = "odd"}\n'
    repo.git("checkout", "--quiet", "main")
    repo.commit({"pyproject.toml": layout})
    repo.git("rebase", "--quiet", "main", "topic")
    path = environment(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    assert_tripled(ci("--build", f"{PIP} .", "--", python, "benchmarks/run.py", code=1, PATH=path))
    assert not list(tmp_path.glob("env/lib/*/site-packages/shop*"))


def test_a_module_from_the_working_tree_is_refused_by_name(repo, ci):
    script = f"""import importlib.util as u, sys
spec = u.spec_from_file_location("shop", "{repo.path}/src/shop/__init__.py")
spec.loader.exec_module(sys.modules.setdefault("shop", u.module_from_spec(spec)))
{PYTHON_BENCH}"""
    tripled(repo, "src/", **{"benchmarks/run.py": script})
    assert f"loads shop from {repo.path}/src/shop/__init__.py" in ci(*BENCH, code=2).stderr


def test_a_python_that_ignores_its_variables_is_refused(repo, ci, tmp_path):
    tripled(repo, "src/")
    path = environment(tmp_path / "env", f"-e {repo.path}")
    refusal = ci("--", "python", "-I", "benchmarks/run.py", code=2, PATH=path).stderr
    assert f"loads shop from {repo.path}/src" in refusal and "-I" in refusal


@pytest.fixture
def compiled(repo):
    if not (shutil.which("cc") and shutil.which("make")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("cc or make is not installed")
    files = {"Makefile": "bench: bench.c\n\tcc -o $@ $<\n", ".gitignore": "bench\n"}
    old, new = ({"bench.c": PROGRAM.replace("COST", cost)} for cost in "13")
    pull_request(repo, files | old, new)
    subprocess.run(["make", "--quiet"], cwd=repo.path, check=True)


def test_a_compiled_project_is_built_on_each_side_even_under_an_absolute_path(compiled, repo, ci):
    assert_tripled(ci("--build", f"make -C {repo.path}", "--", repo.path / "bench", code=1))


def test_the_working_trees_own_binary_is_never_run(compiled, ci):
    assert "not found" in ci("--", "./bench", code=2).stderr


def test_a_shared_target_folder_becomes_each_sides_own(compiled, ci, tmp_path):
    build = 'mkdir -p "$CARGO_TARGET_DIR" && cc -o "$CARGO_TARGET_DIR/bench" bench.c'
    shared = {"CARGO_TARGET_DIR": tmp_path / "target"}
    assert_tripled(ci("--build", build, "--", '"$CARGO_TARGET_DIR/bench"', code=1, **shared))


def test_a_build_into_one_absolute_path_is_refused(compiled, ci, tmp_path):
    program = tmp_path / "program"
    refusal = ci("--build", f"cc -o {program} bench.c", "--", program, code=2).stderr
    assert f"the build writes {program}, outside its checkout" in refusal
