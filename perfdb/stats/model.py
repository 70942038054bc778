"""The noise model of a suite. docs/detection.md explains it.

On a series' `Scale`, a result is the series' level, plus what the host did to the run, plus the
series' own `Noise`. The host's part is an offset for hardware that the run names, and an effect
that is inferred from the run's other series.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perfdb.stats import host_factors, rows
from perfdb.stats.hardware_offsets import Hardware
from perfdb.stats.host_factors import Hosts
from perfdb.stats.lasting_shifts import lasting_scores
from perfdb.stats.rows import Floats, Ints
from perfdb.stats.scale import Scale
from perfdb.stats.suite_shift import suite_slowdown

# A longer history is fitted in overlapping parts, as a pool of hosts changes over the months.
MAX_RUNS = 256


@dataclass(frozen=True, slots=True)
class Runs:
    """A row for each series and a column for each run, oldest first. Gaps are NaN."""

    values: Floats
    # Each run's CPU and GPU models, or nothing.
    hardware: Sequence[str]

    def scaled(self, scale: Scale) -> "Runs":
        return Runs(scale.apply(self.values), self.hardware)


@dataclass(frozen=True, slots=True)
class Traits:
    """What the model must know of each series."""

    # 1 for a time, -1 for a rate, and 0 for what a slow host leaves alone.
    signs: Ints
    # Equal for the metrics of one benchmark case.
    cases: Ints


@dataclass(frozen=True, slots=True)
class Model:
    hardware: Hardware
    hosts: Hosts | None
    # The series that say how fast a run was as a whole.
    reference: Ints
    # In the shape of the runs: the hardware's offset, the inferred effect of the host, and how
    # the suite has shifted for good. That looks like a host too, and is never taken off.
    offsets: Floats
    effects: Floats
    shifts: Floats
    # The scores behind `effects`, a row for each factor.
    scores: Floats

    @classmethod
    def fit(cls, scaled: Floats, named: Sequence[str], traits: Traits) -> "Model":
        hardware = Hardware.fit(scaled, named, traits.signs)
        offsets = hardware.offsets[:, hardware.columns(named)]
        reference = host_factors.reference_series(scaled, traits.signs, traits.cases)
        if (fitted := host_factors.fit(scaled - offsets, traits.signs, reference)) is None:
            zeros = np.zeros(scaled.shape)
            return cls(hardware, None, reference, offsets, zeros, zeros, zeros[:0])
        found, lasting = fitted.hosts, lasting_scores(fitted)
        shifts = np.einsum("sk,kt->st", found.loadings, rows.zeroed(lasting))
        effects, scores = fitted.effects - shifts, fitted.scores - lasting
        return cls(hardware, found, reference, offsets, effects, shifts, scores)

    def slowdown(self, shifts: Floats, signs: Ints) -> Floats:
        """For each run, how far its median case has moved the slow way. NaN with too few cases."""
        seen = shifts[self.reference]
        enough = (seen == seen).sum(axis=0) >= host_factors.MIN_CASES
        return np.where(enough, suite_slowdown(seen, signs[self.reference]), np.nan)


@dataclass(frozen=True, slots=True)
class Adjusted:
    """A suite's history as it would have been measured on its usual host."""

    values: Floats
    # As factors' logarithms: the inferred effect that was taken off, and what was left in.
    effects: Floats
    shifts: Floats
    # For each run, how much slower than usual its timings were as a whole. NaN if not known.
    host_factors: Floats


def adjust(runs: Runs, traits: Traits) -> Adjusted:
    scale = Scale.of(runs.values)
    scaled, traits = scale.apply(runs.values), on_scale(traits, scale)
    count = scaled.shape[1]
    # Offsets, effects and shifts; and the host's whole part, against the usual host of its time.
    found, local = np.zeros((3, *scaled.shape)), np.full(scaled.shape, np.nan)
    # From the newest part back. Each overlaps the one after it by a quarter.
    later = count
    while later and traits.signs.any():
        end = min(later + MAX_RUNS // 4, count)
        start = max(end - MAX_RUNS, 0)
        model = Model.fit(scaled[:, start:end], runs.hardware[start:end], traits)
        varies = model.hosts or len(model.hardware.names) > 1
        if not varies and end - start == count:
            break
        part = np.stack([model.offsets, model.effects, model.shifts])
        own = (later + end) // 2 - start
        if varies:
            local[:, start : start + own] = (part[0] + part[1])[:, :own]
        if later < end:
            # Each part has a usual host of its own, so it is moved to agree with the later one.
            apart = found[..., later:end] - part[..., later - start :]
            part += np.median(apart, axis=2, keepdims=True)
        found[..., start : start + own] = part[..., :own]
        later = start
    offsets, effects, shifts = found
    if later == count:
        # No host has any effect, as on a machine of the team's own.
        values = runs.values.clip(-rows.MAX_VALUE, rows.MAX_VALUE)
        return Adjusted(values, effects, shifts, np.full(count, np.nan))
    with np.errstate(over="ignore"):
        values = (runs.values * np.exp(-offsets - effects)).clip(-rows.MAX_VALUE, rows.MAX_VALUE)
    slowdowns = suite_slowdown(np.where(scaled == scaled, local, np.nan), traits.signs)
    return Adjusted(values, effects, shifts, np.exp(slowdowns))


def on_scale(traits: Traits, scale: Scale) -> Traits:
    """A host multiplies, which means nothing to a series with zeros or negative values."""
    return Traits(np.where(scale.knee > 0, 0, traits.signs), traits.cases)
