"""Reads the runs and changes that fall in a report's period."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Count, F, Q, QuerySet

from perfdb.alerts.classify_changes import ARCHIVED
from perfdb.alerts.models import Change
from perfdb.alerts.report_periods import Period
from perfdb.projects.models import Project
from perfdb.results.branch_lineage import Lineages
from perfdb.results.bulk import among
from perfdb.results.commit_order import microseconds
from perfdb.results.gate.side_runs import newest_runs
from perfdb.results.matrix import measured_ids
from perfdb.results.models import Run, Series, Track

IN_ORDER = ("run__position", "run__started_at", "id")


class Measured(NamedTuple):
    runs: int
    series_ids: list[int]


def runs_of_branch(project: Project, tracks: QuerySet[Track]) -> QuerySet[Run]:
    """Of these tracks, and of those that they grew out of, up to where they left them."""
    latest = newest_runs(tracks)
    lineages = Lineages(project, {run.track.suite for run in latest}).of_runs(latest)
    ends: dict[int | None, set[int]] = defaultdict(set)
    for segment in (segment for lineage in lineages for segment in lineage):
        ends[segment.last.position if segment.last else None].add(segment.track)
    wanted = Q(pk__in=[])
    for end, ids in ends.items():
        wanted |= Q(track__in=ids) if end is None else Q(track__in=ids, position__lte=end)
    return Run.objects.filter(wanted, exclusion=None)


def measured_in(period: Period, runs: QuerySet[Run]) -> Measured:
    since, until = period.since, period.until
    within = Q(position__gt=since.position, position__lte=until.position)
    if since.is_date:
        # Nightly runs of a commit from before the period. Imports and backfills are not news.
        repeats = Q(started_at__gt=since.time, started_at__lte=until.time)
        older = runs.filter(position__lte=since.position).order_by("-position")
        within |= repeats & Q(position=older.values("position")[:1], imported=False)
    lists = list(runs.filter(within).values_list("packed__series_ids").annotate(Count("id")))
    ids = measured_ids([(stored, b"") for stored, _ in lists])
    return Measured(sum(count for _, count in lists), ids.tolist())


def series_with_direction(ids: Collection[int]) -> dict[int, Series]:
    # An import archives the series that have ended, but they are part of the past all the same.
    series = Series.objects.filter(among("id", ids), Q(archived=False) | Q(ended=True))
    series = series.filter(merged_into=None).exclude(better=None).prefetch_related("track")
    return {each.pk: each for each in series.defer("label")}


def changes_in(period: Period, runs: QuerySet[Run]) -> list[Change]:
    """Oldest first. Those that a mute or a floor sets aside are left out, for better or worse."""
    since, until = period.since, period.until
    changes = Change.objects.filter(
        Q(withdrawn=False) | Q(transient=True, is_regression=True),
        Q(ignored="") | Q(ignored=ARCHIVED, series__ended=True),
        run__in=runs,
        kind__in=Change.SHIFTS,
        worse__isnull=False,
    ).annotate(
        own_position=F("run__position"),
        alert_position=F("alert__first_bad__position"),
        measured_at=F("run__started_at"),
        own_revision=F("run__revision"),
        last_revision=F("last_good__revision"),
    )
    near = Q(own_position__gt=since.position) | Q(alert_position__gt=since.position)
    changes = changes.filter(near | Q(own_revision=F("last_revision"))).defer("reason")
    return [
        change
        for change in changes.order_by(*IN_ORDER)
        if since.position < _position(change, since.is_date)
        if _position(change, until.is_date) <= until.position
    ]


def alerts_fixed_by(improvements: Collection[Change]) -> dict[int, int]:
    """By an improvement's id, the alert of the regression just before it, if it undid that."""
    series = {change.series_id for change in improvements}
    shifts = Change.objects.filter(among("series", series), kind__in=Change.SHIFTS, withdrawn=False)
    fields = ("id", "series", "worse", "is_regression", "recovered", "alert")
    rows = shifts.order_by("series", *IN_ORDER).values_list(*fields, named=True)
    return {
        new.id: old.alert
        for old, new in pairwise(rows)
        if old.series == new.series and old.is_regression and old.recovered and not new.worse
        if old.alert
    }


def _position(change: Change, by_date: bool) -> int:
    own = vars(change)
    measured_at: datetime = own["measured_at"]
    # A step between two runs of one commit happened when it was measured.
    if by_date and own["own_revision"] and own["own_revision"] == own["last_revision"]:
        return microseconds(measured_at)
    # An alert knows its commit better than each of its series does.
    return int(
        own["alert_position" if change.is_regression and change.alert_id else "own_position"]
    )
