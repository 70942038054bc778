"""What the hosts did to a few series, inferred from a sample of their suite.

The cost depends on the number of runs asked for, and hardly on the size of the suite.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from django.core.cache import cache

from perfdb.results.bulk import among, fetch_rows
from perfdb.results.models import Result, Run, RunValues
from perfdb.results.packing import Floats, hash_key, unpack_ids
from perfdb.results.series_traits import describe_series, traits_of
from perfdb.stats.host_factors import MAX_CASES
from perfdb.stats.model import Runs, Traits, adjust

# The sample is drawn from what about this many of a window's runs measured.
PROBED_RUNS = 4
CACHE_SECONDS = 3600

Effects = dict[int, dict[int, float]]
"""By series and run id, the measured value over the adjusted one. Other series are left out."""


class RunWindow(NamedTuple):
    runs: list[int]
    """Of one track, oldest first."""
    series: list[int]
    version: int
    """Part of the cache key. It must change when a merge gives the series more values."""


class _Sample(NamedTuple):
    ids: list[int]
    traits: Traits


def read_effects(windows: Sequence[RunWindow]) -> list[Effects]:
    """In the same few queries for any number of windows."""
    stored = Run.objects.filter(among("id", {run for each in windows for run in each.runs}))
    rows = fetch_rows(stored.values_list("id", "hardware", "host_factor", "received_at"))
    hardware = {run: name for run, name, *_ in rows}
    # Ids alone make no key, as an imported project can reuse those of a deleted one.
    received = {run: at.timestamp() for run, _, factor, at in rows if factor is not None}
    keys = []
    for window in windows:
        at = next((received[run] for run in window.runs if run in received), None)
        # A window without host factors gets no key, and no effects.
        keys.append(f"host-effects:{hash_key(at, *window)}" if at else "")
    found: dict[str, Effects] = cache.get_many(filter(None, keys))
    missing = {k: each for k, each in zip(keys, windows, strict=True) if k and k not in found}
    if missing:
        fitted = dict(zip(missing, _fit(list(missing.values()), hardware), strict=True))
        cache.set_many(fitted, CACHE_SECONDS)
        found |= fitted
    return [found.get(key, {}) for key in keys]


def _fit(windows: list[RunWindow], hardware: dict[int, str]) -> list[Effects]:
    samples = _choose_samples(windows)
    first, *others = (
        Result.objects.filter(among("series", sample.ids), among("run", window.runs)).values_list(
            "series", "run", "value"
        )
        for window, sample in zip(windows, samples, strict=True)
    )
    values: dict[int, dict[int, float]] = defaultdict(dict)
    for series, run, value in fetch_rows(first.union(*others, all=True) if others else first):
        values[series][run] = value
    found = []
    for window, sample in zip(windows, samples, strict=True):
        matrix = np.array([[values[pk].get(r, np.nan) for r in window.runs] for pk in sample.ids])
        runs = Runs(matrix, [hardware.get(run, "") for run in window.runs])
        found.append(_effects(window, sample, runs) if sample.ids else {})
    return found


def _effects(window: RunWindow, sample: _Sample, runs: Runs) -> Effects:
    with np.errstate(all="ignore"):
        ratios: Floats = runs.values / adjust(runs, sample.traits).values
    ratios[~(np.isfinite(ratios) & (ratios > 0))] = 1
    return {
        pk: dict(zip(window.runs, row.tolist(), strict=True))
        for pk, row in zip(sample.ids, ratios, strict=True)
        if pk in window.series and (row != 1).any()
    }


def _choose_samples(windows: list[RunWindow]) -> list[_Sample]:
    probes = [each.runs[:: -max(len(each.runs) // PROBED_RUNS, 1)] for each in windows]
    packed = RunValues.objects.filter(among("run", {run for runs in probes for run in runs}))
    measured = {pk: unpack_ids(ids).tolist() for pk, ids in packed.values_list("run", "series_ids")}
    suites = [
        set(window.series).union(*(measured.get(run, ()) for run in runs))
        for window, runs in zip(windows, probes, strict=True)
    ]
    described = describe_series(set().union(*suites))
    samples = []
    for window, suite in zip(windows, suites, strict=True):
        ids = np.array(sorted(suite & described.keys()), np.intp)
        traits = traits_of([described[pk] for pk in ids.tolist()])
        rows = _sample_rows(traits, np.flatnonzero(np.isin(ids, window.series)).tolist())
        samples.append(_Sample(ids[rows].tolist(), Traits(traits.signs[rows], traits.cases[rows])))
    return samples


def _sample_rows(traits: Traits, wanted: list[int]) -> list[int]:
    """The wanted timings, and one timing of as many cases as the model uses."""
    if not (wanted := [row for row in wanted if traits.signs[row]]):
        return []
    timed = np.flatnonzero(traits.signs)
    cases = np.sort(timed[np.unique(traits.cases[timed], return_index=True)[1]])
    return sorted({*wanted, *cases[np.arange(MAX_CASES) * len(cases) // MAX_CASES].tolist()})
