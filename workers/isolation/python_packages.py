"""A checkout's own Python packages, and a place of its own for what its build installs."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from workers.processes.supervisor import Supervisor

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
SOURCE_FOLDERS = ("src", "lib", "python", ".")
# Projects in such folders are not the one that is measured, and may bear any library's name.
OTHER_PROJECTS = re.compile(r"\..*|.*(test|example|fixture|vendor|third|extern|node_modules).*")
NOT_PACKAGES = {*sys.stdlib_module_names, "__main__", "conftest", "setup", "sitecustomize"}

INSTALLERS = re.compile(r"\b(pip3?|setup\.py|maturin|poetry|flit|pdm)\b")
MAKES_AN_ENVIRONMENT = re.compile(r"venv|virtualenv|conda|mamba|uv (sync|run)")
DESCRIBE = "import json, site, sys; print(json.dumps([sys.prefix, site.getsitepackages()]))"


def find_packages(root: Path) -> dict[str, Path]:
    """Each top-level package or module, with the folder to import it from."""
    manifests = [f"{depth}{name}" for depth in ("*/", "*/*/") for name in MANIFESTS]
    nested = [
        found.parent
        for pattern in manifests
        for found in sorted(root.glob(pattern))
        if not any(map(OTHER_PROJECTS.fullmatch, found.relative_to(root).parts[:-1]))
    ]
    packages: dict[str, Path] = {}
    for folder in (project / name for project in (root, *nested) for name in SOURCE_FOLDERS):
        if folder == root or not (folder / "__init__.py").exists():
            names = [each.parent.name for each in folder.glob("*/__init__.py")]
            for name in names + [each.stem for each in folder.glob("*.py")]:
                if name.isidentifier() and name not in NOT_PACKAGES:
                    packages.setdefault(name, folder)
    return packages


@dataclass(frozen=True)
class OwnInstalls:
    """A virtual environment that also sees the shared one, so that a build's `pip install .`
    finds its dependencies, and neither replaces the other side's package nor the user's."""

    folder: Path

    @property
    def exists(self) -> bool:
        return self.folder.is_dir()

    def create_for(self, build: str, variables: Mapping[str, str], supervisor: Supervisor) -> None:
        path = variables.get("PATH")
        python = shutil.which("python", path=path) or shutil.which("python3", path=path)
        if not (python and INSTALLERS.search(build)) or MAKES_AN_ENVIRONMENT.search(build):
            return
        prefix, shared = json.loads(
            supervisor.output("python", [python, "-c", DESCRIBE], variables)
        )
        supervisor.run("venv", [python, "-m", "venv", "--without-pip", self.folder], variables)
        lines = [f"import site; site.addsitedir({folder!r})\n" for folder in shared]
        # Last by name, so that the build's own .pth files come before it.
        (self._site_packages() / "~shared.pth").write_text("".join(lines))
        (self.folder / "shared_prefix").write_text(prefix)
        own_python = shlex.quote(str(self.folder / "bin" / "python"))
        for name in ("pip", "pip3"):
            script = self.folder / "bin" / name
            script.write_text(f'#!/bin/sh\nexec {own_python} -m pip "$@"\n')
            script.chmod(0o755)

    def settings(self) -> dict[str, str | None]:
        """For programs of the shared environment, such as `pytest`, to find the installs."""
        if not self.exists:
            return {"installs": None}
        prefix = (self.folder / "shared_prefix").read_text()
        return {"installs": str(self._site_packages()), "shared_prefix": prefix}

    def _site_packages(self) -> Path:
        return next(self.folder.glob("lib/*/site-packages"))
