"""Reads the samples behind suspect values, to see whether their measurement was disturbed."""

from collections.abc import Sequence
from typing import NamedTuple

from perfdb.results.bulk import among, fetch_rows
from perfdb.results.models import Result
from perfdb.results.packing import unpack_floats
from perfdb.stats.disturbed_samples import Sampled, is_disturbed

# The runs before a change whose samples show the usual spread.
EARLIER_RUNS = 5

ResultKey = tuple[int, int]
"""Series id and run id."""


class Suspect(NamedTuple):
    result: ResultKey
    earlier: list[ResultKey]
    change: float
    """The ratio by which the result is thought to have changed."""


def find_disturbed(suspects: Sequence[Suspect]) -> list[bool]:
    own = _read([each.result for each in suspects])
    earlier = _read([key for each in suspects if each.result in own for key in each.earlier])
    return [
        each.result in own
        and is_disturbed(
            own[each.result], [earlier[key] for key in each.earlier if key in earlier], each.change
        )
        for each in suspects
    ]


def _read(keys: list[ResultKey]) -> dict[ResultKey, Sampled]:
    series, runs = {pk for pk, _ in keys}, {run for _, run in keys}
    results = Result.objects.filter(among("series", series), among("run", runs))
    rows = results.exclude(samples=None).values_list("series", "run", "value", "samples")
    return {
        (pk, run): Sampled(value, unpack_floats(data)) for pk, run, value, data in fetch_rows(rows)
    }
