"""Whether suspect values were disturbed: by their samples, or because their entry says so."""

from collections.abc import Sequence
from typing import NamedTuple

from perfdb.measure.measurements import canonical_params
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.models import Result, RunDetail, Series
from perfdb.results.packing import case_key, unpack_floats, unpack_notes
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
    marked = _marked([each.result for each in suspects])
    marked |= _marked([key for each in suspects if each.result in marked for key in each.earlier])

    def is_newly_marked(each: Suspect) -> bool:
        # A case that always reaches its card's power limit must still be able to regress.
        usually = 2 * len(marked.intersection(each.earlier)) > len(each.earlier)
        return each.result in marked and not usually

    def shows_in_samples(each: Suspect) -> bool:
        usual = [earlier[key] for key in each.earlier if key in earlier]
        return each.result in own and is_disturbed(own[each.result], usual, each.change)

    return [is_newly_marked(each) or shows_in_samples(each) for each in suspects]


def _marked(keys: list[ResultKey]) -> set[ResultKey]:
    details = RunDetail.objects.filter(among("run", {run for _, run in keys}), has_disturbed=True)
    cases = {
        (case_key(entry.name, canonical_params(entry.params)), run)
        for run, notes in details.values_list("run", "notes")
        for entry in unpack_notes(notes)
        if entry.disturbed
    }
    if not cases:
        return set()
    series = Series.objects.filter(among("id", {pk for pk, _ in keys}))
    case_of = dict(series.values_list("id", "case_key"))
    return {(pk, run) for pk, run in keys if (case_of.get(pk), run) in cases}


def _read(keys: list[ResultKey]) -> dict[ResultKey, Sampled]:
    series, runs = {pk for pk, _ in keys}, {run for _, run in keys}
    results = Result.objects.filter(among("series", series), among("run", runs))
    rows = results.exclude(samples=None).values_list("series", "run", "value", "samples")
    return {
        (pk, run): Sampled(value, unpack_floats(data)) for pk, run, value, data in fetch_rows(rows)
    }
