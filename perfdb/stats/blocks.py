"""Analyses many blocks of history at once, and puts the findings into values and words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from perfdb.stats import drift, modes, noise, rows, segments, steps
from perfdb.stats.detection_results import LevelChange
from perfdb.stats.rows import Floats, Ints
from perfdb.stats.scale import Scale

# A block answers for the changes in SIZE points, and reads a margin on each side of them.
# These are long enough to learn the noise from, and short enough that a new point costs little.
SIZE = 128
BEHIND = 64
AHEAD = 32


# The fields of an `Analysis` that follow its changes.
State = tuple[float, float, float, tuple[float, ...], str]


@dataclass(frozen=True, slots=True)
class Block:
    """`values` begin at index `start` of a history, and the block's own points at `own`."""

    values: Floats
    start: int
    own: int


class Batch:
    """The search for changes in some blocks, each of which is one row of its matrices."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self.values = rows.pad([block.values for block in blocks])
        self.scale = Scale.of(self.values)
        self.scaled = self.scale.apply(self.values)
        self.centres = rows.median(self.scaled)
        self.scaled -= self.centres[:, None]

        # What holds if a row has no change. The search revises it for those that have.
        self.sigmas = noise.sigma(self.scaled)
        self.correlations = np.full(len(blocks), np.nan)
        self.level_since = np.zeros(len(blocks), dtype=np.intp)
        self.changes: dict[int, list[LevelChange]] = {}
        self.drifted_to = np.full(len(blocks), np.nan)
        self.flipping: dict[int, tuple[float, ...]] = {}
        if len(busy := np.flatnonzero(segments.may_have_changed(self.scaled, self.sigmas))):
            self._search(busy)

    def own_changes(self, row: int) -> list[LevelChange]:
        own = range(self.blocks[row].own, self.blocks[row].own + SIZE)
        return [c for c in self.changes[row] if c.index in own and c.before != c.after]

    def states(self, wanted: list[int]) -> list[State]:
        """The state of the series at the end of some blocks."""
        if not wanted:
            return []
        row = np.array(wanted)
        ends, since, sigmas = rows.count(self.values)[row], self.level_since[row], self.sigmas[row]
        levels = rows.median(rows.cut(self.values, row, np.maximum(since, ends - AHEAD), ends))
        levels = np.where(np.isnan(self.drifted_to[row]), levels, self.drifted_to[row])
        units = self.scale.unit(row, levels)

        if len(quiet := row[np.isnan(self.correlations[row])]):
            self.correlations[quiet] = noise.correlation(self.scaled[quiet], self.sigmas[quiet], 1)
        # As measured on planted steps: two sigmas are found nearly always, unless runs correlate.
        certain = sigmas * np.maximum(2, 1.5 * np.sqrt(noise.inflation(self.correlations[row])))
        detectable = np.maximum(certain, noise.min_size(sigmas))
        figures = np.column_stack([levels, sigmas * units, detectable * units]).tolist()

        since = np.maximum(since, ends - BEHIND)
        clusters = modes.modes(*(rows.cut(m, row, since, ends) for m in (self.values, self.scaled)))
        states = []
        for at, (level, sigma, floor), clustered in zip(wanted, figures, clusters, strict=True):
            flipping = self.flipping.get(at, clustered)
            note = f"flips between {len(flipping)} levels" if flipping else ""
            states.append((level, sigma, floor, flipping, note))
        return states

    def _search(self, busy: Ints) -> None:
        scaled = self.scaled[busy]
        cuts, usual = steps.search(scaled)
        fit = steps.Fit.of(scaled, cuts)
        row = busy[fit.segments.row]
        self.sigmas[busy], self.correlations[busy] = fit.sigmas, fit.correlations
        np.maximum.at(self.level_since, row, fit.segments.start)

        found = self._describe_steps(busy, fit, usual)
        self._drop_flips(found, busy, fit.segments)
        for ramp in drift.ramps(scaled, fit):
            self._add_ramp(found, int(busy[ramp.row]), ramp)
        for segment, change in found.items():
            self.changes.setdefault(int(row[segment]), []).append(change)

    def _describe_steps(
        self, busy: Ints, fit: steps.Fit, usual: noise.Noise
    ) -> dict[int, LevelChange]:
        """Every step, by the segment that it begins."""
        parts = fit.segments
        if not len(after := np.flatnonzero(parts.start)):
            return {}
        row, before = busy[parts.row], after - 1
        levels = rows.median(rows.cut(self.values, row, parts.start, parts.end))
        # A median is less sure than a mean by the root of half of pi.
        errors = noise.CONFIDENCE * np.sqrt(np.pi / 2) * fit.errors * self.scale.unit(row, levels)
        ranges = steps.locate(self.scaled[busy], parts, after, usual)
        starts = np.array([block.start for block in self.blocks])[row[after]]
        places = np.column_stack([parts.start[after], *ranges]) + starts[:, None]
        margins = np.hypot(errors[before], errors[after])
        sigmas = fit.local_sigmas[before] * self.scale.unit(row[before], levels[before])
        constant = fit.local_sigmas[before] < noise.MIN_SIGMA
        sizes = np.column_stack([levels[before], levels[after], margins, sigmas * ~constant])
        found = {}
        for segment, (index, first, last), (old, new, margin, sigma) in zip(
            after.tolist(), places.tolist(), sizes.tolist(), strict=True
        ):
            reason = "stepped up" if new > old else "stepped down"
            if abs(new - old) < 1000 * sigma:
                reason += f" by {abs(new - old) / sigma:.1f} times the noise between runs"
            else:
                reason += " from a level that was all but constant"
            low, high = new - old - margin, new - old + margin
            found[segment] = LevelChange(index, first, last, old, new, low, high, "step", reason)
        return found

    def _drop_flips(
        self, found: dict[int, LevelChange], busy: Ints, parts: segments.Segments
    ) -> None:
        bounds = np.searchsorted(parts.row, np.arange(len(busy) + 1)).tolist()
        for row, (first, end) in zip(busy.tolist(), pairwise(bounds), strict=True):
            if end - first <= modes.MIN_FLIPS:
                continue
            starts, levels = parts.start[first:end].tolist(), parts.level[first:end].tolist()
            for run in modes.flips(starts, levels):
                last = [found.pop(first + segment) for segment in run[1:]][-1]
                if first + run.stop == end:
                    self.flipping[row] = tuple(sorted((last.before, last.after)))

    def _add_ramp(self, found: dict[int, LevelChange], row: int, ramp: drift.Ramp) -> None:
        old, new = (
            float(self.scale.undo(row, self.centres[row] + x)) for x in (ramp.before, ramp.after)
        )
        for segment in ramp.covers[1:]:
            found.pop(segment, None)
        # The steps next to a ramp leave from its ends, not from the middle of a stair.
        if step := found.get(ramp.covers.start):
            found[ramp.covers.start] = _between(step, step.before, old)
        if step := found.get(ramp.covers.stop):
            found[ramp.covers.stop] = _between(step, new, step.after)
        if ramp.last:
            self.level_since[row], self.drifted_to[row] = ramp.end, new
            self.sigmas[row], self.correlations[row] = ramp.sigma, ramp.correlation
        if change := _own_part(self.blocks[row], ramp, old, new):
            self.changes.setdefault(row, []).append(change)


def _own_part(block: Block, ramp: drift.Ramp, old: float, new: float) -> LevelChange | None:
    """The ramp as a change. Where a neighbouring block cannot see all of it, each takes a part."""
    first, last = start, end = block.start + ramp.start, block.start + ramp.end
    for seam in (block.own, block.own + SIZE):
        shared = start >= seam - BEHIND + steps.MIN_POINTS and end < seam + AHEAD - 1
        if start < seam <= end and not shared:
            first, last = (seam - 1, last) if seam == block.own else (first, seam - 1)
    share, shift = (last - first) / (end - start), abs(ramp.after - ramp.before)
    if share < 1 and share * shift < noise.min_size(np.array(ramp.sigma)):
        return None
    before, after = (old + (new - old) * ((at - start) / (end - start)) for at in (first, last))
    size = after - before
    margin = abs(size) * min(noise.CONFIDENCE * ramp.error / shift, 1)
    reason = f"drifted {'up' if size > 0 else 'down'} over {last - first} runs, with no one step"
    middle, low, high = (first + last + 1) // 2, size - margin, size + margin
    return LevelChange(middle, first + 1, last, before, after, low, high, "drift", reason)


def _between(step: LevelChange, before: float, after: float) -> LevelChange:
    if (after > before) != (step.after > step.before):
        return step
    moved = after - before - (step.after - step.before)
    return replace(step, before=before, after=after, low=step.low + moved, high=step.high + moved)
