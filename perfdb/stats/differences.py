"""How far each series is from its base, and how far noise could have taken it."""

from dataclasses import dataclass, fields

import numpy as np
from scipy import special

from perfdb.stats import noise, rows
from perfdb.stats.rows import Flags, Floats

# The chance that an unchanged comparison fails, if its noise is as the model has it.
FAIL_RISK = 0.005


@dataclass(frozen=True, slots=True)
class Difference:
    """Per series, on its `Scale`."""

    # What an unchanged series would have measured on the new host, and what it did measure.
    expected: Floats
    measured: Floats
    # The base's own value, as it would have been on that host.
    base: Floats
    # The noise of one run, the standard error of the difference, and its degrees of freedom.
    sigma: Floats
    error: Floats
    dof: Floats
    # How far recurring spikes could take it: a column for downwards, and one for upwards.
    reach: Floats
    # The factor by which spikes elsewhere in the suite raise the bar.
    tails: Floats
    # How much slower than its level the worst timing of a run is, in one run of 20.
    usual_worst: Floats

    @property
    def size(self) -> Floats:
        return np.asarray(self.measured - self.expected)

    def margin(self, risk: float) -> Floats:
        """How far the noise between spikes goes in one direction, with this probability."""
        return np.asarray(quantile(risk, self.dof) * self.error)

    def reach_of(self, rising: Flags) -> Floats:
        return rows.pick(self.reach, rising.astype(np.intp))

    def bar(self, rising: Flags, total_rows: int) -> Floats:
        """What a difference must exceed to be certain. All rows of a comparison share the risk."""
        by_chance = self.tails * self.margin(FAIL_RISK / total_rows)
        return np.asarray(np.maximum(by_chance, spike_margin(total_rows) * self.reach_of(rising)))

    def certain(self, total_rows: int) -> Flags:
        return np.asarray(np.abs(self.size) > self.bar(self.size > 0, total_rows))

    def where(self, chosen: Flags, other: "Difference") -> "Difference":
        """With the chosen rows taken from another."""
        names = [field.name for field in fields(self)]
        return Difference(
            *(np.where(chosen, getattr(other, n).T, getattr(self, n).T).T for n in names)
        )


def spike_margin(total_rows: int) -> float:
    """How many times as far as the spikes so far a change must go: 1.2 alone, and 2 among 120.

    The spikes seen are only a sample, and the worst of many series goes further than one does.
    """
    return 1.2 + float(np.log(total_rows)) / 6


def quantile(risk: float, dof: Floats) -> Floats:
    """Of Student's t, for a sigma that is estimated and for tails that are a little heavy."""
    distinct, which = np.unique(np.maximum(dof, 1), return_inverse=True)
    return np.asarray(-special.stdtrit(np.minimum(distinct, 2 * noise.DOF), risk)[which])
