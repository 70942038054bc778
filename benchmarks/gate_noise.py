"""Replays real noise through the gate: false failures, and detection by size of regression.

    python -m benchmarks.gate_noise planted.jsonl

Each candidate run draws its series, and a moment in each, from the lines that have no changes.
The points up to that moment are the history, and the next one or two are the candidate's runs.
"""

import argparse
import json
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from perfdb.stats.gate import LONGEST_HISTORY
from tests.support.trials import Trial, judge

SHORTEST_HISTORY = 20
SIZES = (3, 4, 6, 8, 12, 20)
LEAST_REGRESSION = 0.03


def draw(quiet, series, runs, random):
    """Unchanged trials, and the relative standard deviation of the series behind each."""
    trials, widths = [], []
    for which in random.integers(len(quiet), size=series):
        values, better, width = quiet[which]
        now = random.integers(SHORTEST_HISTORY, len(values) - runs + 1)
        history = values[max(now - LONGEST_HISTORY, 0) : now]
        trials.append(Trial(history, history[-1:], values[now : now + runs], better))
        widths.append(width)
    return trials, widths


def unchanged(quiet, series, runs, repeats, random):
    counts = Counter()
    for _ in range(repeats):
        judgements = judge(draw(quiet, series, runs, random)[0])
        verdicts = {judgement.verdict for judgement in judgements}
        counts["failed"] += "worse" in verdicts
        counts["inconclusive"] += "worse" not in verdicts and "inconclusive" in verdicts
        counts["doubtful"] += sum(judgement.doubtful for judgement in judgements)
    return {name: count / repeats for name, count in counts.items()}


def regressed(quiet, runs, size, repeats, random):
    """The shares of lone regressions among 100 series that fail, and that are at least named."""
    caught = named = 0
    for _ in range(repeats):
        trials, widths = draw(quiet, 100, runs, random)
        factor = 1 + max(size * widths[0], LEAST_REGRESSION)
        after = trials[0].after * (factor if trials[0].better == "lower" else 1 / factor)
        judgement = judge([replace(trials[0], after=after), *trials[1:]])[0]
        caught += judgement.verdict == "worse"
        named += judgement.verdict == "worse" or judgement.doubtful
    return caught / repeats, named / repeats


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, help="JSON lines with values, better and changes")
    parser.add_argument("--repeats", type=int, default=3000, help="candidate runs per figure")
    options = parser.parse_args()
    lines = [json.loads(line) for line in options.file.read_text().splitlines() if line.strip()]
    quiet = [
        (
            np.array(line["values"]),
            line["better"],
            np.std(line["values"]) / np.median(line["values"]),
        )
        for line in lines
        if not line["changes"]
    ]
    random, repeats = np.random.default_rng(0), options.repeats

    print("Unchanged: series  runs  failed  inconclusive  doubtful series")
    failed = {}
    for series, runs in ((100, 1), (100, 2), (1000, 1), (1000, 2)):
        rates = unchanged(quiet, series, runs, repeats * 100 // series, random)
        failed[series, runs] = rates["failed"]
        print(f"{series:17} {runs:5} {rates['failed']:7.1%} {rates['inconclusive']:13.1%}", end="")
        print(f"{rates['doubtful']:17.1f}")

    print("Regressed: widths  one run fails (or is named)  two runs fail (or are named)")
    caught = {}
    for size in SIZES:
        count = repeats if size == 6 else repeats // 6
        one, two = (regressed(quiet, runs, size, count, random) for runs in (1, 2))
        caught[size] = two[0]
        print(f"{size:17} {one[0]:19.1%} ({one[1]:6.1%}) {two[0]:20.1%} ({two[1]:6.1%})")

    trials = draw(quiet, 1000, 1, random)[0]
    times = []
    for _ in range(21):
        start = time.thread_time()
        judge(trials)
        times.append(time.thread_time() - start)
    print(f"1,000 series take {np.median(times) * 1000:.1f} ms of CPU")

    targets = {
        "one run fails falsely under 2% of the time": failed[100, 1] < 0.02,
        "two runs fail falsely under 1% of the time": failed[100, 2] < 0.01,
        "two runs catch 90% of regressions of six widths": caught[6] >= 0.9,
    }
    for target, met in targets.items():
        print("met:   " if met else "MISSED:", target)
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
