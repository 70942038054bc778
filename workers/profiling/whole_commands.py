"""Profiles one run of a command: with py-spy, or with the suite's own `profile` command."""

import contextlib
import dataclasses
import os
import socket
import tempfile
from collections import defaultdict
from pathlib import Path

from msgspec import structs

from perfdb.formats.folded_stacks import Stack, Stacks, read_folded
from perfdb.measure.errors import InvalidInput
from workers.experiments.pair import SIDES, TargetPair
from workers.processes.supervisor import POLL_SECONDS
from workers.profiling.py_spy import NoProfile, sampling
from workers.running.command_suites import invoke

# A tool such as hyperfine starts hundreds, and each takes a moment to attach to.
MAX_PROCESSES = 16
NO_PYTHON = "the command starts no Python that perfdb can sample, and the suite has no `profile`"


def run_profile_command(pair: TargetPair, side: int, command: str, case: str) -> Stacks:
    target, log = pair.targets[side], pair.supervisor.log
    target = structs.replace(target, config=dataclasses.replace(target.config, command=command))
    with invoke(target, pair.options, pair.supervisor, cases=[case]) as invocation:
        if failure := invocation.wait():
            reason = f"the `profile` command failed at the {SIDES[side]} revision"
            raise NoProfile(reason, log.explain(failure, invocation.since))
        if not invocation.output.is_file():
            raise NoProfile("the `profile` command wrote no file at {output}")
        try:
            return read_folded(invocation.output)
        except InvalidInput as error:
            raise NoProfile(f"cannot read the `profile` command’s stacks: {error}") from None


def sample_command(pair: TargetPair, side: int, case: str) -> Stacks:
    """The main thread of each Python process that it starts, from its first line."""
    target, supervisor = pair.targets[side], pair.supervisor
    processes: list[Stacks] = []
    with contextlib.ExitStack() as stack:
        address = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="perfdb-")), "s")
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(address))
        listener.listen()
        listener.settimeout(POLL_SECONDS / 10)
        variables = {"PERFDB_PROFILER": str(os.getpid()), "PERFDB_PROFILER_SOCKET": str(address)}
        invocation = stack.enter_context(
            invoke(target, pair.options, supervisor, variables, [case])
        )
        while not invocation.ended and len(processes) < MAX_PROCESSES:
            supervisor.check()
            with contextlib.suppress(TimeoutError), listener.accept()[0] as connection:
                connection.settimeout(10 * POLL_SECONDS)
                if (pid := connection.recv(20)).isdigit():
                    processes.append(stack.enter_context(sampling(int(pid), supervisor)))
        listener.close()
        invocation.wait()
    if not processes:
        raise NoProfile(NO_PYTHON)
    found: Stacks = defaultdict(float)
    for stacks in processes:
        for frames, count in stacks.items():
            if _is_own_work(frames, has_children=len(processes) > 1):
                found[frames] += count
    return found


def _is_own_work(stack: Stack, has_children: bool) -> bool:
    """A parent's wait for its child would count the child's time twice."""
    is_main_thread = not stack[0].file.endswith("/threading.py")
    is_starting = stack[0].file.startswith("<frozen importlib")
    waits = has_children and any(frame.file.endswith("/subprocess.py") for frame in stack)
    return is_main_thread and not is_starting and not waits
