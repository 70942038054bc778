"""A suite nearly always measures what it measured last time, so each track remembers the series
of its last upload. That spares hashing and looking up every result. Hold the project's lock.

Whatever merges, deletes or redirects a series must `clear` its track's entry.
"""

from collections.abc import Iterable, Sequence

from perfdb.results.bulk import among
from perfdb.results.models import SeriesIdCache, Track
from perfdb.results.packing import pack_ids, unpack_ids
from perfdb.results.parsed_run import ParsedRun


def get(tracks: Sequence[Track], parsed_runs: Sequence[ParsedRun]) -> list[list[int] | None]:
    """For each run, its series ids, if it measured the same as its track's last upload."""
    stored = SeriesIdCache.objects.filter(among("track", {track.pk for track in tracks}))
    ids = {(each.track_id, each.digest): each.series_ids for each in stored}
    found = (
        ids.get((track.pk, parsed.series_digest))
        for track, parsed in zip(tracks, parsed_runs, strict=True)
    )
    return [unpack_ids(packed).tolist() if packed else None for packed in found]


def store(parsed_runs: dict[int, ParsedRun]) -> None:
    """By track id. Each measurement must have a series to itself, of its unit and direction."""
    SeriesIdCache.objects.bulk_create(
        [
            SeriesIdCache(
                track_id=track_id,
                digest=parsed.series_digest,
                series_ids=pack_ids(list(parsed.values)),
            )
            for track_id, parsed in parsed_runs.items()
        ],
        update_conflicts=True,
        unique_fields=["track"],
        update_fields=["digest", "series_ids"],
    )


def clear(track_ids: Iterable[int]) -> None:
    SeriesIdCache.objects.filter(among("track", track_ids)).delete()
