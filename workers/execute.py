"""Carrying out an order: prepare its subject, run its suite, and describe the run."""

import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct
from packaging.version import InvalidVersion, Version

from perfdb.measure.document import Commit, RunDocument
from perfdb.measure.orders import SuiteOrder
from perfdb.measure.variables import recorded_variables
from workers import sysinfo
from workers.processes.supervisor import Stopped, Supervisor
from workers.running.commands import run_command
from workers.running.modules import ModuleRun, Progress
from workers.running.selection import Selection
from workers.subjects.branches import Tracked
from workers.subjects.prepare import prepare
from workers.subjects.target import BuildFailed, Placement, Target

__all__ = ["BuildFailed", "Outcome", "Stopped", "execute", "run_suite"]


class Outcome(Struct):
    """`trace` is a gzipped Chrome trace, if a profile was asked for and torch ops ran."""

    documents: list[RunDocument]
    log: str
    trace: bytes | None = None


def execute(
    order: SuiteOrder,
    *,
    cache: Path,
    gpu_uuid: str | None = None,
    stop: threading.Event | None = None,
) -> Outcome:
    """Raises PerfdbError when nothing could be run, and Stopped soon after `stop` is set.

    Threads may call this at once with the same cache. No process that it starts outlives it.
    """
    placement = Placement(order.size, order.device, gpu_uuid)
    tracked = Tracked(order.default_branch, order.branches)
    with (
        Supervisor(stop, order.timeout) as supervisor,
        prepare(order.subject, order.suite, placement, cache, supervisor, tracked) as target,
    ):
        return run_suite(target, placement, supervisor, Selection(order.cases), order.profile)


def run_suite(
    target: Target,
    placement: Placement,
    supervisor: Supervisor,
    selection: Selection,
    profile: bool = False,
    progress: Progress = lambda done, total, label: None,
) -> Outcome:
    started_at = datetime.now(UTC)
    system, trace = sysinfo.collect(), None
    if placement.gpu_uuid and placement.device == "cuda":
        system["gpus"] = [gpu for gpu in system["gpus"] if gpu["uuid"] == placement.gpu_uuid]
    if target.config.command:
        written = run_command(target, placement, supervisor)
        # A failure of the whole command bears the suite's name, and concerns every case.
        entries = [
            entry
            for entry in written
            if selection.admits(entry.name, entry.params)
            or (entry.name == target.suite and (entry.error or entry.skipped))
        ]
        if not entries:
            raise selection.refusal(target.suite, [entry.name for entry in written])
        system["variables"] = recorded_variables(target.variables(placement))
    else:
        run = ModuleRun(target, placement, supervisor)
        entries = run.measure(selection, profile, progress)
        system |= run.facts
        trace = run.trace.gzipped()
    if placement.device == "cuda":
        # Before the run a GPU is idle and cool, which says little about throttling.
        system["readings"]["gpus_after"] = sysinfo.gpu_readings()
    log = supervisor.log.text()
    document = RunDocument(
        entries,
        suite=target.suite,
        branch=target.branch,
        commit=torch_revision(system) if target.root is None else target.commit,
        started_at=started_at,
        system=system,
        log=log,
    )
    return Outcome([document], log, trace)


def torch_revision(system: dict[str, Any]) -> Commit:
    """`2.13.0+cpu` for a release. Any other version may be built from several commits."""
    version, commit = system["software"]["torch"], str(system["build"]["torch_commit"])
    try:
        released = not Version(version).is_prerelease
    except InvalidVersion:
        released = False
    return Commit(version if released or commit[:7] in version else f"{version}@{commit[:10]}")
