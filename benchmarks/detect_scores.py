"""Scores the detector on labelled series, and on steps planted here in other noise.

    python benchmarks/detect_scores.py planted.jsonl latency.jsonl

A found change matches a labelled one within five points, one to one. Each file is also scored by
halves, which share no source series, to show how much a figure owes to the choice of series.
"""

import argparse
import json
import zlib
from pathlib import Path

import numpy as np

from perfdb.stats.detection import Tail, detect_tails, rewind
from perfdb.stats.replay import replay

MARGIN = 5
LENGTH = 200


def score(series, answers):
    """`answers` has a list of (index, seen_at) for each (values, labelled indices) in `series`."""
    delays = []
    for (_, labels), found in zip(series, answers, strict=True):
        free = sorted(found)
        for label in sorted(labels):
            if near := [change for change in free if abs(change[0] - label) <= MARGIN]:
                free.remove(near[0])
                delays.append(max(near[0][1] - label, 0))
    hits, reported = len(delays), sum(map(len, answers))
    labelled = sum(len(labels) for _, labels in series)
    false = 1000 * (reported - hits) / sum(len(values) for values, _ in series)
    return 2 * hits / (reported + labelled), hits / labelled, false, np.median(delays)


def report(name, series):
    analyses = detect_tails([Tail(values, rewind(0)) for values, _ in series])
    whole = score(series, [[(c.index, 0) for c in analysis.changes] for analysis in analyses])
    said = [[(a.change.index, a.seen_at) for a in replay(values)] for values, _ in series]
    _, recall, false, delay = score(series, said)
    print(f"{name:34} {whole[0]:5.3f} {recall:14.3f} {false:16.2f} {delay:13.1f}", flush=True)


def plant(noise, random):
    """Up to three steps of 2 to 12 standard deviations and at least 3%; a third are soon undone."""
    values, labels = noise.copy(), []
    sigma = np.std(noise) / np.median(noise)
    for at in random.choice([30, 80, 130], size=random.integers(4), replace=False):
        at += random.integers(20)
        factor = (1 + max(0.03, sigma * 2 * 6 ** random.random())) ** random.choice([-1, 1])
        end = at + random.integers(6, 20) if random.random() < 1 / 3 else None
        values[at:end] *= factor
        labels += [at, end] if end else [at]
    return values, labels


def correlated(correlation, random):
    values = random.normal(size=LENGTH)
    for at in range(1, LENGTH):
        values[at] = correlation * values[at - 1] + (1 - correlation**2) ** 0.5 * values[at]
    return values


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="+", help="JSON lines: id, values and changes")
    random = np.random.default_rng(0)
    print(f"{'':34} F1     online recall  false per 1,000  median delay")
    for path in parser.parse_args().files:
        lines = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
        series = [(np.array(line["values"]), line["changes"]) for line in lines]
        report(path.name, series)
        halves = [zlib.crc32(line["id"].partition("@")[0].encode()) % 2 for line in lines]
        for half in (0, 1):
            part = [one for one, at in zip(series, halves, strict=True) if at == half]
            report(f"  half {half + 1}", part)
        quiet = [
            values[:LENGTH] for values, labels in series if not labels and len(values) >= LENGTH
        ]
        report("  new steps in its quiet series", [plant(v, random) for v in quiet * 2])

    noises = {
        "normal": lambda: random.normal(size=LENGTH),
        "heavy tails (t, 2.5 degrees)": lambda: random.standard_t(2.5, LENGTH),
        "skewed (exponential)": lambda: random.exponential(size=LENGTH),
        "two modes": lambda: random.normal(0, 0.3, LENGTH) + 5 * (random.random(LENGTH) < 0.3),
        "correlated (0.5)": lambda: correlated(0.5, random),
        "correlated (0.8)": lambda: correlated(0.8, random),
    }
    for name, draw in noises.items():
        report(name, [plant(np.exp(0.02 * draw()), random) for _ in range(80)])


if __name__ == "__main__":
    main()
