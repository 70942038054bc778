"""Tells the noise model which stored series a slow host moves, and which share a case."""

from collections.abc import Iterable, Sequence

import numpy as np

from perfdb.results.bulk import among, fetch_rows
from perfdb.results.models import Series
from perfdb.stats.model import Traits

SIGNS = {"s": 1, "1/s": -1, "B/s": -1}
DIRECTIONS = {"lower": 1, "higher": -1}


def traits_of(series: Sequence[tuple[str, str | None, int]]) -> Traits:
    """From each series' unit, better direction and case key."""
    signs = [SIGNS.get(unit, 0) for unit, _, _ in series]
    if not any(signs):
        # Beside timings, a value with no unit is a count. Alone, it is most often a timing.
        signs = [0 if unit else DIRECTIONS.get(better or "", 0) for unit, better, _ in series]
    return Traits(np.array(signs, np.intp), np.array([case for _, _, case in series], np.intp))


def describe_series(series_ids: Iterable[int]) -> dict[int, tuple[str, str | None, int]]:
    """By id, what `traits_of` takes."""
    series = Series.objects.filter(among("id", series_ids))
    rows = fetch_rows(series.values_list("id", "unit", "better", "case_key"))
    return {row[0]: row[1:] for row in rows}
