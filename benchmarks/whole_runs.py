"""Replays whole CI runs through the gate and the detector.

    python -m benchmarks.whole_runs runs.jsonl.gz data.js.gz [--cases 2] [--plot FOLDER]

A file has a JSON line for each run, oldest first, with its times by name under `values`; or it is a
history in any format that perfdb reads. Each run is judged against the ones before it: as it is,
with one benchmark slowed, and with all of them slowed. Then lasting steps are planted.
"""

import argparse
import gzip
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from perfdb.formats import read_files
from perfdb.measure.measurements import flatten
from perfdb.stats.detection import rewind
from perfdb.stats.model import Runs, Traits, adjust
from perfdb.stats.suite_detection import detect_suite
from testbed.gate_trials import Trial, judge

WARM_UP, HISTORY_RUNS = 30, 100
SLOWDOWNS = (1.1, 1.2, 1.5, 2)
STEPS = (1.05, 1.1, 1.2)


def read_times(path):
    """A row for each benchmark and a column for each run."""
    if ".jsonl" in path.suffixes:
        lines = gzip.decompress(path.read_bytes()).splitlines()
        runs = [json.loads(line)["values"] for line in lines]
    else:
        runs = [
            {
                repr((m.name, m.params)): m.value if m.better == "lower" else 1 / m.value
                for m in flatten(run).measurements
            }
            for run in read_files([path])
        ]
    names = sorted({name for run in runs for name in run})
    return np.array([[run.get(name, np.nan) for run in runs] for name in names])


def verdicts(history, values):
    rows = judge(
        [Trial(h[:-1], h[-1:], v[None], "lower") for h, v in zip(history, values, strict=True)]
    )
    worse = [row.verdict == "worse" for row in rows]
    in_doubt = any(row.blocks_pass for row in rows)
    return "fails" if any(worse) else "inconclusive" if in_doubt else "passes", worse


def score_gate(times, cases, every, random):
    seen = defaultdict(list)
    for run in range(WARM_UP, times.shape[1], every):
        rows = np.flatnonzero(np.isfinite(times[:, run - 5 : run + 1]).all(axis=1))
        if not len(rows):
            continue
        rows = random.permutation(rows)[:cases]
        history, values = times[rows, max(run - HISTORY_RUNS, 0) : run], times[rows, run]
        verdict, _ = verdicts(history, values)
        seen["fails"].append(verdict == "fails")
        seen["inconclusive"].append(verdict == "inconclusive")
        for factor in SLOWDOWNS:
            _, worse = verdicts(history, np.append(values[0] * factor, values[1:]))
            seen[f"+{factor - 1:.0%}"].append(worse[0])
        seen["all doubled passes"].append(verdicts(history, 2 * values)[0] == "passes")
    shares = ", ".join(f"{name} {np.mean(flags):.1%}" for name, flags in seen.items())
    print(f"  gate, {len(seen['fails'])} runs: {shares}", flush=True)


def find_slowdowns(times):
    """The adjusted times, and each alert's run and rows. Ranges that overlap share an alert."""
    traits = Traits(np.ones(len(times), int), np.arange(len(times)))
    adjusted = adjust(Runs(times, [""] * times.shape[1]), traits)
    columns = [np.flatnonzero(np.isfinite(row)) for row in times]
    analyses = detect_suite(adjusted, traits.signs, [(at, rewind(0)) for at in columns])
    ranges = [
        (columns[row][change.latest], columns[row][change.earliest], row)
        for row, analysis in enumerate(analyses)
        for change in analysis.changes
        if change.after > change.before
    ]
    alerts = []
    for last, first, row in sorted(ranges):
        if not alerts or first > alerts[-1][0]:
            alerts.append((last, []))
        alerts[-1][1].append(row)
    return adjusted.values, alerts


def score_detector(times, random, repeats=10):
    found, others = defaultdict(list), []
    complete = np.flatnonzero(np.isfinite(times).mean(axis=1) > 0.9)
    for _ in range(repeats):
        planted = times.copy()
        rows = random.permutation(complete)[: len(complete) // 3]
        starts = random.integers(WARM_UP, times.shape[1] - 20, len(rows))
        steps = list(zip(rows, starts, np.resize(STEPS, len(rows)), strict=True))
        for row, start, factor in steps:
            planted[row, start:] *= factor
        _, alerts = find_slowdowns(planted)
        hits = np.array([[r in of and abs(at - s) <= 3 for at, of in alerts] for r, s, _ in steps])
        for (_, _, factor), hit in zip(steps, hits, strict=True):
            found[factor].append(hit.any())
        others.append((~hits.any(axis=0)).sum())
    shares = ", ".join(f"+{f - 1:.0%} {np.mean(hit):.0%}" for f, hit in found.items())
    print(f"  detector: {shares}, other alerts {np.mean(others):.1f}", flush=True)


def plot_alerts(times, path):
    """What is found with nothing planted: measured times in grey, and adjusted ones over them."""
    adjusted, alerts = find_slowdowns(times)
    figure = Figure(figsize=(18, 2.6 * (len(alerts) // 3 + 1)), layout="constrained")
    for place, (run, rows) in enumerate(alerts, 1):
        axes, row = figure.add_subplot(len(alerts) // 3 + 1, 3, place), rows[0]
        axes.plot(times[row], ".", color="0.8", markersize=3)
        axes.plot(adjusted[row], ".", markersize=3)
        axes.axvline(run - 0.5, color="red", linewidth=0.7)
        axes.set(
            title=f"run {run}: {len(rows)} series",
            ylim=np.nanquantile(times[row], [0.01, 0.85]) * [0.9, 1.1],
        )
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--cases", type=int, help="judge suites of only this many benchmarks")
    parser.add_argument("--every", type=int, default=1, help="judge every nth run")
    parser.add_argument("--plot", type=Path, help="only draw the alerts, into this folder")
    options = parser.parse_args()
    for path in options.files:
        times, random = read_times(path), np.random.default_rng(0)
        print(f"{path.name}: {len(times)} benchmarks, {times.shape[1]} runs")
        if options.plot:
            plot_alerts(times, options.plot / f"{path.name}.png")
            continue
        score_gate(times, options.cases, options.every, random)
        if not options.cases:
            score_detector(times, random)


if __name__ == "__main__":
    main()
