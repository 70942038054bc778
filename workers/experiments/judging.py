"""From the rounds' readings to a row with a verdict."""

import numpy as np

from perfdb.measure.experiments import FAILS, Harm, Level, Row, Verdict
from perfdb.stats.noise import min_size
from perfdb.stats.sequential import paired_shift
from workers.experiments.questions import Reading

# Two builds of the same code can differ by a percent, through layout alone, in every process. So
# an interval must clear that, or the smallest reported size for a metric with next to no noise.
MAX_BIAS = 0.01


def judge(readings: list[Reading], margin: float, risk: float) -> Row:
    case, metric, unit, better, *_ = readings[0]
    old, new = [each.old for each in readings], [each.new for each in readings]
    shift = paired_shift(old, new, risk)
    row = Row(case.name, dict(case.params), metric, "inconclusive", "too few rounds", unit, better)
    row.rounds, row.old, row.new = len(readings), _level(old), _level(new)
    row.ratio = None if metric == FAILS else shift.ratio(shift.centre)
    if shift.bounds is None:
        return row
    low, high = (shift.ratio(bound) for bound in shift.bounds)
    if row.ratio is not None and low is not None and high is not None:
        row.low, row.high = sorted((low, high))
    sign = -1 if better == "higher" else 1
    row.harm = Harm(sign * shift.centre, *sorted(sign * bound for bound in shift.bounds))
    bias = min(float(min_size(np.array(shift.noise))), MAX_BIAS)
    row.verdict, row.reason = _verdict(row, row.harm, bias, margin)
    return row


def is_settled(row: Row) -> bool:
    """A change is settled once its size, too, is known to within two thirds."""
    if row.harm is None:
        return False
    if row.verdict == "same" or row.harm.low == row.harm.high:
        return True
    clear = row.verdict != "inconclusive" or row.better is None
    return clear and (row.harm.high - row.harm.low) / 2 < abs(row.harm.size) * 2 / 3


def _verdict(row: Row, harm: Harm, bias: float, margin: float) -> tuple[Verdict, str]:
    if row.metric == FAILS and row.old and row.new and row.old.low and row.new.low:
        return "inconclusive", "it fails at both revisions"
    if harm.low > bias or harm.high < -bias:
        if row.better is None:
            return "inconclusive", "it changed, but neither direction is known to be better"
        return "worse" if harm.size > 0 else "better", f"in {row.rounds} rounds"
    if -margin < harm.low and harm.high < margin:
        return "same", f"to within {max(abs(harm.low), abs(harm.high)):.1%}, in {row.rounds} rounds"
    return "inconclusive", f"too noisy to tell in {row.rounds} rounds"


def _level(values: list[float]) -> Level:
    return Level(*map(float, np.quantile(values, [0.5, 0.1, 0.9])))
