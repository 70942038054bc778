"""Refuses a comparison in which a side ran code that is not its own."""

import contextlib
import re
import shutil
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from perfdb.measure.errors import PerfdbError
from workers.isolation.checkout import PATH_CHARACTER, Checkout
from workers.isolation.python_packages import find_packages
from workers.processes.supervisor import CommandFailed, Supervisor

ABSOLUTE_PATH = re.compile(rf"(?<![\w.}}$])(?:~|\$HOME|\$\{{HOME\}})?(?:/{PATH_CHARACTER}+)")
HOME = re.compile(r"^(~|\$HOME|\$\{HOME\})")
# Other programs write there all the time.
BUSY_FOLDERS = re.compile(r"/(dev|proc|sys)(/.*)?|(/var)?/tmp")
MAX_FILES = 2000
PYTHON = re.compile(r"[^\s;&|(]*\bpython[\d.]*(?!\S)|\b(?:pytest|tox|nox)\b")
LOCATE = """import sys, importlib.util as u
for name in sys.argv[1:]:
    if (spec := u.find_spec(name)) and spec.has_location: print(name, "from", spec.origin)"""


class NotIsolated(PerfdbError):
    """Both sides might measure the same code, so no verdict could be trusted."""


@contextlib.contextmanager
def watch_build(
    checkout: Checkout, build: str, command: str, variables: Mapping[str, str]
) -> Iterator[None]:
    """Record what the build writes outside its checkout, among the paths that the command uses."""

    def named(text: str) -> set[Path]:
        expanded = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), text)
        found = (HOME.sub(str(Path.home()), each) for each in ABSOLUTE_PATH.findall(expanded))
        return {Path(each) for each in found if not BUSY_FOLDERS.fullmatch(each.rstrip("/"))}

    def last_written() -> dict[Path, int]:
        words = re.findall(r"[\w.-]+", command)
        programs = filter(None, (shutil.which(word, path=variables["PATH"]) for word in words))
        paths = named(command) | set(map(Path, programs))
        outside = (path for path in paths if not path.is_relative_to(checkout.root))
        return {path: _last_written(path, deep=path in named(build)) for path in outside}

    before = last_written()
    yield
    changed = [str(path) for path, time in last_written().items() if time != before.get(path)]
    (checkout.state / "written_outside").write_text("\n".join(sorted(changed)))
    checkout.import_report.unlink(missing_ok=True)


def check_build(checkout: Checkout) -> None:
    record = checkout.state / "written_outside"
    if record.exists() and (paths := record.read_text().splitlines()):
        raise NotIsolated(
            f"the build writes {paths[0]}, outside its checkout, so one side's build replaces the "
            "other's. Build into a relative path, and run that"
        )


def check_imports(
    checkout: Checkout, command: str, variables: Mapping[str, str], supervisor: Supervisor
) -> None:
    """Call it after the command has run."""
    if checkout.import_report.exists():
        strays = checkout.import_report.read_text(errors="replace").splitlines()
        hint = "If that is compiled, give a build that makes it in the checkout"
    else:
        strays = _installed_copies(checkout, command, variables, supervisor)
        hint = "The command makes Python ignore PYTHONPATH (as -I, -E and tox do): run it without"
    if strays:
        checkout.import_report.unlink(missing_ok=True)
        raise NotIsolated(
            f"Python loads {strays[0]}, and not from the revision's own checkout, so both sides "
            f"would measure the same code. {hint}"
        )


def _installed_copies(
    checkout: Checkout, command: str, variables: Mapping[str, str], supervisor: Supervisor
) -> list[str]:
    """What a Python that never loaded the injected folder finds of the project."""
    word, packages = PYTHON.search(command), find_packages(checkout.root)
    if not (word and packages):
        return []
    probe = [word[0] if "python" in word[0] else "python3", "-I", "-c", LOCATE, *packages]
    try:
        found = supervisor.output("python", probe, variables).splitlines()
    except CommandFailed:
        return []
    return [line for line in found if f" from {checkout.root}/" not in line]


def _last_written(path: Path, deep: bool) -> int:
    with contextlib.suppress(OSError):
        files = islice(path.rglob("*"), MAX_FILES) if deep and path.is_dir() else [path]
        return max((each.stat().st_mtime_ns for each in files if each.is_file()), default=0)
    return 0
