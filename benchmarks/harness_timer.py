"""The harness's timed loop beside torch.utils.benchmark.Timer, on the same calls.

Usage: python benchmarks/harness_timer.py [--device cuda] [--pairs N]

Both time blocks of the same length, in random order within each pair, so that noise falls on both.
Exits with 1 if any medians differ by over 5%, or the harness adds 0.2 µs or more to a call.
"""

import argparse
import random
import sys
import warnings
from statistics import median

import torch
from torch.utils.benchmark import Timer

from perfdb.harness import Work
from perfdb.harness.timing import time_block
from perfdb.measure.display import format_value
from workers.running.sampling import warm_up

BLOCK_SECONDS = 0.01
AGREEMENT = 0.05
OVERHEAD = 0.2e-6


def calls(device):
    tiny = torch.rand(8, device=device)
    vector = torch.rand(65_536, device=device)
    small, large = torch.rand(256, 256, device=device), torch.rand(1024, 1024, device=device)
    sparse = (large * (large < 0.01)).to_sparse_csr()
    column = torch.rand(1024, device=device)
    lstm, steps = torch.nn.LSTM(64, 64).to(device), torch.rand(20, 32, 64, device=device)
    return {
        "empty function": lambda: None,
        "add, 8 elements": lambda: tiny + tiny,
        "cast, 65,536 elements": lambda: vector.to(torch.float16),
        "CSR by vector": lambda: sparse @ column,
        "matmul 256": lambda: small @ small,
        "LSTM forward": lambda: lstm(steps),
        "matmul 1024": lambda: large @ large,
    }


def compare(call, device, pairs):
    """Median seconds a call, by the harness and by Timer."""
    work, timer = Work(call), Timer("call()", globals={"call": call}, num_threads=1)
    synchronize = torch.cuda.synchronize if device == "cuda" else lambda: None
    count = warm_up(lambda n: time_block(work, n, synchronize), 0.1, BLOCK_SECONDS)
    ours, theirs = [], []
    sides = [
        lambda: ours.append(time_block(work, count, synchronize).wall / count),
        lambda: theirs.append(timer.timeit(count).median),
    ]
    for _ in range(pairs):
        random.shuffle(sides)
        for side in sides:
            side()
    return median(ours), median(theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--pairs", type=int, default=150)
    options = parser.parse_args()
    random.seed(0)
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    torch.set_num_threads(1)
    print("| Call | Harness | Timer | Ratio |\n|---|---|---|---|")
    medians = {}
    for name, call in calls(options.device).items():
        ours, theirs = medians[name] = compare(call, options.device, options.pairs)
        times = " | ".join(format_value(time, "s") for time in (ours, theirs))
        print(f"| {name} | {times} | {ours / theirs:.3f} |", flush=True)
    # All that the harness reports for an empty function counts as its overhead, the call included.
    overhead, _ = medians.pop("empty function")
    worst = max(abs(ours / theirs - 1) for ours, theirs in medians.values())
    print(f"\nLargest difference on a torch call: {worst:.1%}")
    print(f"Overhead: {format_value(overhead, 's')} a call")
    return worst > AGREEMENT or overhead >= OVERHEAD


if __name__ == "__main__":
    sys.exit(main())
