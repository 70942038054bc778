"""Finds the environments of one machine that followed one another, as when Python was upgraded."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from difflib import SequenceMatcher
from itertools import permutations

from perfdb.measure.document import RunDocument
from perfdb.measure.times import to_utc

# A change-over may measure a few commits in both. More of them, and the two ran side by side.
MAX_OVERLAP_RUNS = 5
MAX_OVERLAP_SHARE = 0.25


def run_time(run: RunDocument) -> datetime | None:
    """Its place in a history."""
    moment = (run.commit and run.commit.time) or run.started_at
    return to_utc(moment) if moment else None


def link_environments(runs: list[RunDocument]) -> None:
    """Set `continues` on the runs of each environment that took over from another."""
    times: dict[str, list[datetime]] = defaultdict(list)
    hosts: dict[str, set[object]] = defaultdict(set)
    for run in runs:
        if run.environment and (moment := run_time(run)):
            times[run.environment].append(moment)
            hosts[run.environment].add(str(run.system.get("hostname") or ""))
    machines: dict[object, dict[str, list[datetime]]] = defaultdict(dict)
    for environment, names in hosts.items():
        if len(names) == 1 and (machine := names.pop()):
            machines[machine][environment] = sorted(times[environment])
    before = {new: old for own in machines.values() for old, new in _successions(own)}
    for run in runs:
        run.continues = run.continues or before.get(run.environment or "")


def final_names(runs: list[RunDocument]) -> dict[str, str]:
    """For each environment that another continues, the last one of its line."""
    after = {run.continues: run.environment or "default" for run in runs if run.continues}
    final = dict(after)
    for _ in after:
        final = {old: after.get(new, new) for old, new in final.items()}
    return final


def _successions(times: dict[str, list[datetime]]) -> Iterator[tuple[str, str]]:
    """Each has one successor at most: the next to start, and among those the one most alike."""
    everything = sorted({moment for own in times.values() for moment in own})

    def distance(pair: tuple[str, str]) -> tuple[int, float, tuple[str, str]]:
        end, start = times[pair[0]][-1], times[pair[1]][0]
        between = bisect_left(everything, start) - bisect_left(everything, end)
        return max(between, 1), -SequenceMatcher(None, *pair).ratio(), pair

    pairs = [(old, new) for old, new in permutations(times, 2) if _follows(times[old], times[new])]
    ended, started = set(), set()
    for old, new in sorted(pairs, key=distance):
        if old not in ended and new not in started:
            ended.add(old)
            started.add(new)
            yield old, new


def _follows(old: list[datetime], new: list[datetime]) -> bool:
    """Whether one moment parts the two, but for a few runs."""
    allowed = min(MAX_OVERLAP_RUNS, int(MAX_OVERLAP_SHARE * min(len(old), len(new))))
    return any(
        early + len(old) - bisect_left(old, start) <= allowed
        for early, start in enumerate(new[: allowed + 1])
    )
