"""Matches what is found now with the changes on record, so that none is announced twice."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import numpy as np

from perfdb.alerts.findings import Detection, Finding
from perfdb.alerts.models import Change
from perfdb.alerts.tails import SeriesTail, Stop, Tails
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.models import HISTORY_ORDER, Run
from perfdb.stats.matching import Span, match

# A change in imported runs is news only while it is this close to the end of the history.
RECENT_POINTS = 20

Order = tuple[int, datetime, int]


class Known(NamedTuple):
    id: int
    withdrawn: bool
    detection: Detection


class Edit(NamedTuple):
    """A new change has no id, and one that is withdrawn has no detection."""

    series_id: int
    change_id: int | None
    detection: Detection | None
    newsworthy: bool = False


class Record:
    """The changes on record in the stretch of history that a group of tails covers."""

    def __init__(self, tails: Tails, *, whole: bool) -> None:
        self.stops: list[Stop] = tails.stops
        changes = Change.objects.filter(among("series", [s.series_id for s in tails.series]))
        if self.stops and not whole:
            changes = changes.filter(first_bad__position__gte=self.stops[0].position)
        self.known: dict[int, list[Known]] = defaultdict(list)
        runs = set()
        fields = ("series", "id", "withdrawn", *Detection._fields)
        for series_id, pk, withdrawn, *rest in fetch_rows(
            changes.order_by("id").values_list(*fields)
        ):
            detection = Detection._make(rest)
            self.known[series_id].append(Known(pk, withdrawn, detection))
            runs |= {detection.run_id, detection.first_bad_id, detection.own_last_good_id or 0}
        self.orders: dict[int, Order] = {stop.id: stop[:3] for stop in self.stops}
        others = Run.objects.filter(among("id", runs - self.orders.keys() - {0}))
        self.orders |= {order[2]: order for order in others.values_list(*HISTORY_ORDER)}

    def edits(self, series: SeriesTail, found: list[Finding]) -> Iterator[Edit]:
        known = self.known.get(series.series_id, [])
        for family in (Change.SHIFTS, (Change.Kind.LIMIT,), (Change.Kind.FAILURE,)):
            old = [each for each in known if each.detection.kind in family]
            new = [each for each in found if each.detection.kind in family]
            if old or new:
                yield from self._reconcile(series, old, new)

    def _reconcile(
        self, series: SeriesTail, old: list[Known], new: list[Finding]
    ) -> Iterator[Edit]:
        settled = series.tail.window.settled
        old = [k for k in old if k.withdrawn or self._index(series, k.detection.run_id) >= settled]
        spans = [self._span(series, each.detection) for each in old]
        matches = match(spans, [finding.span for finding in new])
        for position, finding in enumerate(new):
            was = old[matches[position]] if position in matches else None
            if was is None or was.withdrawn or was.detection != finding.detection:
                news = not finding.imported or series.points - finding.span.latest <= RECENT_POINTS
                yield Edit(series.series_id, was.id if was else None, finding.detection, news)
        kept = set(matches.values())
        for position, was in enumerate(old):
            if position not in kept and not was.withdrawn:
                yield Edit(series.series_id, was.id, None)

    def _span(self, series: SeriesTail, detection: Detection) -> Span:
        latest = earliest = self._index(series, detection.first_bad_id)
        if detection.own_last_good_id:
            earliest = self._index(series, detection.own_last_good_id, after=True)
        return Span(detection.rising, min(earliest, latest), max(earliest, latest))

    def _index(self, series: SeriesTail, run_id: int, *, after: bool = False) -> int:
        """The series' first point at this run or later. The run may since have been excluded."""
        position, started_at, pk = self.orders[run_id]
        place = bisect_left(self.stops, (position, started_at, pk + after))
        return series.tail.window.start + int(np.searchsorted(series.stops, place))
