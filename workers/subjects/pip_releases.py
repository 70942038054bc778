"""A pip requirement, installed into an environment of its own."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from perfdb.measure.errors import InvalidInput
from perfdb.measure.job_specs import Subject
from workers.processes import environment
from workers.processes.log import printable
from workers.processes.supervisor import CommandFailed, Supervisor
from workers.subjects.cache import cached, key_of, locked
from workers.subjects.credentials import fetching_variables

# A CUDA build of torch takes about 5 GB.
MAX_CACHED = 4
TORCHDATA = "torchdata>=0.11,<0.12"


@contextlib.contextmanager
def installed(subject: Subject, cache: Path, supervisor: Supervisor) -> Iterator[Path]:
    """The interpreter of an environment that holds the requirement.

    An unpinned requirement is resolved on every use, and a new answer gets a new environment.
    Upgrading in place would change the files under a job on another device.
    """
    requirement, index = _requirement(subject.location), _index_options(subject.index_url)
    wanted = [*index, "--", str(requirement)]
    newest = None if _is_pinned(requirement) else _resolve(wanted, supervisor)

    def install(folder: Path) -> None:
        supervisor.log.note(f"Installing {requirement}")
        create = [sys.executable, "-m", "venv", "--without-pip", str(folder)]
        supervisor.run("making an environment", create, environment.for_fetching())
        _install(folder, str(requirement), wanted, supervisor)

    folder = cache / "environments" / key_of(wanted, newest, sys.version, sys.base_prefix)
    with cached(folder, install, MAX_CACHED, supervisor):
        yield folder / "bin" / "python"


def add_torchdata(python: Path, supervisor: Supervisor) -> None:
    """Without its dependencies, which could replace torch. If it fails, its cases are skipped."""
    folder = python.parent.parent
    with locked(folder.with_suffix(".make"), supervisor), contextlib.suppress(CommandFailed):
        if not any(folder.glob("lib/*/site-packages/torchdata-*.dist-info")):
            _install(folder, "torchdata", ["--no-deps", "--retries=1", TORCHDATA], supervisor)


def _install(folder: Path, label: str, arguments: list[str], supervisor: Supervisor) -> None:
    pip = [sys.executable, "-P", "-m", "pip", f"--python={folder / 'bin' / 'python'}"]
    command = [*pip, "install", "--progress-bar=off", *arguments]
    with fetching_variables(supervisor.logins) as variables:
        supervisor.run(f"installing {label} failed: pip", command, variables, folder)


def _resolve(wanted: list[str], supervisor: Supervisor) -> object:
    """The file that pip would install now: its URL, and its hash or commit."""
    options = ["--quiet", "--dry-run", "--ignore-installed", "--no-deps", "--report=-"]
    command = [sys.executable, "-P", "-m", "pip", "install", *options, *wanted]
    what = f"resolving {wanted[-1]} failed: pip"
    with fetching_variables(supervisor.logins) as variables:
        report = json.loads(supervisor.output(what, command, variables))
    return [item["download_info"] for item in report["install"]]


def _requirement(text: str) -> Requirement:
    try:
        return Requirement(text.strip())
    except InvalidRequirement:
        shown = printable(text)[:200]
        raise InvalidInput(f"{shown!r} is not a pip requirement, such as torch==2.13.0") from None


def _is_pinned(requirement: Requirement) -> bool:
    exact = [clause for clause in requirement.specifier if clause.operator in ("==", "===")]
    return any(not clause.version.endswith("*") for clause in exact)


def _index_options(url: str) -> list[str]:
    if not url:
        return []
    if not url.isprintable() or not url.lower().startswith(("http://", "https://", "file://")):
        raise InvalidInput("must be an http, https or file URL", "index_url")
    return [f"--index-url={url}"]
