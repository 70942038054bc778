"""Finds the changes in a suite's series, once the host's effect has been taken off them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from perfdb.stats import noise
from perfdb.stats.detection import Analysis, LevelChange, Tail, Window, detect, detect_tails
from perfdb.stats.hardware_offsets import SIDE
from perfdb.stats.model import Adjusted
from perfdb.stats.rows import Ints
from perfdb.stats.suite_shift import odds_of_staying, suite_slowdown


def detect_suite(
    adjusted: Adjusted, signs: Ints, tails: Sequence[tuple[Ints, Window]]
) -> list[Analysis]:
    """`tails` has the columns that each series' tail is made of, and its window."""
    analyses = detect_tails(
        [Tail(adjusted.values[row, at], window) for row, (at, window) in enumerate(tails)]
    )
    changed = [row for row, each in enumerate(analyses) if each.changes]
    if changed := [row for row in changed if adjusted.effects[row].any()]:
        suite = _Suite(adjusted, signs, tails, {row: analyses[row].changes for row in changed})
        for row in changed:
            analyses[row] = replace(analyses[row], changes=suite.review(row))
    return analyses


class _Suite:
    """Checks each series' changes against what the rest of its suite did."""

    def __init__(
        self,
        adjusted: Adjusted,
        signs: Ints,
        tails: Sequence[tuple[Ints, Window]],
        changes: dict[int, list[LevelChange]],
    ) -> None:
        self.adjusted, self.signs, self.tails, self.changes = adjusted, signs, tails, changes
        places = [self._place(row, each) for row, found in changes.items() for each in found]
        self.columns, self.slower = np.array(places).T
        self.shared: list[LevelChange] = []
        if np.ptp(adjusted.shifts, axis=1).max() > noise.MIN_SIZE:
            slowdowns = suite_slowdown(adjusted.effects + adjusted.shifts, signs)
            self.shared = detect(np.exp(slowdowns)).changes

    def review(self, row: int) -> list[LevelChange]:
        """Without the changes at which the series stayed where it was, and the rest moved."""
        columns, window = self.tails[row]
        effects, shifts = self.adjusted.effects[row, columns], self.adjusted.shifts[row, columns]
        cuts = [0, *(each.index - window.start for each in self.changes[row]), len(columns)]
        kept = []
        for change, start, at, end in zip(
            self.changes[row], cuts, cuts[1:], cuts[2:], strict=False
        ):
            old, new = effects[max(start, at - SIDE) : at], effects[at : min(end, at + SIDE)]
            if not (len(old) and len(new)):
                kept.append(change)
                continue
            # Hosts are never taken off exactly, so the whole interval must clear the size floor.
            least = max(change.low, -change.high) / min(change.before, change.after)
            if least < min(effects.std(), noise.SIZE_FLOOR):
                continue
            # How far the hosts alone move the mean of so many runs.
            error = max(effects.std(), noise.MIN_SIGMA) * np.sqrt(1 / len(old) + 1 / len(new))
            taken_off = new.mean() - old.mean()
            measured = np.log(change.after / change.before) + taken_off
            if abs(shifts[at] - shifts[at - 1]) > noise.MIN_SIZE:
                # The suite shifted here for good, by an amount that is only as sure as the hosts.
                if abs(measured) > noise.SPIKE_SIGMAS * error:
                    kept.append(self._with_suite(row, change, error))
            elif (
                odds_of_staying(measured / error, taken_off / error, self._share(row, change)) <= 0
            ):
                kept.append(change)
        return kept

    def _with_suite(self, row: int, change: LevelChange, error: float) -> LevelChange:
        """A change that the suite made as a whole is known no better than the suite's is."""
        columns, window = self.tails[row]
        margin = float(noise.CONFIDENCE * error * change.after)
        change = replace(change, low=change.low - margin, high=change.high + margin)
        column = self._place(row, change)[0]
        for shared in self.shared:
            if shared.earliest - 1 <= column <= shared.latest + 1:
                ends = np.searchsorted(columns, [shared.earliest, shared.latest])
                first, last = (window.start + ends.clip(1, len(columns) - 1)).tolist()
                first, last = min(change.earliest, first), max(change.latest, last)
                return replace(change, earliest=first, latest=last)
        return change

    def _share(self, row: int, change: LevelChange) -> float:
        """Of the suite's timings, those that changed in the same way at about the same run."""
        column, slower = self._place(row, change)
        near = np.abs(self.columns - column) <= change.latest - change.earliest + 1
        return min(np.sum(near & (self.slower == slower)) / np.count_nonzero(self.signs), 1.0)

    def _place(self, row: int, change: LevelChange) -> tuple[int, bool]:
        """A change's column, and whether it is a slowdown."""
        columns, window = self.tails[row]
        slower = (change.after > change.before) == (self.signs[row] > 0)
        return int(columns[change.index - window.start]), bool(slower)
