"""Makes Python import the project from the checkout that is being measured, and reports any
module of the project that came from elsewhere all the same. See `workers/isolation`."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import site
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
SETTINGS = json.loads(os.environ.get("PERFDB_ISOLATION", "{}"))


def is_within(path: str, folder: str | None) -> bool:
    return folder is not None and (path + os.sep).startswith(folder + os.sep)


def in_checkout(path: str) -> str | None:
    """The checkout's counterpart of a path to the working tree's own files, or else None."""
    path, tree = os.path.realpath(path), SETTINGS["working_tree"]
    if not is_within(path, tree) or any(is_within(path, each) for each in SETTINGS["shared"]):
        return None
    if is_within(path, SETTINGS["root"]) or "site-packages" in path.split(os.sep):
        return None
    return str(SETTINGS["root"] + path[len(tree) :])


def location(spec: ModuleSpec) -> str | None:
    """A package's folder, or a module's file."""
    folders = list(spec.submodule_search_locations or ())
    return folders[0] if folders else spec.origin if spec.has_location else None


class CheckoutFinder:
    """Comes before the finders of editable installs, and before an installed copy."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == "_pytest" and os.environ.get("PERFDB_PYTEST_SOCKET"):
            plugins = [os.environ.get("PYTEST_PLUGINS"), "perfdb_pytest"]
            os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))
        own = SETTINGS["packages"].get(name.partition(".")[0])
        if path is not None:
            return PathFinder.find_spec(name, path) if own else None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        found = spec and location(spec)
        # A bare folder of the same name, such as a monorepo's, is taken for a namespace package.
        if spec and spec.has_location and is_within(os.path.realpath(str(found)), SETTINGS["root"]):
            return spec
        if own:
            return PathFinder.find_spec(name, [own])
        moved = found and in_checkout(found)
        if not moved:
            return spec
        if spec := PathFinder.find_spec(name, [os.path.dirname(moved)]):
            return spec
        raise ModuleNotFoundError(f"{name!r} is in the working tree, and not in this revision")


def use_own_installs() -> None:
    """Put what the build installed for this checkout before the shared environment."""
    if SETTINGS["installs"] and sys.prefix == SETTINGS["shared_prefix"]:
        before = list(sys.path)
        site.addsitedir(SETTINGS["installs"])
        sys.path[:] = [each for each in sys.path if each not in before] + before


def report_imports() -> None:
    lines = []
    for name, module in list(sys.modules.items()):
        with contextlib.suppress(Exception):
            # Not getattr, which would load a lazy module.
            file = os.path.realpath(object.__getattribute__(module, "__dict__")["__file__"])
            package = name.partition(".")[0]
            ours = package in SETTINGS["packages"] or in_checkout(file)
            # The harness is perfdb's own code, wherever it is installed.
            if ours and package != "perfdb" and not is_within(file, SETTINGS["root"]):
                lines += [] if is_within(file, HERE) else [f"{name} from {file}\n"]
    with contextlib.suppress(OSError), open(SETTINGS["report"], "a") as report:
        report.writelines(lines)


def run_other_sitecustomize() -> None:
    others = [each for each in sys.path if os.path.abspath(each) != HERE]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    if SETTINGS:
        use_own_installs()
        sys.path[:] = [each if each == HERE else in_checkout(each) or each for each in sys.path]
        sys.meta_path.insert(0, CheckoutFinder())
        atexit.register(report_imports)
    run_other_sitecustomize()
    if "PERFDB_PROFILER" in os.environ:
        __import__("perfdb_profile").await_profiler()
