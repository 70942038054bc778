"""Measures the detector's CPU time, beside asv's and Otava's detectors at their defaults.

    python -m venv peers && peers/bin/pip install asv apache-otava
    PYTHONPATH=. peers/bin/python benchmarks/detect_speed.py planted.jsonl

The detector needs only NumPy and SciPy, so all three run in one process.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
from asv.step_detect import detect_steps
from otava.analysis import compute_change_points

from perfdb.stats.detection import Tail, detect, detect_tails, rewind

UPLOAD = 1000


def milliseconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start)


def upload_times(histories):
    """One upload's analysis, at lengths across a block: how long a tail is depends on that."""
    times = []
    for length in range(1024, 1152, 8):
        window = rewind(length - 1)
        tails = [Tail(np.resize(values, length - window.start), window) for values in histories]
        times.append(milliseconds(detect_tails, tails))
    return f"median {np.median(times):.0f} ms, at most {max(times):.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, help="JSON lines with values and changes")
    parser.add_argument("--every", type=int, default=4, help="use every nth series")
    options = parser.parse_args()
    lines = [json.loads(line) for line in options.file.read_text().splitlines() if line.strip()]
    series = [line["values"] for line in lines[:: options.every]]

    detectors = {"perfdb": detect, "asv": detect_steps, "Otava": compute_change_points}
    # Series by series in turn, so that a busy moment slows all three alike.
    times = np.mean([[milliseconds(f, one) for f in detectors.values()] for one in series], axis=0)
    for name, mean in zip(detectors, times, strict=True):
        print(f"{name:16} {mean:7.2f} ms a series")
    together = milliseconds(detect_tails, [Tail(np.array(one), rewind(0)) for one in series])
    print(f"{'perfdb, batched':16} {together / len(series):7.2f} ms a series")

    random = np.random.default_rng(0)
    quiet = [line["values"] for line in lines if not line["changes"]]
    real = [quiet[at % len(quiet)] for at in range(UPLOAD)]
    normal = random.normal(100, 1, (UPLOAD, 224))
    print(f"An upload of {UPLOAD:,} series:")
    print("  normal noise:   ", upload_times(normal))
    print("  real noise:     ", upload_times(real))
    print("  all with a step:", upload_times(normal + 10 * (np.arange(224) >= 80)))
    sys.exit(None if times[0] < times[1:].min() else "MISSED: a peer takes less CPU")


if __name__ == "__main__":
    main()
