"""Finds a run among a series' points, and a point's run. Indices count from the history's start."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime

from perfdb.alerts.detections import Detection, FoundChange
from perfdb.alerts.history_windows import RunRef, SeriesWindow
from perfdb.results.packing import Floats
from perfdb.stats.repeat_detections import Span

Order = tuple[int, datetime, int]


@dataclass(frozen=True)
class SeriesPoints:
    series: SeriesWindow
    refs: list[RunRef]
    orders: dict[int, Order]
    """By run id, of the runs and of every run that a change on record names."""

    @property
    def start(self) -> int:
        return self.series.tail.window.start

    @property
    def settled(self) -> int:
        return self.series.tail.window.settled

    @property
    def end(self) -> int:
        return self.series.points

    def values(self, start: int, end: int) -> Floats:
        return self.series.tail.values[start - self.start : end - self.start]

    def index(self, run_id: int, *, after: bool = False) -> int:
        """The first point at this run or later. The run may since have been excluded."""
        position, started_at, pk = self.orders[run_id]
        place = bisect_left(self.refs, (position, started_at, pk + after))
        return self.start + int(self.series.columns.searchsorted(place))

    def includes(self, run_id: int) -> bool:
        place = bisect_left(self.refs, self.orders[run_id])
        return place < len(self.refs) and self.refs[place].id == run_id

    def ref(self, index: int) -> RunRef:
        return self.refs[int(self.series.columns[index - self.start])]

    def span(self, detection: Detection) -> Span:
        latest = earliest = self.index(detection.first_bad_id)
        if detection.own_last_good_id:
            earliest = self.index(detection.own_last_good_id, after=True)
        return Span(detection.rising, min(earliest, latest), max(earliest, latest))

    def contains(self, detection: Detection, finding: FoundChange) -> bool:
        """Whether the finding's range lies within the detection's."""
        span = self.span(detection)
        return span.earliest <= finding.span.earliest and finding.span.latest <= span.latest

    def placed_at(self, index: int, detection: Detection) -> FoundChange:
        """The detection, moved to begin at exactly this point."""
        first, previous = self.ref(index), self.ref(index - 1)
        moved = detection._replace(
            run_id=first.id, own_last_good_id=previous.id, first_bad_id=first.id
        )
        return FoundChange(moved, Span(detection.rising, index, index), first.imported)
