"""A suite nearly always measures what it measured last time, so each track remembers the series
of its last upload. That spares hashing and looking up every result. Hold the project's lock.

Whatever merges, deletes or redirects a series must `forget` its track's layout.
"""

from collections.abc import Iterable, Sequence

from perfdb.results.bulk import among
from perfdb.results.drafts import Draft
from perfdb.results.models import Layout, Track
from perfdb.results.packing import pack_ids, unpack_ids


def recall(tracks: Sequence[Track], drafts: Sequence[Draft]) -> list[list[int] | None]:
    """For each draft, its measurements' series ids, if it is laid out as its track's last was."""
    stored = Layout.objects.filter(among("track", {track.pk for track in tracks}))
    ids = {(each.track_id, each.digest): each.series_ids for each in stored}
    found = (ids.get((track.pk, draft.layout)) for track, draft in zip(tracks, drafts, strict=True))
    return [unpack_ids(packed).tolist() if packed else None for packed in found]


def remember(drafts: dict[int, Draft]) -> None:
    """By track id. Each measurement must have a series to itself, of its unit and direction."""
    Layout.objects.bulk_create(
        [
            Layout(track_id=track_id, digest=draft.layout, series_ids=pack_ids(list(draft.values)))
            for track_id, draft in drafts.items()
        ],
        update_conflicts=True,
        unique_fields=["track"],
        update_fields=["digest", "series_ids"],
    )


def forget(track_ids: Iterable[int]) -> None:
    Layout.objects.filter(among("track", track_ids)).delete()
