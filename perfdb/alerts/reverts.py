"""Tells a regression that was reverted and came back from one that lasted.

To the detector, a few runs at another level are a burst of noise. So it can report one step where
there were three, and blame the first slowdown's commit for the second, or the other way round.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

import numpy as np

from perfdb.alerts.detections import Detection, FoundChange
from perfdb.alerts.history_windows import SeriesWindow
from perfdb.alerts.models import Change
from perfdb.alerts.recovery import is_back
from perfdb.alerts.series_points import SeriesPoints
from perfdb.stats.repeat_detections import Span, match

# A point further than this many steps from the middle of a step is at neither of its levels.
MAX_DISTANCE = 5 / 6
# As for a jump, one run may be the host's doing.
MIN_RUNS = 2
# A revert is believed only if, of this many runs before it, all but a few were at either level.
QUIET_RUNS = 20
MAX_UNCLEAR = 2
# Hosts are steady if measured values move at most this many times as much as adjusted ones.
MAX_HOST_NOISE = 2

OLD, NEW, UNCLEAR = "o", "n", "?"
REVERTED = "it went back to its earlier level"
RETURNED = "the regression came back after it had been reverted"


def least_noisy(measured: SeriesWindow, adjusted: SeriesWindow) -> SeriesWindow:
    """The values in which to look for reverts: as measured, unless the hosts made those noisy.

    A few runs in which most of a suite was reverted look like a fast host, and are adjusted away.
    """
    if len(measured.tail.values) < MIN_RUNS or adjusted is measured:
        return measured
    noise, adjusted_noise = (
        np.median(abs(np.diff(each.tail.values))) for each in (measured, adjusted)
    )
    return measured if noise <= MAX_HOST_NOISE * adjusted_noise else adjusted


def find_revert(
    points: SeriesPoints, step: Detection, min_runs: int = MIN_RUNS, since: int = 0
) -> int | None:
    """The first point, from `since` on, at which the series went back from this step, and stayed
    for `min_runs` or until now."""
    index = points.index(step.run_id)
    levels = _levels(points, step, index, points.end)
    began = len(levels) - len(levels.lstrip(OLD))
    back = (levels + OLD * (min_runs - 1)).find(OLD * min_runs, max(began, since - index))
    return index + back if 0 <= back < len(levels) else None


def is_clear(points: SeriesPoints, step: Detection, revert: int) -> bool:
    """Whether the series was quiet enough for this revert to be believed on its values alone."""
    levels = _levels(points, step, max(revert - QUIET_RUNS, points.start), revert)
    return step.kind == Change.Kind.STEP and _is_quiet(levels)


def begin_after(
    points: SeriesPoints, finding: FoundChange, revert: int, reverted: Detection
) -> FoundChange:
    """Take the runs of a step that was reverted at `revert` out of a later step's range."""
    if finding.span.earliest > revert:
        return finding
    index = points.index(finding.detection.run_id)
    last_good = revert + _levels(points, reverted, revert, index).rfind(OLD)
    return FoundChange(
        finding.detection._replace(own_last_good_id=points.ref(last_good).id),
        Span(finding.span.rising, last_good + 1, finding.span.latest),
        finding.imported,
    )


def split_at_known_revert(
    points: SeriesPoints, shifts: Sequence[FoundChange], known: Detection, revert: int, first: int
) -> list[FoundChange]:
    """The shifts, with a known regression and its revert put back if the detector now reads
    through them, whatever the size of the later slowdown."""
    ordered = sorted(shifts, key=lambda each: points.orders[each.detection.run_id])
    indices = [*(points.index(each.detection.run_id) for each in ordered), points.end]
    position = bisect_right(indices, revert) - 1
    if revert < first or not 0 <= position < len(ordered):
        return ordered
    finding, span, end = ordered[position], points.span(known), indices[position + 1]
    step = finding.detection
    if not match([span], [finding.span]):
        return ordered
    restored = [FoundChange(known, span, finding.imported), *_steps(points, known, [revert], first)]
    if (again := _levels(points, step, revert, end).find(NEW * MIN_RUNS)) > 0:
        returned = step._replace(kind=Change.Kind.STEP, reason=RETURNED)
        ordered[position : position + 1] = [*restored, points.placed_at(revert + again, returned)]
    elif end < points.end and (following := ordered[position + 1]).detection.rising == step.rising:
        returned = _starting_from(following.detection, known.own_before or 0.0)
        ordered[position : position + 2] = [*restored, following._replace(detection=returned)]
    return ordered


