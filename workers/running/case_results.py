"""Turns a case's timed blocks into an entry, with warnings if the timings are unstable."""

from statistics import median, quantiles
from typing import Any

from msgspec import Struct

from perfdb.harness.timing import Block
from perfdb.measure.document import Entry, Metric, OpTime
from workers.running.card_states import add_card_states
from workers.running.harness_process import Memory, Variant, Workload

# Each is a fraction of the median, above which a reader should be told.
SPREAD = 0.10
DRIFT = 0.10
DISAGREEMENT = 0.10
QUEUED = 0.10


class CaseResult(Struct):
    """The measurements of one variant. `rounds` has one list of blocks a process."""

    variant: Variant
    workload: Workload | None = None
    rounds: list[list[Block]] = []
    memory: Memory | None = None
    profile: list[OpTime] = []
    warnings: list[str] = []
    card_states: list[dict[str, Any]] = []
    error: str | None = None
    skipped: str | None = None

    @property
    def failed_or_skipped(self) -> bool:
        return self.error is not None or self.skipped is not None


def to_entry(result: CaseResult) -> Entry:
    variant, workload = result.variant, result.workload
    entry = Entry(variant.name, variant.params, variant.version)
    if result.failed_or_skipped or workload is None:
        entry.error, entry.skipped = result.error, result.skipped
        return entry
    blocks = [block for blocks in result.rounds for block in blocks]
    entry.iters = sum(block.calls for block in blocks) * workload.per
    entry.samples = [block.wall / block.calls / workload.per for block in blocks]
    entry.wall_time = median(entry.samples)
    entry.cpu_time = _cpu_time(blocks) / workload.per
    entry.extras = workload.extras | {"processes": len(result.rounds)}
    if workload.amount:
        rates = [workload.amount * block.calls / max(block.wall, 1e-9) for block in blocks]
        unit = f"{workload.unit}/s"
        entry.metrics.append(Metric("throughput", median(rates), unit, "higher", rates))
    if result.memory is not None:
        entry.extras["process_peak_rss"] = result.memory.process
        if result.memory.call is not None:
            entry.metrics.append(Metric("peak_memory", result.memory.call, "B", "lower"))
    entry.warnings = instability(result.rounds) + result.warnings
    entry.profile = result.profile
    add_card_states(entry, result.card_states)
    return entry


def instability(rounds: list[list[Block]]) -> list[str]:
    times = [[block.wall / block.calls for block in blocks] for blocks in rounds]
    pooled = [time for each in times for time in each]
    typical = median(pooled)
    if len(pooled) < 5 or typical <= 0:
        return [f"too few samples ({len(pooled)}) to tell whether the time is stable"]
    warnings = []
    low, _, high = quantiles(pooled, n=4, method="inclusive")
    if (spread := (high - low) / typical) > SPREAD:
        warnings.append(
            f"unstable: the middle half of the samples spans {spread:.0%} of the median"
        )
    levels = [median(each) for each in times]
    if (gap := (max(levels) - min(levels)) / typical) > DISAGREEMENT:
        warnings.append(
            f"unstable: the medians of {len(levels)} fresh processes differ by {gap:.0%}"
        )
    drifts = [_drift(each) / typical for each in times]
    if min(drifts) > DRIFT:
        warnings.append(
            f"unstable: calls became {median(drifts):.0%} slower during the measurement, as with "
            "growing state or a throttled device"
        )
    elif max(drifts) < -DRIFT:
        warnings.append(
            f"unstable: calls became {-median(drifts):.0%} faster during the measurement, so they "
            "were still warming up"
        )
    queued = median(block.queued / max(block.wall, 1e-9) for blocks in rounds for block in blocks)
    if queued > QUEUED:
        warnings.append(f"the host was busy: the case waited for a core {queued:.0%} of the time")
    return warnings


def counted_in_ticks(blocks: list[Block]) -> bool:
    """Sandboxes count CPU time in ticks as long as a block, and there only the total means much."""
    return all(round(block.cpu * 1e3, 5).is_integer() for block in blocks)


def _cpu_time(blocks: list[Block]) -> float:
    if counted_in_ticks(blocks):
        return sum(block.cpu for block in blocks) / sum(block.calls for block in blocks)
    return median(block.cpu / block.calls for block in blocks)


def _drift(times: list[float]) -> float:
    """The last third against the first, when they do not overlap."""
    third = len(times) // 3
    if third < 3:
        return 0.0
    first, last = times[:third], times[-third:]
    apart = min(last) > max(first) or max(last) < min(first)
    return median(last) - median(first) if apart else 0.0
