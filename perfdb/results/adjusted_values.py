"""Values as they would have been on the usual host, and how to say that a run's differed."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from perfdb.measure.display import size_ratio
from perfdb.results.bulk import among
from perfdb.results.history import Point
from perfdb.results.host_effects import RunWindow, read_effects
from perfdb.results.models import NEWEST_FIRST, Result, Run, Series
from perfdb.results.run_windows import TrackWindow, read_track_windows
from perfdb.results.series_traits import SIGNS, traits_of

CAPTION = "Adjusted for the host: each value as it would have been on the suite's usual host."
# The model learns from this many runs on either side of a change.
CONTEXT_RUNS = 64
# Pages adjust this many of a track's last runs. The model's time grows with their number.
MAX_ADJUSTED_RUNS = 2_000
# A host that is nearer to the usual one than this is not worth a sentence.
MIN_HOST_DIFFERENCE = 0.05


class NearbyValues(NamedTuple):
    values: list[float]
    place: int
    """Of the first value from the run onwards."""
    adjusted: bool


def history_effects(series: Sequence[Series]) -> list[dict[int, float]]:
    """For each series, by run id, the measured value over the adjusted one."""
    runs = read_track_windows(TrackWindow(each.track_id, MAX_ADJUSTED_RUNS) for each in series)
    versions = {each.track_id: each.track.version for each in series}
    windows = [
        RunWindow(ids, [s.pk for s in series if s.track_id == part.track], versions[part.track])
        for part, ids in runs.items()
    ]
    found = {pk: own for effects in read_effects(windows) for pk, own in effects.items()}
    return [found.get(each.pk, {}) for each in series]


def adjust_points(points: Sequence[Point], effects: dict[int, float]) -> tuple[list[Point], str]:
    """The points and their caption, which is empty if they are as measured."""
    adjusted = [
        point._replace(value=point.value / effect, samples=point.samples / effect)
        if (effect := effects.get(point.run))
        else point
        for point in points
    ]
    if not effects or not points:
        return adjusted, ""
    limit = f" Points before the last {MAX_ADJUSTED_RUNS:,} runs are as measured."
    return adjusted, CAPTION + ("" if points[0].run in effects else limit)


def values_around(wanted: Sequence[tuple[int, int, int]], reach: int) -> list[NearbyValues]:
    """For each series, track and run id, the series' values in `reach` runs on either side."""
    by_run: dict[tuple[int, int], list[int]] = defaultdict(list)
    for series, track, run in wanted:
        by_run[track, run].append(series)
    length = max(reach, CONTEXT_RUNS)
    sides = [
        (TrackWindow(track, length + 1, run), TrackWindow(track, length, run, after=True))
        for track, run in by_run
    ]
    runs = read_track_windows(part for pair in sides for part in pair)
    shown = {
        (track, anchor): (
            [run for run in runs[earlier] if run != anchor][-reach:],
            [anchor, *runs[later][:reach]],
        )
        for (track, anchor), (earlier, later) in zip(by_run, sides, strict=True)
    }
    results = Result.objects.filter(
        among("series", {series for series, _, _ in wanted}),
        among("run", {run for pair in shown.values() for ids in pair for run in ids}),
    )
    values = {(s, run): value for s, run, value in results.values_list("series", "run", "value")}
    # Not the track's version, or each upload would fit the model again for every old alert.
    counts = [
        sum((series, run) in values for series in ids for run in chain(*pair))
        for ids, pair in zip(by_run.values(), shown.values(), strict=True)
    ]
    windows = [
        RunWindow(runs[earlier] + runs[later], ids, count)
        for (earlier, later), ids, count in zip(sides, by_run.values(), counts, strict=True)
    ]
    effects = dict(zip(by_run, read_effects(windows), strict=True))
    found = []
    for series, track, anchor in wanted:
        own = effects[track, anchor].get(series, {})
        before, after = (
            [values[series, run] / own.get(run, 1) for run in ids if (series, run) in values]
            for ids in shown[track, anchor]
        )
        found.append(NearbyValues(before + after, len(before), bool(own)))
    return found


def has_adjustment(series: Series) -> bool:
    """Whether it is a timing, in a track whose runs move as a whole."""
    if series.unit and series.unit not in SIGNS:
        return False
    runs = Run.objects.filter(track=series.track_id, exclusion=None).order_by(*NEWEST_FIRST)
    last = Run.objects.filter(pk__in=runs.values("pk")[:MAX_ADJUSTED_RUNS])
    if not last.filter(host_factor__isnull=False).exists():
        return False
    if series.unit:
        return True
    units = Series.objects.filter(track=series.track_id).values_list("unit", flat=True).distinct()
    traits = traits_of([("", series.better, 0), *((unit, None, 0) for unit in units)])
    return bool(traits.signs[0])


def describe_host(factor: float | None) -> str:
    """`24% slower than usual`, or nothing for a usual or an unknown host."""
    # By ratio, as in a comparison's notes: a host that takes half the time is 100% faster.
    if not factor or (difference := size_ratio(1, factor) - 1) < MIN_HOST_DIFFERENCE:
        return ""
    return f"{difference:,.0%} {'slower' if factor > 1 else 'faster'} than usual"
