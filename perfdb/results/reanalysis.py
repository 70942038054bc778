"""Asking for whole histories to be analysed again."""

from collections.abc import Iterable

from django.db.models import F

from perfdb.projects.wakeups import wake
from perfdb.queues.apps import ANALYZE
from perfdb.results.bulk import among
from perfdb.results.models import Track


def reanalyze(track_ids: Iterable[int]) -> None:
    """Mark these tracks stale, which also voids any analysis of them that is under way."""
    ids = set(track_ids)
    tracks = Track.objects.filter(among("id", ids)).exclude(branch="")
    tracks.update(stale=True, version=F("version") + 1)
    for track_id in ids:
        wake(ANALYZE, track_id)
