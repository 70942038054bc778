"""Archives what an imported history stopped measuring. A new result restores it.

Time is a run's position, so old commits that were measured lately still count as old.
"""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from perfdb.results import series_cache
from perfdb.results.bulk import among
from perfdb.results.matrix import PACKED, measured_ids
from perfdb.results.models import NEWEST_FIRST, Failure, Run, Series, Track
from perfdb.results.reanalysis import reanalyze

# It has ended if it was not measured for this long, and in this many runs.
MIN_SILENCE = timedelta(days=30) // timedelta(microseconds=1)
MIN_RUNS = 5
# A file of more tracks than this is of no one project's suites and machines.
MAX_TRACKS = 500


def archive_ended(tracks: Sequence[Track]) -> None:
    """`tracks` are those of one import, whose newest run is the measure. Hold the lock."""
    recent = {
        track: list(
            track.runs.order_by(*NEWEST_FIRST).values_list("position", "imported")[:MIN_RUNS]
        )
        for track in tracks[:MAX_TRACKS]
        if track.has_history
    }
    ends: dict[str, int] = {}
    for track, runs in recent.items():
        ends[track.branch] = max(ends.get(track.branch, 0), runs[0][0])
    for track, runs in recent.items():
        positions, is_imported = [position for position, _ in runs], runs[0][1]
        if not is_imported:
            continue
        usual_gap = max((later - earlier for later, earlier in pairwise(positions)), default=0)
        series = track.series.filter(merged_into=None, archived=False, ended=False)
        if ends[track.branch] - positions[0] <= max(MIN_SILENCE, 2 * usual_gap):
            start = min(positions[0] - MIN_SILENCE, positions[-1])
            if not track.runs.filter(position__lt=start).exists():
                continue
            lately = Run.objects.filter(track=track, position__gte=start)
            measured = measured_ids(list(lately.values_list(*PACKED))).tolist()
            failed = Failure.objects.filter(run__in=lately).values("case_key")
            series = series.exclude(case_key__in=failed)
            series = series.exclude(among("id", measured)) if measured else series
        if series.update(archived=True, ended=True):
            # So that the next upload looks its series up, and finds those to restore.
            series_cache.clear([track.pk])
            reanalyze([track.pk])


def restore_ended(series_ids: Sequence[int]) -> None:
    restored = Series.objects.filter(among("id", series_ids))
    if track_ids := set(restored.values_list("track", flat=True)):
        restored.update(archived=False, ended=False)
        reanalyze(track_ids)
