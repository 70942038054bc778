"""Analyses many blocks of history at once, and puts the findings into values and words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from perfdb.stats import drift, modes, noise, rows, segments, steps
from perfdb.stats.findings import Analysis, Change
from perfdb.stats.noise import Scale
from perfdb.stats.rows import Floats, Ints
from perfdb.stats.steps import Fit

# A block answers for the changes in SIZE points, and reads a margin on each side of them.
SIZE = 128
BEHIND = 64
AHEAD = 32

# The present level is the median of this many points at most.
PRESENT = 30
# The half-width of a 95% interval in standard errors, and how much less sure a median is.
CONFIDENCE = 1.96
MEDIAN_ERROR = 1.25


@dataclass(frozen=True, slots=True)
class Block:
    """`values` begin at index `start` of a history, and the block's own points at `own`."""

    values: Floats
    start: int
    own: int


@dataclass(slots=True)
class _Present:
    """The state of each row at its end, which the search for changes revises."""

    # Where the last level began.
    since: Ints
    widths: Floats
    correlations: Floats
    changes: list[list[Change]]
    # By row: the level at the end of a ramp, and the levels that steps went to and fro between.
    drifted: dict[int, float]
    flipping: dict[int, tuple[float, ...]]


def analyse(blocks: Sequence[Block]) -> list[Analysis]:
    """Each block's own changes, and the series' state at the block's end."""
    values = rows.pad([block.values for block in blocks])
    scale = Scale.of(values)
    scaled = scale.apply(values)
    centres = rows.median(scaled)
    scaled -= centres[:, None]
    widths = noise.width(scaled)
    correlations = noise.correlation(scaled, widths, 1)
    since = np.zeros(len(blocks), dtype=int)
    present = _Present(since, widths, correlations, [[] for _ in blocks], {}, {})

    if len(busy := np.flatnonzero(segments.restless(scaled))):
        proposed, density = segments.propose(scaled[busy])
        fit = Fit.of(scaled[busy], steps.prune(scaled[busy], proposed, density))
        widths[busy], correlations[busy] = fit.widths, fit.correlations
        np.maximum.at(since, busy[fit.segments.row], fit.segments.start)
        found = _steps(blocks, busy, values, scaled, scale, fit, density)
        _drop_flips(found, busy, fit, present)
        for ramp in drift.ramps(scaled[busy], fit):
            row = int(busy[ramp.row])
            old, new = (
                scale.undo(row, centres[row] + level) for level in (ramp.before, ramp.after)
            )
            _add_ramp(found, ramp, row, blocks[row], old, new, present)
        for after, change in found.items():
            present.changes[busy[fit.segments.row[after]]].append(change)
    return _summaries(blocks, values, scaled, scale, present)


def _steps(
    blocks: Sequence[Block],
    busy: Ints,
    values: Floats,
    scaled: Floats,
    scale: Scale,
    fit: Fit,
    density: noise.Density,
) -> dict[int, Change]:
    """Every step, by the segment that it begins."""
    parts = fit.segments
    if not len(after := np.flatnonzero(parts.start)):
        return {}
    row = busy[parts.row]
    levels = rows.median(rows.cut(values, row, parts.start, parts.end))
    errors = CONFIDENCE * MEDIAN_ERROR * fit.errors * scale.unit(row, levels)
    earliest, latest = steps.locate(scaled[busy], parts, after, density)
    starts = np.array([block.start for block in blocks])[row[after]]
    places = (starts + [parts.start[after], earliest, latest]).T.tolist()  # noqa: RUF005
    margins = np.hypot(errors[after - 1], errors[after])
    sizes = np.column_stack([levels[after - 1], levels[after], margins]).tolist()
    widths = fit.local_widths[after - 1].tolist()
    shifts = np.abs(parts.level[after] - parts.level[after - 1]).tolist()
    found = {}
    for segment, place, (old, new, margin), shift, width in zip(
        after.tolist(), places, sizes, shifts, widths, strict=True
    ):
        way = "up" if new > old else "down"
        if width < noise.LEAST_WIDTH:
            reason = f"stepped {way} from a level that was all but constant"
        else:
            reason = f"stepped {way} by {shift / width:,.1f} times the noise between runs"
        index, first, last = place
        low, high = new - old - margin, new - old + margin
        found[segment] = Change(index, first, last, old, new, low, high, "step", reason)
    return found


