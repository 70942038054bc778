"""A suite nearly always measures what it measured last time, so each track remembers the series
of its last upload. That spares hashing and looking up every result.

Whatever merges, deletes or redirects a series must `clear` its track's entry, which also voids the
series that an upload under way has looked up. Hold the project's lock to `store` or `clear`.
"""

from collections.abc import Iterable, Sequence

from django.db.models import F

from perfdb.results.bulk import among, save_all
from perfdb.results.models import SeriesIdCache, Track
from perfdb.results.packing import pack_ids, unpack_ids
from perfdb.results.parsed_run import ParsedRun


def get(tracks: Sequence[Track], parsed_runs: Sequence[ParsedRun]) -> list[list[int] | None]:
    """For each run, its series ids, if it measured the same as its track's last upload."""
    stored = SeriesIdCache.objects.filter(among("track", {track.pk for track in tracks}))
    ids = {(each.track_id, each.digest): each.series_ids for each in stored}
    keys = [(track.pk, run.series_digest) for track, run in zip(tracks, parsed_runs, strict=True)]
    return [unpack_ids(ids[key]).tolist() if ids.get(key) else None for key in keys]


def store(parsed_runs: dict[int, ParsedRun]) -> None:
    """By track id. Each measurement must have a series to itself, of its unit and direction."""
    save_all(
        [
            SeriesIdCache(pk=pk, digest=run.series_digest, series_ids=pack_ids(list(run.values)))
            for pk, run in parsed_runs.items()
        ]
    )


def clear(track_ids: Iterable[int]) -> None:
    ids = set(track_ids)
    SeriesIdCache.objects.filter(among("track", ids)).delete()
    Track.objects.filter(among("id", ids)).update(series_version=F("series_version") + 1)
