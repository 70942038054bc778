"""A per-op table and a Chrome trace from torch.profiler. Importing this imports torch."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import torch

from perfdb.harness.cases import Work
from perfdb.harness.op_hooks import OpHook, source_line
from perfdb.harness.timing import time_block

# CUDA's own calls and Kineto's overhead records are no ops, and torch credits the latter with the
# kernels of the op around them. They go by name, as torch 2.11's events do not tell their kind.
CUDA_RECORDS = re.compile(
    r"cu(da)?[A-Z]\w+|Activity Buffer Request|Buffer Flush|Command Buffer Full|Driver Compiler"
    r"|Instrumentation|Lazy Function Loading|Resource|Runtime Triggered Module Loading"
    r"|Unknown|Unrecognized"
)


def profile(work: Work, calls: int, device: str, trace: str | None) -> list[dict[str, Any]]:
    """Rows of op, count, self time and source, per iteration, the costliest first.

    On a GPU an op's self time is that of the kernels it launched.
    """
    cuda = device == "cuda"
    activities = [torch.profiler.ProfilerActivity.CPU]
    if cuda:
        activities.append(torch.profiler.ProfilerActivity.CUDA)
    sources = _sources(work)
    if work.before:
        # What `before` does is no part of the call, so it happens before the profiler starts.
        calls, work = 1, Work(work.prepare(), per=work.per)
    with torch.profiler.profile(activities=activities, acc_events=True) as profiler:
        time_block(work, calls, torch.cuda.synchronize if cuda else lambda: None)
    if trace:
        profiler.export_chrome_trace(trace)
    return _rows(profiler.events() or (), sources, calls * work.per, cuda)


def _rows(
    events: Iterable[Any], sources: dict[str, str], iterations: int, cuda: bool
) -> list[dict[str, Any]]:
    counts: Counter[str] = Counter()
    microseconds: defaultdict[str, float] = defaultdict(float)
    for event in events:
        # A kernel's time is in the op that launched it already.
        if event.device_type.name != "CPU" or (cuda and CUDA_RECORDS.fullmatch(event.name)):
            continue
        counts[event.name] += 1
        spent = event.self_device_time_total if cuda else event.self_cpu_time_total
        microseconds[event.name] += max(spent, 0.0)
        # An op such as linear is split up before it can be watched; its parts say where it is.
        parent = event.cpu_parent
        while event.name in sources and parent is not None:
            sources.setdefault(parent.name, sources[event.name])
            parent = parent.cpu_parent
    return [
        {
            "op": name[:200] or "unnamed",
            "count": counts[name] / iterations,
            "self_time": microseconds[name] / 1e6 / iterations,
            "source": sources.get(name),
        }
        for name in sorted(counts, key=lambda name: -microseconds[name])
    ]


def _sources(work: Work) -> dict[str, str]:
    """The line that calls each op most often.

    The profiler's own stacks would trace every Python call, which swells the times and the trace.
    """
    lines: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def run(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if line := source_line():
            lines[op.name().partition(".")[0]][line] += 1
        return op(*args, **kwargs)

    call = work.prepare()
    # Tracing and compiled code may refuse to run under a watcher; their lines stay unknown.
    with contextlib.suppress(Exception), OpHook(run):
        call()
    return {name: seen.most_common(1)[0][0] for name, seen in lines.items()}
