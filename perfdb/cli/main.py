"""Finds the subcommand, and turns a PerfdbError into one line on stderr and exit code 2."""

import atexit
import gc
import sys
import traceback
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Annotated

import typer

from perfdb.cli.terminal import print_stderr
from perfdb.harness.boot import bind_package
from perfdb.measure.errors import PerfdbError

# Each is the function of that name in the module of that name, apart from those in RENAMED.
COMMANDS = [
    *("up", "manage", "serve", "worker", "bench", "sysinfo", "parse", "upload", "run", "import"),
    *("ci", "check", "compare", "tag", "detect", "ab", "bisect", "backfill", "demo"),
]
RENAMED = {"import": "import_history"}

# These hand every argument on, --help included.
PASS_THROUGH = {"manage"}
# The light client (client/pyproject.toml) lacks what these need.
SERVICE_COMMANDS = {"up", "manage", "serve", "demo"}
SERVICE_MODULES = ("django", "celery", "cronsim", "pythonjsonlogger")


def print_version(wanted: bool) -> None:
    if wanted:
        print(metadata.version("perfdb"))
        raise typer.Exit


def options(
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, help="Print the version.")
    ] = False,
) -> None:
    """Track benchmark results, and prove regressions before anyone is told."""


def main() -> None:
    # Else the interpreter's last collections walk all of Django, and every process is slow to stop.
    atexit.register(gc.freeze)
    # The repository under test may be on the path, with a `workers` package of its own.
    bind_package("workers")
    app = typer.Typer(
        callback=options, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
    )
    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    if SERVICE_COMMANDS.intersection(asked) and not all(map(find_spec, SERVICE_MODULES)):
        print_stderr(
            f"perfdb: `perfdb {asked[0]}` needs the whole service, and this is the light client. "
            "Run `pip install .` at the top of a clone of perfdb's repository"
        )
        sys.exit(2)
    for name in asked or COMMANDS:
        function, raw = RENAMED.get(name, name), name in PASS_THROUGH
        app.command(
            name,
            add_help_option=not raw,
            context_settings={"ignore_unknown_options": raw, "allow_extra_args": raw},
        )(getattr(import_module(f"perfdb.cli.{function}"), function))
    try:
        app(prog_name="perfdb")
    except PerfdbError as error:
        print_stderr(f"perfdb: {error}")
        sys.exit(2)
    except Exception:
        # Python's own exit code, 1, would read as a regression.
        traceback.print_exc()
        sys.exit(2)
