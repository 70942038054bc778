"""Which torch ops gained time or calls, from profiles of both sides."""

from perfdb.measure.document import OpTime
from perfdb.measure.experiments import OpChange
from workers.experiments.pair import TargetPair, shuffled
from workers.experiments.request import CaseKey
from workers.running.harness_process import CaseFailed, CaseSkipped
from workers.running.sampling import warm_up

PROFILES = 7
MAX_CALLS = 10
MAX_OPS = 6
# Of the new side's total. An op that is called no more often must gain this much.
MIN_GAIN = 0.02

Profile = dict[str, OpTime]


def explain(pair: TargetPair, case: CaseKey) -> list[OpChange]:
    """Empty for a command, and for a case that runs no torch op or cannot be profiled."""
    if any(target.config.command for target in pair.targets):
        return []
    profiles: list[list[Profile]] = [[], []]
    with pair.fresh_children() as children:
        try:
            calls, repeats = MAX_CALLS, PROFILES
            for child in children:
                found = [v for v in child.variants if CaseKey.of(v.name, v.params) == case]
                if not found:
                    return []
                if child.set_up(found[0]).max_calls:
                    calls, repeats = 1, 3
                    child.time(1)
                else:
                    calls = min(calls, warm_up(child.time, 0.03, 0.01))
            for _ in range(repeats):
                for side in shuffled():
                    profiles[side].append({row.op: row for row in children[side].profile(calls)})
        except (CaseFailed, CaseSkipped) as failure:
            pair.supervisor.log.note(f"No profile: {failure}")
            return []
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
