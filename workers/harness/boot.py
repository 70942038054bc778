"""Run by path in the interpreter under test, to start the harness there.

Putting the folder above `workers` on `sys.path` would bring the whole of the worker's
site-packages along, its torch included. So the one package is loaded by its location.
"""

import faulthandler
import importlib.util
import os
import signal
import sys
from pathlib import Path


def main() -> None:
    faulthandler.enable()
    # The parent sends this before it kills a hung case, so that the log shows where it hung.
    faulthandler.register(signal.SIGUSR1)
    location = Path(__file__).resolve().parent.parent / "__init__.py"
    spec = importlib.util.spec_from_file_location("workers", location)
    assert spec is not None
    sys.modules["workers"] = importlib.util.module_from_spec(spec)
    if __name__ == "__main__":
        from workers.harness.server import serve

        serve(int(sys.argv.pop()))
        # A case may have left threads that would hold the interpreter open.
        os._exit(0)


# Processes that a case starts with multiprocessing's "spawn" run this file under the second name.
if __name__ in ("__main__", "__mp_main__"):
    main()
