"""A handle on one fresh interpreter that has loaded a suite (see `perfdb.harness.command_loop`)."""

import json
import os
import re
import socket
import time
from pathlib import Path
from typing import Any, NoReturn, Self

import msgspec
from msgspec import Struct

from perfdb.harness import boot
from perfdb.harness.cpu_pinning import ThreadingProfile
from perfdb.harness.timing import Block
from perfdb.measure.display import format_case
from perfdb.measure.document import OpTime
from perfdb.measure.errors import PerfdbError
from workers.processes.supervisor import POLL_SECONDS, Process, Supervisor, describe_exit
from workers.subjects.target import BuildFailed, RunOptions, Target

LOAD_SECONDS = 600.0
# torch's pool is sized for each case. Other libraries read these once, as they load.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# glibc moves both thresholds as a process runs, and a call that allocates is then several times
# slower or faster by the luck of what came before. These keep freed blocks under 32 MiB.
FIXED_MALLOC_THRESHOLDS = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}
# Kineto, which counts allocations, otherwise logs each time that it starts and stops.
QUIET = {"KINETO_LOG_LEVEL": "10"}
OLD_IMPORT = re.compile(r"(?s)(Import|ModuleNotFound)Error: .*\bworkers(\.| import )harness\b")
HARNESS_MOVED = (
    "the suite imports workers.harness, which is now perfdb.harness; change the import "
    '(for old commits, see "Upgrade" under "The harness" in perfdb\'s CHANGELOG.md)'
)


class CaseFailed(PerfdbError):
    """The case raised, crashed, hung or gave a wrong answer. Its process may have ended."""


class CaseSkipped(PerfdbError):
    """The case cannot run here."""


class Variant(Struct):
    """A case at one point of its grid. Name and params identify it, also across revisions."""

    name: str
    params: dict[str, Any]
    tags: list[str] = []
    version: str | None = None
    timeout: float = 300.0
    skipped: str | None = None

    @property
    def label(self) -> str:
        return format_case(self.name, self.params)


class Workload(Struct):
    """The settings of the timed call; see `perfdb.harness.Work`."""

    per: int
    amount: float | None
    unit: str
    max_calls: int | None
    extras: dict[str, Any]


class Memory(Struct):
    """Peak bytes: allocated by one call, and resident in the process so far."""

    call: int | None
    process: int


class HarnessProcess:
    """Starts the interpreter and loads the suite, or raises BuildFailed.

    Commands raise CaseFailed, and like every wait may raise Stopped or OutOfTime.
    """

    def __init__(self, target: Target, options: RunOptions, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._log = supervisor.log
        self._since = self._log.mark()
        self._timeout = LOAD_SECONDS
        self.variables = ONE_THREAD | FIXED_MALLOC_THRESHOLDS | QUIET | target.variables(options)
        if target.root is None:
            self.variables["PERFDB_BUILT_IN_SUITE"] = "1"
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(POLL_SECONDS)
        with theirs:
            command = [str(target.interpreter), "-P", "-u", boot.__file__, str(theirs.fileno())]
            output = self._log.file
            self._process = Process(
                command, self.variables, target.root, output, output, theirs.fileno()
            )
        self.alive = True
        try:
            listed = self._call(
                "load",
                module=target.config.module,
                root=target.root and str(target.root),
                size=options.size,
                device=options.device,
            )
        except (CaseFailed, CaseSkipped) as error:
            self.close()
            raise BuildFailed(_why_not_loaded(target, str(error))) from None
        self.variants = msgspec.convert(listed, list[Variant])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def facts(self) -> dict[str, dict[str, Any]]:
        """The `software` and `build` of this interpreter."""
        return dict(self._call("facts"))

    def card_uuid(self) -> str | None:
        """Of the GPU that its cases run on, if torch tells."""
        return msgspec.convert(self._call("card_uuid"), str | None)

    def set_up(self, variant: Variant) -> Workload:
        """Tear down the last case, and make this one ready. May raise CaseSkipped."""
        self._log.note(f"--- {variant.label}")
        self._since, self._timeout = self._log.mark(), variant.timeout
        answer = self._call("set_up", name=variant.name, params=variant.params)
        return msgspec.convert(answer, Workload)

    def time(self, calls: int) -> Block:
        return Block(*self._call("time", calls=calls))

    def threading_profile(self, calls: int) -> ThreadingProfile:
        """Make some calls, and say how they use the cores."""
        return ThreadingProfile(*self._call("threading_profile", calls=calls))

    def pin(self, core: int | None) -> int:
        """Keep the case on this core, or on its present one, until it is torn down."""
        return int(self._call("pin", core=core))

    def check(self) -> None:
        """Make an untimed call, and fail if its output holds NaN or infinity."""
        self._call("check")

    def memory(self) -> Memory:
        return msgspec.convert(self._call("memory"), Memory)

    def profile(self, calls: int, trace: Path | None = None) -> list[OpTime]:
        """Times taken after this are suspect on a GPU, where the profiler's hooks stay."""
        rows = self._call("profile", calls=calls, trace=trace and str(trace))
        return msgspec.convert(rows, list[OpTime])

    def allow_profiler(self) -> int:
        """Let this process's children sample it, and give its process id."""
        return int(self._call("allow_profiler", reader=os.getpid()))

    def tear_down(self) -> None:
        self._call("tear_down")

    def close(self) -> None:
        self.alive = False
        self._process.kill()
        self._socket.close()

    def _call(self, command: str, **arguments: object) -> Any:
        if not self.alive:
            raise CaseFailed("the benchmark process has ended")
        try:
            self._supervisor.check()
            self._socket.sendall(json.dumps([command, arguments]).encode() + b"\n")
            reply = json.loads(self._read_line())
        except (ConnectionError, EOFError):
            code = self._process.wait(10)
            self._fail(f"the process {'broke off' if code is None else describe_exit(code)}")
        except BaseException:
            self.close()
            raise
        if "skipped" in reply:
            raise CaseSkipped(reply["skipped"])
        if "error" in reply:
            raise CaseFailed(self._log.explain(reply["error"], self._since))
        return reply["result"]

    def _read_line(self) -> bytes:
        deadline = time.monotonic() + self._timeout
        line = b""
        while not line.endswith(b"\n"):
            try:
                received = self._socket.recv(1 << 16)
            except TimeoutError:
                self._supervisor.check()
                if time.monotonic() > deadline:
                    self._process.dump_stacks()
                    self._fail(f"hung: no answer within {self._timeout:g} s")
                continue
            if not received:
                raise EOFError
            line += received
        return line

    def _fail(self, reason: str) -> NoReturn:
        self.close()
        raise CaseFailed(self._log.explain(reason, self._since)) from None


def _why_not_loaded(target: Target, error: str) -> str:
    if target.root is None and "No module named 'torch'" in error:
        return f"the {target.suite} suite needs torch, which the extra perfdb[torch] installs"
    reason = HARNESS_MOVED if OLD_IMPORT.match(error) else error
    return f"cannot load {target.config.module}: {reason}"
