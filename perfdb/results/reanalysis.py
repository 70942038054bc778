"""Asking for whole histories to be analysed again."""

from collections.abc import Iterable

from django.db.models import Q

from perfdb.projects.celery_wakeups import wake
from perfdb.queues.celery_app import ANALYZE
from perfdb.results.bulk import among
from perfdb.results.models import Track
from perfdb.results.stale_verdicts import make_stale, mark_stale


def reanalyze(track_ids: Iterable[int]) -> None:
    """Mark these tracks stale, which also voids any analysis of them that is under way."""
    ids = set(track_ids)
    tracks = Track.objects.filter(among("id", ids)).exclude(branch="")
    make_stale(tracks)
    projects, suites = tracks.values("project"), tracks.values("suite")
    mark_stale(Q(project__in=projects, run__track__suite__in=suites))
    for track_id in ids:
        wake(ANALYZE, track_id)
