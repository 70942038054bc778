"""The scale on which a difference between two values is a relative size."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import rows
from perfdb.stats.rows import Floats, Ints


@dataclass(frozen=True, slots=True)
class Scale:
    """The logarithm, as timing noise grows with the level. A row with zeros or negative values
    gets the inverse hyperbolic sine instead, which is linear below the row's `knee`."""

    knee: Floats

    @classmethod
    def of(cls, values: Floats) -> "Scale":
        knee = np.zeros(len(values))
        if (signed := (values <= 0).any(axis=1)).any():
            sizes = np.abs(values[signed]).clip(max=rows.MAX_VALUE)
            knee[signed] = np.nan_to_num(rows.median(np.where(sizes > 0, sizes, np.nan)), nan=1)
        return cls(knee)

    def apply(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            # Row by row in memory, however the runs were read, as all that follows works on rows.
            scaled = np.log(values, order="C")
            if (signed := self.knee > 0).any():
                ratios = values[signed] / self.knee[signed, None]
                scaled[signed] = np.arcsinh(ratios.clip(-rows.MAX_VALUE, rows.MAX_VALUE))
        return scaled

    def undo(self, row: Ints | int, level: Floats | float) -> Floats:
        knee = self.knee[row]
        with np.errstate(over="ignore", invalid="ignore"):
            value = np.where(knee > 0, knee * np.sinh(level), np.exp(level))
        return np.asarray(value.clip(-rows.MAX_VALUE, rows.MAX_VALUE))

    def unit(self, row: Ints, level: Floats) -> Floats:
        """The absolute size of one unit of the scale, at a level."""
        return np.hypot(level, self.knee[row])
