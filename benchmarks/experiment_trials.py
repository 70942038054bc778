"""How often experiments find a planted slowdown, and how often they see one that is not there.

    python benchmarks/experiment_trials.py [--load N] [slowdown] [identical] [bisection]

A case is a loop in a git repository, over native calls or plain Python, and a slowdown is more
turns of it. Busy processes compete for the cores throughout. Beside the first comparisons, the same
two commits are run one after the other for as long as the comparison took.
"""

import argparse
import contextlib
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import psutil

from perfdb.measure.experiments import TargetSeries
from testbed.repos import Repo
from workers.experiments.bisection import Bisector
from workers.experiments.interleaved_blocks import wall_less_wait
from workers.experiments.request import ComparisonRequest
from workers.experiments.revisions import Revisions
from workers.processes.supervisor import Supervisor
from workers.running.harness_process import HarnessProcess
from workers.running.sampling import warm_up
from workers.subjects.ancestry import Ancestry
from workers.subjects.repository import Repository
from workers.subjects.target import RunOptions

CASES = """
    import itertools
    import zlib
    from perfdb.harness import case

    @case()
    def native():
        text = str(list(range(400))).encode()

        def work():
            for _ in range(round(20 * {factor})):
                zlib.compress(text)

        return work

    @case()
    def interpreted():
        def work():
            state = 1
            for _ in itertools.repeat(None, round(4000 * {factor})):
                state = (state * 75 + 74) % 65537

        return work
"""
PARAMS = {"device": "cpu", "size": "smoke", "threads": "1"}
# As for an alert.
BUDGET = 180
PLACEMENT = RunOptions()


class Bench:
    """A repository with one commit for each of `slowdowns`. No two have the same files."""

    def __init__(self, folder, slowdowns, supervisor):
        repo = Repo(folder / "repo")
        self.commits = [
            repo.commit(
                {
                    "perfdb.toml": '[suites.loop]\nmodule = "cases"',
                    "cases.py": CASES.format(factor=1 + slowdown),
                    "notes.txt": str(number),
                }
            )
            for number, slowdown in enumerate(slowdowns)
        ]
        self.supervisor = supervisor
        self.repository = Repository(str(repo.path), folder / "cache", supervisor)
        self.repository.fetch()
        self.revisions = Revisions.of_repository(self.repository, "loop", PLACEMENT, supervisor)

    def blocks(self, commit, name, seconds):
        deadline = time.monotonic() + seconds
        with (
            self.repository.checkout(commit, "loop", PLACEMENT) as target,
            HarnessProcess(target, PLACEMENT, self.supervisor) as child,
        ):
            child.set_up(next(each for each in child.variants if each.name == name))
            calls = warm_up(child.time, 0.03, 0.01)
            blocks = [child.time(calls) for _ in range(10)]
            while time.monotonic() < deadline:
                blocks.append(child.time(calls))
        return blocks


@contextlib.contextmanager
def bench(slowdowns):
    with tempfile.TemporaryDirectory() as folder, Supervisor() as supervisor:
        yield Bench(Path(folder), slowdowns, supervisor)


def in_sequence(old, new, time_of):
    """The ratio of medians, and whether Welch's test on the blocks calls it 1% worse."""
    logs = [[math.log(time_of(block) / block.calls) for block in side] for side in (old, new)]
    error = math.sqrt(sum(statistics.variance(side) / len(side) for side in logs))
    worse = statistics.mean(logs[1]) - statistics.mean(logs[0]) - 1.96 * error > 0.01
    return math.exp(statistics.median(logs[1]) - statistics.median(logs[0])), worse


def comparisons(target_series, slowdown, trials, sequential):
    ways = {
        "in sequence": lambda block: block.wall,
        "in sequence, less waits for a core": wall_less_wait,
    }
    results, durations, verdicts = {way: [] for way in ("interleaved", *ways)}, [], Counter()
    for trial in range(trials):
        with bench([0, slowdown]) as made:
            began = time.monotonic()
            (row,) = made.revisions.compare(
                *made.commits, ComparisonRequest([target_series], budget=BUDGET)
            ).rows
            durations.append(time.monotonic() - began)
            verdicts[row.verdict] += 1
            print(row.change, row.verdict, row.reason, f"{durations[-1]:.0f} s", file=sys.stderr)
            results["interleaved"].append((row.ratio, row.verdict == "worse"))
            if trial >= sequential:
                continue
            sides = [
                made.blocks(commit, target_series.name, durations[-1] / 2)
                for commit in made.commits
            ]
            for way, time_of in ways.items():
                results[way].append(in_sequence(*sides, time_of))
    seconds = f"median {statistics.median(durations):.1f} s, longest {max(durations):.1f} s"
    print(f"{slowdown:.0%} slower, {trials} trials ({seconds}): {dict(verdicts)}")
    for way, found in (item for item in results.items() if len(item[1]) > 1):
        ratios = [ratio for ratio, _ in found]
        spread = f"mean {statistics.mean(ratios):.3f}, deviation {statistics.stdev(ratios):.1%}"
        count = f"{sum(worse for _, worse in found)} of {len(found)}"
        print(f"  {way}: worse in {count}; ratio {spread}")


def bisections(target_series, trials):
    rng, outcomes, durations = random.Random(0), Counter(), []
    for _ in range(trials):
        culprit = rng.randint(1, 32)
        with bench([0.1 * (number >= culprit) for number in range(33)]) as made:
            began = time.monotonic()
            bisector = Bisector(made.revisions, Ancestry(made.repository), target_series, BUDGET)
            found = bisector.run(made.commits[0], made.commits[-1])
            durations.append(time.monotonic() - began)
            right = made.commits[culprit] in [commit.id for commit in found.commits]
            outcomes[f"{'right' if right else 'wrong'} {found.outcome}"] += 1
            print(found.outcome, right, f"{durations[-1]:.0f} s", file=sys.stderr)
    seconds = f"median {statistics.median(durations):.0f} s, longest {max(durations):.0f} s"
    print(f"10% step in 32 commits, {trials} trials ({seconds}): {dict(outcomes)}")


def main():
    parts = {
        "slowdown": lambda: comparisons(
            target_series, 0.05, arguments.trials or 20, arguments.sequential
        ),
        "identical": lambda: comparisons(
            target_series, 0, arguments.trials or 40, arguments.sequential
        ),
        "bisection": lambda: bisections(target_series, arguments.trials or 10),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--load", type=int, default=1, help="how many busy processes")
    parser.add_argument("--trials", type=int, help="of each part, in place of 20, 40 and 10")
    parser.add_argument("--sequential", type=int, default=10, help="how many are also run so")
    parser.add_argument("--case", choices=["native", "interpreted"], default="native")
    arguments = parser.parse_args()
    target_series = TargetSeries(arguments.case, PARAMS, "wall_time")
    spin = [sys.executable, "-c", "while True: pass"]
    busy = [subprocess.Popen(spin) for _ in range(arguments.load)]
    try:
        for name in arguments.parts or parts:
            parts[name]()
            print(f"  load average {psutil.getloadavg()[1]:.1f} on {psutil.cpu_count()} cores")
            sys.stdout.flush()
    finally:
        for process in busy:
            process.kill()
            process.wait()


if __name__ == "__main__":
    main()
