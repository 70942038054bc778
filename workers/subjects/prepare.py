"""From a subject, or a name typed in a working folder, to a suite that is ready to run."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from perfdb.measure.errors import InvalidInput
from perfdb.measure.job_specs import BUILT_IN_SUITES, Subject
from workers.processes.supervisor import Supervisor
from workers.subjects import pip_releases
from workers.subjects.ancestry import TrackedBranches, choose_branch
from workers.subjects.perfdb_toml import FILE_NAME, SuiteConfig, is_module_name, read_suites
from workers.subjects.repository import Repository
from workers.subjects.target import OWN_PYTHON, BuildFailed, RunOptions, Target


@contextlib.contextmanager
def prepare(
    subject: Subject,
    suite: str,
    options: RunOptions,
    cache: Path,
    supervisor: Supervisor,
    tracked: TrackedBranches | None = None,
    fallback_commit: str = "",
) -> Iterator[Target]:
    """The suite at the subject's revision. Its files stay in place until the block ends."""
    if subject.kind == "git":
        repository = Repository(subject.location, cache, supervisor)
        commit, branch = repository.fetch(subject.ref)
        if tracked and not branch:
            branch = choose_branch(repository, subject, commit, tracked)
        config = _fallback(repository, commit, suite, fallback_commit) if fallback_commit else None
        with repository.checkout(commit, suite, options, branch, config) as target:
            yield target
    elif suite not in BUILT_IN_SUITES:
        raise _unknown(suite, list(BUILT_IN_SUITES))
    elif subject.kind == "pip":
        with pip_releases.installed(subject, cache.absolute(), supervisor) as python:
            if suite == "data":
                pip_releases.add_torchdata(python, supervisor)
            yield built_in(suite, python)
    else:
        yield built_in(suite)


def _fallback(repository: Repository, commit: str, suite: str, other: str) -> SuiteConfig | None:
    """A repository's benchmarks are usually older than its perfdb.toml."""
    with contextlib.suppress(BuildFailed):
        if suite in repository.suites(commit):
            return None
    return repository.suites(repository.fetch(other)[0]).get(suite)


def built_in(suite: str, python: Path = OWN_PYTHON) -> Target:
    return Target(suite, SuiteConfig(module=f"workers.suites.{suite}"), python=python)


def local_suites(folder: Path) -> dict[str, SuiteConfig]:
    """The suites of the folder's perfdb.toml, if it has one."""
    path = folder / FILE_NAME
    return read_suites(path.read_text("utf-8", "replace")) if path.is_file() else {}


def find_local(name: str, folder: Path) -> Target:
    """A suite of the folder's perfdb.toml, a built-in one, a Python file or a dotted module."""
    declared = local_suites(folder)
    if name in declared:
        return Target(name, declared[name], folder)
    if name in BUILT_IN_SUITES:
        return built_in(name)
    paths = [folder / name]
    if is_module_name(name):
        paths += [folder / f"{name.replace('.', '/')}.py", folder / name.replace(".", "/")]
    for path in (path.resolve() for path in paths):
        if (path.suffix == ".py" and path.is_file()) or (path / "__init__.py").is_file():
            root = folder.resolve() if path.parent.is_relative_to(folder.resolve()) else path.parent
            parts = path.with_suffix("").relative_to(root).parts
            if any("." in part for part in parts):
                root, parts = path.parent, (path.stem,)
            return Target(path.stem, SuiteConfig(module=".".join(parts)), root)
    raise _unknown(name, [*declared, *BUILT_IN_SUITES], ", or give the path of a Python file")


def _unknown(suite: str, known: list[str], hint: str = "") -> InvalidInput:
    return InvalidInput(f"unknown suite {suite!r}: choose from {', '.join(known)}{hint}")