def split_partial_recovery(
    points: SeriesPoints, shifts: Sequence[FoundChange], known: Detection, revert: int, first: int
) -> list[FoundChange]:
    """The detector can take a revert and a smaller return for one step part of the way back."""
    levels = _levels(points, known, revert, points.end)
    again = points.end - len(levels.lstrip(OLD))
    before, after = known.own_before or 0.0, known.after or 0.0
    for finding in shifts if revert >= first and again + MIN_RUNS <= points.end else ():
        eased, span = finding.detection, finding.span
        partial = eased.rising != known.rising and not is_back(eased.after or 0.0, before, after)
        if partial and span.earliest <= again and revert <= span.latest:
            returned = _starting_from(eased, before)._replace(rising=known.rising, reason=RETURNED)
            others = [each for each in shifts if each is not finding]
            back = _steps(points, known, [revert], first)
            return [*others, *back, points.placed_at(again, returned)]
    return list(shifts)


def split_at_reverts(
    points: SeriesPoints,
    shifts: Sequence[FoundChange],
    first: int,
    is_worse: Callable[[bool], bool],
) -> list[FoundChange]:
    """The shifts, with a step added for each revert of a regression and for each return.

    Nothing before the point `first` is added or moved.
    """
    ordered = sorted(shifts, key=lambda each: points.orders[each.detection.run_id])
    bounds = [points.start, *(points.index(each.detection.run_id) for each in ordered), points.end]
    added: list[FoundChange] = []
    for position, finding in enumerate(ordered):
        step, (start, index, end) = finding.detection, bounds[position : position + 3]
        edges = _edges(_levels(points, step, start, end), start)
        following = ordered[position + 1].detection if position + 1 < len(ordered) else None
        if edges and len(edges) % 2 == 0 and following and following.rising != step.rising:
            # The detector has found the last revert itself.
            edges.pop()
        if len(edges) < 2 or step.kind != Change.Kind.STEP or not is_worse(step.rising):
            continue
        # The detector's own step is the first slowdown that lasted past its index.
        own = 2 * sum(revert <= index for revert in edges[1::2])
        if own >= len(edges):
            continue
        dips = zip(edges[1::2], [*edges[2::2], end], strict=False)
        in_range = any(a <= finding.span.latest and finding.span.earliest < b for a, b in dips)
        if in_range and index >= first and edges[own] > points.start:
            ordered[position] = points.placed_at(edges[own], step)
        added += _steps(points, step, edges[own + 1 :], first)
        if following and len(edges) % 2 == 0 and end >= first:
            after_revert = _starting_from(following, step.own_before or 0.0)
            ordered[position + 1] = ordered[position + 1]._replace(detection=after_revert)
    return ordered + added


def _levels(points: SeriesPoints, step: Detection, start: int, end: int) -> str:
    """A letter for each point: at the step's old level, at its new one, or at neither."""
    before, after, values = step.own_before or 0.0, step.after or 0.0, points.values(start, end)
    letters = np.full(len(values), ord(UNCLEAR), np.uint8)
    in_reach = abs(values - (before + after) / 2) < MAX_DISTANCE * abs(after - before)
    letters[in_reach & is_back(values, before, after)] = ord(OLD)
    letters[in_reach & is_back(values, after, before)] = ord(NEW)
    return letters.tobytes().decode()


def _edges(levels: str, start: int) -> list[int]:
    """The points at which the series goes to the new level, and back, in turn."""
    edges = []
    at = levels.find(NEW * MIN_RUNS)
    while at >= 0:
        edges.append(start + at)
        while (at := levels.find(OLD * MIN_RUNS, at + 1)) >= 0:
            if _is_quiet(levels[max(at - QUIET_RUNS, 0) : at]):
                edges.append(start + at)
                at = levels.find(NEW * MIN_RUNS, at)
                break
    return edges


def _is_quiet(levels: str) -> bool:
    """Not if the series is noisy, or has dipped to its old level for single runs. Nor inside a dip
    whose start was not believed."""
    flips = NEW + OLD + NEW in levels
    return levels.count(UNCLEAR) <= MAX_UNCLEAR and not flips and not levels.endswith(OLD)


def _steps(
    points: SeriesPoints, step: Detection, edges: list[int], first: int
) -> Iterator[FoundChange]:
    revert = step._replace(
        rising=not step.rising,
        own_before=step.after,
        after=step.own_before,
        own_low=-(step.own_high or 0.0),
        own_high=-(step.own_low or 0.0),
        reason=REVERTED,
    )
    for edge, detection in zip(edges, cycle([revert, step._replace(reason=RETURNED)])):
        if edge >= first:
            yield points.placed_at(edge, detection)


def _starting_from(step: Detection, level: float) -> Detection:
    more = (step.own_before or 0.0) - level
    low, high = (step.own_low or 0.0) + more, (step.own_high or 0.0) + more
    return step._replace(own_before=level, own_low=low, own_high=high)