def _drop_flips(found: dict[int, Change], busy: Ints, fit: Fit, present: _Present) -> None:
    parts = fit.segments
    bounds = np.searchsorted(parts.row, np.arange(len(busy) + 1)).tolist()
    for row, (first, end) in zip(busy.tolist(), pairwise(bounds), strict=True):
        if end - first > modes.LEAST_FLIPS:
            for run in modes.flips(
                parts.start[first:end].tolist(), parts.level[first:end].tolist()
            ):
                last = [found.pop(first + segment) for segment in run[1:]][-1]
                if first + run.stop == end:
                    present.flipping[row] = tuple(sorted((last.before, last.after)))


def _add_ramp(
    found: dict[int, Change],
    ramp: drift.Ramp,
    row: int,
    block: Block,
    old: float,
    new: float,
    present: _Present,
) -> None:
    for segment in ramp.covers[1:]:
        found.pop(segment, None)
    # The steps next to a ramp leave from its ends, not from the middle of a stair.
    if step := found.get(ramp.covers.start):
        found[ramp.covers.start] = _between(step, step.before, old)
    if step := found.get(ramp.covers.stop):
        found[ramp.covers.stop] = _between(step, new, step.after)
    if ramp.end > present.since[row]:
        present.since[row], present.widths[row], present.drifted[row] = ramp.end, ramp.width, new

    start, end = block.start + ramp.start, block.start + ramp.end
    # Where a neighbouring block cannot see all of the ramp, each answers for its own part.
    first, last = start, end
    for seam, later in ((block.own, True), (block.own + SIZE, False)):
        if start < seam <= end and (start < seam - BEHIND + 8 or end >= seam + AHEAD - 1):
            first, last = (seam - 1, last) if later else (first, seam - 1)
    share = (last - first) / (end - start)
    shift = abs(ramp.after - ramp.before)
    if share < 1 and share * shift < noise.least_size(np.array(ramp.width)):
        return
    before, after = (old + (new - old) * ((at - start) / (end - start)) for at in (first, last))
    size = after - before
    margin = abs(size) * min(CONFIDENCE * ramp.error / shift, 1)
    reason = f"drifted {'up' if size > 0 else 'down'} over {last - first} runs, with no one step"
    middle, low, high = (first + last + 1) // 2, size - margin, size + margin
    present.changes[row].append(
        Change(middle, first + 1, last, before, after, low, high, "drift", reason)
    )


def _between(step: Change, before: float, after: float) -> Change:
    if (after > before) != (step.after > step.before):
        return step
    moved = after - before - (step.after - step.before)
    return replace(step, before=before, after=after, low=step.low + moved, high=step.high + moved)


def _summaries(
    blocks: Sequence[Block], values: Floats, scaled: Floats, scale: Scale, present: _Present
) -> list[Analysis]:
    row, ends = np.arange(len(blocks)), rows.count(values)
    levels = rows.median(rows.cut(values, row, np.maximum(present.since, ends - PRESENT), ends))
    levels[list(present.drifted)] = list(present.drifted.values())
    units = scale.unit(row, levels)
    certain = present.widths * np.maximum(2, 1.5 * np.sqrt(noise.inflation(present.correlations)))
    detectable = np.maximum(certain, noise.least_size(present.widths)) * units
    since = np.maximum(present.since, ends - BEHIND - AHEAD)
    clusters = modes.modes(rows.cut(values, row, since, ends), rows.cut(scaled, row, since, ends))
    states = np.column_stack([levels, present.widths * units, detectable]).tolist()
    analyses = []
    for at, (block, (level, width, least)) in enumerate(zip(blocks, states, strict=True)):
        if changes := present.changes[at]:
            own = range(block.own, block.own + SIZE)
            changes = [c for c in changes if c.index in own and c.before != c.after]
            changes.sort(key=lambda change: change.index)
        flipping = present.flipping.get(at, clusters[at])
        note = f"flips between {len(flipping)} levels" if flipping else ""
        analyses.append(Analysis(changes, level, width, least, flipping, note))
    return analyses
