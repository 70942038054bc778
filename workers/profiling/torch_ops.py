"""Which torch ops gained time or calls, from profiles of both sides."""

from perfdb.measure.document import OpTime
from perfdb.measure.experiments import OpChange
from workers.experiments.pair import shuffled
from workers.running.harness_process import HarnessProcess

MAX_OPS = 6
# Of the new side's total. An op that is called no more often must gain this much.
MIN_GAIN = 0.02

Profile = dict[str, OpTime]


def profile_ops(children: list[HarnessProcess], calls: int, repeats: int) -> list[OpChange]:
    """The case is set up on both sides. Empty if it runs no torch op."""
    profiles: list[list[Profile]] = [[], []]
    for _ in range(repeats):
        for side in shuffled():
            profiles[side].append({row.op: row for row in children[side].profile(calls)})
    return op_changes(*profiles)


def op_changes(old: list[Profile], new: list[Profile]) -> list[OpChange]:
    """The largest gain first. An op's time is its minimum, since noise only adds time."""

    def times(profiles: list[Profile], op: str) -> list[float]:
        return sorted(each[op].self_time if op in each else 0.0 for each in profiles)

    def count(profiles: list[Profile], op: str) -> float:
        return min(each[op].count if op in each else 0.0 for each in profiles)

    total = sum(times(new, op)[0] for op in new[0])
    changes = []
    for op, row in new[0].items():
        was, now = times(old, op), times(new, op)
        change = OpChange(op, count(old, op), count(new, op), was[0], now[0], row.source)
        slower = now[0] > was[len(was) // 2] and now[0] - was[0] > MIN_GAIN * total
        if slower or change.new_count > change.old_count:
            changes.append(change)
    return sorted(changes, key=lambda each: each.old_time - each.new_time)[:MAX_OPS]
