"""Run by path in the interpreter under test, to start the harness there.

Putting the folder above `perfdb` on `sys.path` would bring the whole of the worker's
site-packages along, its torch included. So packages are loaded one by one, by their location.
"""

import faulthandler
import os
import signal
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

INSTALLED_IN = Path(__file__).resolve().parents[2]


def bind_package(name: str, folder: Path = INSTALLED_IN) -> None:
    """Import the package's modules from this folder, whatever is on `sys.path`."""
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder / name)]
    sys.modules.setdefault(name, module_from_spec(spec))


# Processes that a case starts with multiprocessing's "spawn" run this file under the second name.
if __name__ in ("__main__", "__mp_main__"):
    faulthandler.enable()
    # The parent sends this before it kills a hung case, so that the log shows where it hung.
    faulthandler.register(signal.SIGUSR1)
    bind_package("perfdb")
    if os.environ.get("PERFDB_BUILT_IN_SUITE"):
        bind_package("workers")
    elif any(Path("workers").rglob("*.py")) and not Path("workers/__init__.py").exists():
        # A namespace package would lose to perfdb's own `workers`, even from earlier on the path.
        bind_package("workers", Path.cwd())

if __name__ == "__main__":
    from perfdb.harness.command_loop import serve

    serve(int(sys.argv.pop()))
    # A case may have left threads that would hold the interpreter open.
    os._exit(0)
