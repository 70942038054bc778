"""Timings that take turns, so that a noisy machine slows every contender alike."""

import statistics
import time
from collections.abc import Callable, Iterable

Preparation = Callable[[int], Callable[[], object]]


def take_turns(contenders: dict[str, Preparation], rounds: Iterable[int]) -> dict[str, float]:
    """Median seconds. Each turn is prepared untimed, and the first round is a warm-up."""
    times = {name: [] for name in contenders}
    for number in rounds:
        for name, prepare in contenders.items():
            call = prepare(number)
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def calling(function: Callable[[int], object]) -> Preparation:
    return lambda number: lambda: function(number)
