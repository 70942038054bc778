"""Runs a suite job: prepare its subject, run its suite, and describe the run."""

import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct
from packaging.version import InvalidVersion, Version

from perfdb.measure.document import Commit, RunDocument
from perfdb.measure.env_vars import recorded_variables
from perfdb.measure.job_specs import SuiteSpec
from perfdb.measure.worker_protocol import Login
from workers import sysinfo
from workers.processes.log import Log
from workers.processes.supervisor import Stopped, Supervisor
from workers.running.card_states import add_card_states
from workers.running.command_suites import run_command
from workers.running.module_suites import ModuleRun, Progress
from workers.running.selection import Selection
from workers.subjects.ancestry import TrackedBranches
from workers.subjects.prepare import prepare
from workers.subjects.target import BuildFailed, RunOptions, Target
from workers.sysinfo.nvidia import card_state

__all__ = ["BuildFailed", "Stopped", "SuiteResult", "run_suite", "run_suite_job"]


class SuiteResult(Struct):
    """`trace` is a gzipped Chrome trace, if a profile was asked for and torch ops ran."""

    documents: list[RunDocument]
    log: str
    trace: bytes | None = None


def run_suite_job(
    spec: SuiteSpec,
    *,
    cache: Path,
    gpu_uuid: str | None = None,
    stop: threading.Event | None = None,
    log: Log | None = None,
    logins: Sequence[Login] = (),
) -> SuiteResult:
    """Raises PerfdbError when nothing could be run, and Stopped soon after `stop` is set.

    Threads may call this at once with the same cache. No process that it starts outlives it.
    """
    options = RunOptions(spec.size, spec.device, gpu_uuid)
    tracked = TrackedBranches(spec.default_branch, spec.branches)
    with (
        Supervisor(stop, spec.timeout, log, logins) as supervisor,
        prepare(
            spec.subject, spec.suite, options, cache, supervisor, tracked, spec.fallback_commit
        ) as target,
    ):
        return run_suite(target, options, supervisor, Selection(spec.cases), spec.profile)


def run_suite(
    target: Target,
    options: RunOptions,
    supervisor: Supervisor,
    selection: Selection,
    profile: bool = False,
    progress: Progress = lambda done, total, label: None,
) -> SuiteResult:
    started_at = datetime.now(UTC)
    system, trace = sysinfo.collect(), None
    if options.gpu_uuid and options.device == "cuda":
        system["gpus"] = [gpu for gpu in system["gpus"] if gpu["uuid"] == options.gpu_uuid]
    if target.config.command:
        card = options.gpu_uuid if options.device == "cuda" else None
        states = [card_state(card, in_use=False)] if card else []
        written = run_command(target, options, supervisor)
        if card:
            states.append(card_state(card, in_use=False))
            for entry in written:
                add_card_states(entry, states)
        # A failure of the whole command bears the suite's name, and concerns every case.
        entries = [
            entry
            for entry in written
            if selection.matches(entry.name, entry.params)
            or (entry.name == target.suite and (entry.error or entry.skipped))
        ]
        if not entries:
            raise selection.no_match_error(target.suite, [entry.name for entry in written])
        system["variables"] = recorded_variables(target.variables(options))
    else:
        run = ModuleRun(target, options, supervisor)
        entries = run.measure(selection, profile, progress)
        system |= run.facts
        trace = run.trace.gzipped()
    if options.device == "cuda":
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
    return SuiteResult([document], log, trace)


def torch_revision(system: dict[str, Any]) -> Commit:
    """`2.13.0+cpu` for a release. Any other version may be built from several commits."""
    version, commit = system["software"]["torch"], str(system["build"]["torch_commit"])
    try:
        released = not Version(version).is_prerelease
    except InvalidVersion:
        released = False
    return Commit(version if released or commit[:7] in version else f"{version}@{commit[:10]}")
