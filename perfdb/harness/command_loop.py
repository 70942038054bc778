"""The benchmark process's main loop: it reads JSON commands and writes JSON replies, one a line.

The child holds one case at a time and decides nothing. How long to measure, and in which order, is
up to the parent, so that a suite run and an interleaved experiment share this code.
"""

import contextlib
import gc
import importlib
import inspect
import json
import socket
import sys
import traceback
from collections.abc import Generator
from typing import Any

from perfdb.harness import cpu_pinning, memory, nan_check, ptrace, torch_state
from perfdb.harness.cases import Case, Skip, Work, cases_in
from perfdb.harness.timing import Block, time_block


class NonFiniteOutput(Exception):
    """The call's output is not finite."""


class Commands:
    """Each public method is a command."""

    def __init__(self) -> None:
        self._cases: dict[str, Case] = {}
        self._size = self._device = ""
        self._no_cuda: str | None = None
        self._defaults = torch_state.ModuleDefaults()
        self._cleanup = contextlib.ExitStack()
        self._chosen: tuple[str, dict[str, Any]] | None = None
        self._work: Work | None = None

    def load(self, module: str, root: str | None, size: str, device: str) -> list[dict[str, Any]]:
        if root is not None:
            sys.path.insert(0, root)
        self._size, self._device = size, device
        self._cases = cases_in(importlib.import_module(module))
        self._no_cuda = torch_state.why_no_cuda() if device == "cuda" else None
        self._defaults = torch_state.module_defaults()
        # Collections between cases would otherwise walk all of torch's objects each time.
        gc.freeze()
        return [
            {
                "name": case.name,
                "params": params,
                "tags": case.tags,
                "version": case.version,
                "timeout": case.timeout,
                "skipped": self._why_skipped(case),
            }
            for case in self._cases.values()
            for params in case.variants(size, device)
        ]

    def facts(self) -> dict[str, dict[str, Any]]:
        return torch_state.facts()

    def card_uuid(self) -> str | None:
        return torch_state.card_uuid()

    def set_up(self, name: str, params: dict[str, Any]) -> dict[str, Any]:
        self.tear_down()
        case = self._cases.get(name)
        variants = case.variants(self._size, self._device) if case else []
        # The declared params are used, since JSON has turned their tuples into lists.
        declared = [v for v in variants if json.loads(json.dumps(v)) == params]
        if case is None or not declared:
            raise Skip("this revision has no such case")
        if reason := self._why_skipped(case):
            raise Skip(reason)
        had_torch = torch_state.loaded_torch() is not None
        torch_state.reset(params["threads"], self._device, self._defaults)
        made = case.set_up(declared[0])
        if inspect.isgenerator(made):
            self._cleanup.callback(_finish, made)
            made = next(made, None)
        if not had_torch and torch_state.loaded_torch():
            # It imported torch itself, and so missed the start that every other case is given.
            del made
            return self.set_up(name, params)
        work = made if isinstance(made, Work) else Work(made)  # type: ignore[arg-type]
        self._work, self._chosen = work, (name, params)
        return {
            "per": int(work.per),
            "amount": None if work.amount is None else float(work.amount),
            "unit": work.unit,
            "max_calls": work.max_calls,
            "extras": {**torch_state.settings(self._device), **work.extras},
        }

    def time(self, calls: int) -> list[float]:
        if self._device == "cuda":
            synchronize = torch_state.loaded_torch().cuda.synchronize
            return list(time_block(self._ready(), calls, synchronize))
        return list(time_block(self._ready(), calls))

    def threading_profile(self, calls: int) -> cpu_pinning.ThreadingProfile:
        return cpu_pinning.threading_profile(lambda: Block(calls, *self.time(calls)[1:]))

    def pin(self, core: int | None) -> int:
        core, release = cpu_pinning.pin(core)
        self._cleanup.callback(release)
        return core

    def check(self) -> None:
        fault = nan_check.check_call(self._ready()) if self._ready().check_finite else None
        if fault is None:
            return
        cause = None
        if torch_state.loaded_torch() and self._chosen:
            # Work that changes its inputs in place has spoilt them by now.
            on_reused_inputs = nan_check.trace_ops(self._ready()).explain()
            self.set_up(*self._chosen)
            cause = nan_check.trace_ops(self._ready()).explain() or on_reused_inputs
        raise NonFiniteOutput(f"the output holds {fault}" + (f": {cause}" if cause else ""))

    def memory(self) -> dict[str, int | None]:
        work = self._ready()
        peak = memory.peak_of_call(work, self._device) if work.track_memory else None
        return {"call": peak, "process": memory.peak_of_process()}

    def profile(self, calls: int, trace: str | None) -> list[dict[str, Any]]:
        if torch_state.loaded_torch() is None:
            return []
        from perfdb.harness.profiling import profile

        return profile(self._ready(), calls, self._device, trace)

    def allow_profiler(self, reader: int) -> int:
        return ptrace.allow_reader(reader)

    def tear_down(self) -> None:
        self._work = self._chosen = None
        self._cleanup.close()
        gc.collect()

    def _ready(self) -> Work:
        if self._work is None:
            raise RuntimeError("no case is set up")
        return self._work

    def _why_skipped(self, case: Case) -> str | None:
        if self._device not in case.devices:
            return "runs on a GPU only" if self._device == "cpu" else "runs on the CPU only"
        return self._no_cuda


def serve(descriptor: int) -> None:
    connection = socket.socket(fileno=descriptor)
    connection.set_inheritable(False)
    commands = Commands()
    for line in connection.makefile("rb"):
        command, arguments = json.loads(line)
        try:
            reply = json.dumps({"result": getattr(commands, command)(**arguments)}, default=str)
        except Skip as skip:
            reply = json.dumps({"skipped": _storable(str(skip)) or "no reason given"})
        except NonFiniteOutput as wrong:
            reply = json.dumps({"error": _storable(str(wrong))})
        except Exception as error:
            traceback.print_exc()
            reply = json.dumps({"error": _storable(f"{type(error).__name__}: {error}")})
        sys.stdout.flush()
        sys.stderr.flush()
        connection.sendall(reply.encode() + b"\n")


def _finish(generator: Generator[object, Any, object]) -> None:
    next(generator, None)
    generator.close()


def _storable(text: str) -> str:
    return text[:2000].replace("\0", "?").encode(errors="replace").decode().rstrip(": \n")
