"""A checkout of one commit, and the paths and variables that lead a suite to it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers import injected
from workers.isolation.python_packages import OwnInstalls, find_packages

INJECTED = str(Path(injected.__file__).parent)
# They name downloads and scratch space, which CI systems often keep inside the working tree.
SHARED_VARIABLES = re.compile(r"(\w+_)?HOME|\w*CACHE\w*|TMPDIR|GOPATH|PERFDB_\w+|OLDPWD")
# Tools put what they build there, so two checkouts would overwrite each other's.
BUILD_FOLDERS = {
    "CARGO_TARGET_DIR": ("Cargo.toml", "target"),
    "CARGO_BUILD_TARGET_DIR": ("", "target"),
    "GOBIN": ("go.mod", "bin"),
}
PATH_CHARACTER = r"""[^\s'":;,|&<>()]"""


@dataclass(frozen=True)
class Checkout:
    root: Path
    working_tree: Path | None = None
    """The user's own clone, if the repository is a folder. Paths into it are redirected."""
    shared: Sequence[Path] = ()
    """Paths in the working tree that the user wants both sides to use."""

    @property
    def state(self) -> Path:
        """perfdb's own files, where no build or test runner looks."""
        return self.root / ".git" / "perfdb"

    @property
    def import_report(self) -> Path:
        """Each Python process appends the project's modules that it loaded from elsewhere."""
        return self.state / "imports"

    @property
    def installs(self) -> OwnInstalls:
        return OwnInstalls(self.state / "venv")

    def redirect(self, text: str) -> str:
        """A command or a variable's value, with the working tree's paths leading here."""
        tree = self.working_tree
        if tree is None:
            return text

        def moved(found: re.Match[str]) -> str:
            inside = Path(found[1].lstrip("/"))
            return found[0] if self._stays(tree / inside) else f"{self.root}{found[1]}"

        names = "|".join(re.escape(str(each)) for each in _spellings(tree))
        start = r"(?:(?<![\w.])|(?<=-[IL]))"
        return re.sub(rf"{start}(?:{names})(/{PATH_CHARACTER}*|(?!{PATH_CHARACTER}))", moved, text)

    def command(self, text: str) -> str:
        """A command that sets PYTHONPATH itself would otherwise drop the injected folder."""
        return re.sub(r"(?<!\w)PYTHONPATH=", r'\g<0>"$PERFDB_INJECTED":', self.redirect(text))

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        variables = {
            name: value if SHARED_VARIABLES.fullmatch(name) else self.redirect(value)
            for name, value in given.items()
        }
        for name, (manifest, folder) in BUILD_FOLDERS.items():
            # Cargo may be told its folder by a configuration file too.
            unset = name not in variables and manifest and (self.root / manifest).exists()
            if unset or not (self.root / variables.get(name, "")).is_relative_to(self.root):
                variables[name] = str(self.root / folder)
        programs = [variables.get("GOBIN")]
        if (self.root / "go.mod").exists():
            # Go's build cache goes by content and is safe to share. Its cache of results is not.
            variables["GOFLAGS"] = f"{variables.get('GOFLAGS', '')} -count=1".strip()
        if self.installs.exists:
            programs.append(str(self.installs.folder / "bin"))
            variables["VIRTUAL_ENV"] = str(self.installs.folder)
        settings = {
            "root": str(self.root),
            "working_tree": self.working_tree and str(self.working_tree),
            "shared": [str(each) for each in self.shared],
            "packages": {name: str(folder) for name, folder in find_packages(self.root).items()},
            "report": str(self.import_report),
            **self.installs.settings(),
        }
        return variables | {
            "PATH": _joined(*programs, variables.get("PATH", os.defpath)),
            "PYTHONPATH": _joined(INJECTED, variables.get("PYTHONPATH")),
            "PERFDB_INJECTED": INJECTED,
            "PERFDB_ISOLATION": json.dumps(settings),
        }

    def _stays(self, path: Path) -> bool:
        shared = any(path.is_relative_to(each) for each in (self.root, *self.shared))
        inside = [each for each in (path, *path.parents) if self.working_tree in each.parents]
        return shared or any(map(is_environment, inside))


def is_environment(folder: Path) -> bool:
    """Whether it is a virtual environment or conda's: tools, and not the project's code."""
    return any(os.access(folder / name, os.F_OK) for name in ("pyvenv.cfg", "conda-meta"))


def _spellings(tree: Path) -> list[Path]:
    """The shell's $PWD may reach the working tree through a symbolic link."""
    typed = Path(os.environ.get("PWD", tree))
    return [tree, *(each for each in (typed, *typed.parents) if each.resolve() == tree)]


def _joined(*folders: str | None) -> str:
    return os.pathsep.join(filter(None, folders))
