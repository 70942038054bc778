"""Decides an experiment's verdict for one metric, from the paired values of its rounds."""

import numpy as np

from perfdb.measure.experiments import (
    FAILS,
    NO_DIRECTION,
    ExperimentRow,
    ExperimentVerdict,
    Percentiles,
    SlowdownInterval,
)
from perfdb.stats.noise import min_size
from perfdb.stats.sequential_intervals import paired_shift
from workers.experiments.request import PairedValue

# Two builds of the same code can differ by a percent, through layout alone, in every process. So
# an interval must clear that, or the smallest reported size for a metric with next to no noise.
MAX_BIAS = 0.01


def judge(
    readings: list[PairedValue], margin: float, alpha: float, is_gate: bool = False
) -> ExperimentRow:
    case, metric, unit, better, *_ = readings[0]
    old, new = [each.old for each in readings], [each.new for each in readings]
    shift = paired_shift(old, new, alpha)
    row = ExperimentRow(
        case.name, dict(case.params), metric, "inconclusive", "too few rounds", unit, better
    )
    row.rounds, row.old, row.new = len(readings), _level(old), _level(new)
    row.error = next((each.error for each in reversed(readings) if each.error), "")
    row.ratio = None if metric == FAILS else shift.ratio(shift.centre)
    if shift.bounds is None:
        return row
    low, high = (shift.ratio(bound) for bound in shift.bounds)
    if row.ratio is not None and low is not None and high is not None:
        row.low, row.high = sorted((low, high))
    sign = -1 if better == "higher" else 1
    ends = sorted(sign * bound for bound in shift.bounds)
    row.slowdown = SlowdownInterval(sign * shift.centre, *ends)
    floor = float(min_size(np.array(shift.noise)))
    bias = min(floor, MAX_BIAS)
    is_change = (ends[0] > bias or ends[1] < -bias) and not (is_gate and abs(shift.centre) < floor)
    row.verdict, row.reason = _verdict(row, row.slowdown, is_change, margin)
    return row


def is_settled(row: ExperimentRow) -> bool:
    """A change is settled once its size, too, is known to within two thirds."""
    if row.slowdown is None:
        return False
    if row.verdict == "same" or row.slowdown.low == row.slowdown.high:
        return True
    clear = row.verdict != "inconclusive" or row.better is None
    return clear and (row.slowdown.high - row.slowdown.low) / 2 < abs(row.slowdown.size) * 2 / 3


def _verdict(
    row: ExperimentRow, slowdown: SlowdownInterval, is_change: bool, margin: float
) -> tuple[ExperimentVerdict, str]:
    if row.metric == FAILS and row.old and row.new and row.old.low and row.new.low:
        return "inconclusive", "it fails at both revisions"
    if is_change:
        if row.better is None:
            return "inconclusive", NO_DIRECTION
        return "worse" if slowdown.size > 0 else "better", f"in {row.rounds} rounds"
    if -margin < slowdown.low and slowdown.high < margin:
        widest = max(abs(slowdown.low), abs(slowdown.high))
        return "same", f"to within {widest:.1%}, in {row.rounds} rounds"
    return "inconclusive", f"too noisy to tell in {row.rounds} rounds"


def _level(values: list[float]) -> Percentiles:
    return Percentiles(*map(float, np.quantile(values, [0.5, 0.1, 0.9])))
