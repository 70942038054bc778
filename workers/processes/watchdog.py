"""Runs one command, and kills all that it started when it ends or the worker goes away.

Usage: watchdog.py PIPE PASSED COMMAND... PIPE is the read end of a pipe that only the
worker can write to, so it closes even when the worker dies of SIGKILL. PASSED is a descriptor meant
for the command, or -1. This is a script of its own, and uses the standard library alone.
"""

import contextlib
import ctypes
import os
import select
import signal
import sys
from pathlib import Path
from typing import NoReturn

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def exec_command(command: list[str]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        # Python ignores these, and an ignored signal stays so across exec.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        # When memory runs out, the kernel should take the benchmark and leave the worker.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        os.execvp(command[0], command)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os._exit(127)


def children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if int((stat / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.name))
    return found


def kill_all(leader: int) -> None:
    """Kill the group, then whatever left it: orphans come to this process, a layer at a time."""
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in children():
                    with contextlib.suppress(OSError):
                        os.kill(pid, signal.SIGKILL)
                os.wait()


def watch(leader: int, parent_pipe: int, signals: int) -> int:
    """Wait for the command's exit code, or for a reason to end it."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == leader:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if pid:
            continue
        if parent_pipe in select.select([parent_pipe, signals], [], [])[0]:
            return 128 + signal.SIGKILL
        received = set(os.read(signals, 64))
        if received & STOP_SIGNALS:
            return 128 + signal.SIGTERM
        if signal.SIGUSR1 in received:
            os.kill(leader, signal.SIGUSR1)


def main() -> int:
    parent_pipe, passed, command = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    os.set_inheritable(parent_pipe, False)
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (*STOP_SIGNALS, signal.SIGCHLD, signal.SIGUSR1):
        signal.signal(number, lambda *_: None)
    leader = os.fork()
    if leader == 0:
        exec_command(command)
    try:
        # Both sides set the group, so it exists whichever runs first.
        with contextlib.suppress(OSError):
            os.setpgid(leader, leader)
        if passed >= 0:
            os.close(passed)
        return watch(leader, parent_pipe, signals)
    finally:
        kill_all(leader)


if __name__ == "__main__":
    sys.exit(main())
