"""Puts each series' difference from its base into a verdict, figures and a reason."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np

from perfdb.stats import noise
from perfdb.stats.differences import FAIL_RISK, Difference, quantile, spike_margin
from perfdb.stats.rows import Flags, Floats, Ints
from perfdb.stats.scale import Scale

RowVerdict = Literal["worse", "better", "same", "changed", "inconclusive"]

# A series is `same` only if a change of this size is ruled out. Few teams act on less from one run.
MAX_SAME = float(np.log(1.1))
# A series is `inconclusive` if one unchanged comparison in ten would have any get as far.
DOUBT_RISK = 0.1
# A comparison does not pass if a series is worse than the worst of a usual run, however noisy it
# is. That size is held between these, so that a quiet suite passes and a wild one does not.
LARGE_DOUBT = (float(np.log(1.25)), float(np.log(1.75)))


class Cause(IntEnum):
    """What a large difference would be put down to."""

    CODE = 0
    SUITE = 1
    # Between two levels of a history, with a step between them or none.
    STEP = 2
    LEVELS = 3
    # These leave the code's part open.
    HARDWARE = 4
    HOST = 5
    BASE = 6
    SPLIT = 7


@dataclass(frozen=True, slots=True)
class Criteria:
    # Per series: 1 if a rise is worse, -1 if a fall is, and 0 if that is not known.
    directions: Ints
    # The smallest change that is worth reporting, in the series' unit.
    floors: Floats
    # In the whole comparison, which may span several suites.
    total_rows: int


@dataclass(frozen=True, slots=True)
class Medians:
    """The median of each side's runs, in each series' unit."""

    scale: Scale
    before: Floats
    after: Floats


# Not frozen, as that makes one four times as slow to build.
@dataclass(slots=True)
class Judgement:
    verdict: RowVerdict
    before: float
    after: float
    # A 95% interval of `after - before`. It reaches zero unless the change is certain.
    low: float | None
    high: float | None
    # The smallest worsening that the series could have been failed for, as a fraction.
    detectable: float | None
    # Another run would help to settle it.
    doubtful: bool
    # It is inconclusive, with so much in doubt that the whole comparison is inconclusive too.
    blocks_pass: bool
    reason: str
    # The verdict rests on one run of the `after` side.
    single_run: bool = False

    def in_doubt(self, reason: str) -> "Judgement":
        """The same figures, if the change turns out not to be certain."""
        low, high = min(self.low or 0, 0), max(self.high or 0, 0)
        return Judgement(
            "inconclusive", self.before, self.after, low, high, self.detectable, True, True, reason
        )


CHANGED = {
    Cause.CODE: "beyond the noise between runs",
    Cause.SUITE: "the suite moved as a whole, by more than any of its hosts has moved it",
    Cause.STEP: "the history has a step between the two sides",
    Cause.LEVELS: "the history's level differs between the two sides",
}
UNSURE = {
    Cause.SUITE: "the suite moved as a whole, but this series is too noisy to tell",
    Cause.HARDWARE: "measured on hardware that the base branch has seldom or never run on",
    Cause.HOST: "the suite moved as a whole, which may be the host: another run would settle it",
    Cause.SPLIT: "two parts of the suite moved apart, and either part may have changed: run again",
    Cause.BASE: "worse than the base, whose one run was unusual: run the base again",
}


def decide(
    difference: Difference, causes: Ints, measured: Medians, criteria: Criteria
) -> list[Judgement]:
    size, total, directions = np.abs(difference.size), criteria.total_rows, criteria.directions
    rising, margin = difference.size > 0, difference.margin(noise.TAIL)
    floor = _scaled_floor(difference, measured.scale, criteria)
    smallest = np.maximum(noise.min_size(difference.sigma), floor)
    worth, harmful = size >= smallest, difference.size * directions > 0
    beyond = np.where(causes == Cause.STEP, size > margin, difference.certain(total))
    certain = beyond & (causes < Cause.HARDWARE)

    outside = worth & (size > difference.reach_of(rising))
    suspect = outside & (size > difference.margin(DOUBT_RISK / total))
    suspect |= worth & np.isin(causes, [Cause.HOST, Cause.SUITE]) & (size > margin / 2)
    suspect |= causes == Cause.SPLIT
    changed = certain & worth
    same = ~changed & ~suspect & (size + margin < np.maximum(MAX_SAME, floor))
    large = _large_doubt(difference, total) & worth
    large |= suspect & np.isin(causes, [Cause.HOST, Cause.SUITE, Cause.BASE])
    # A comparison that could not have seen most of its series double says nothing.
    blind = difference.size * directions + margin > np.maximum(np.log(2), floor)
    blocks = (
        (harmful & large)
        | (blind & (blind.mean() > 0.5))
        | np.isin(causes, [Cause.HARDWARE, Cause.SPLIT])
    )

    bar = np.maximum(difference.bar(directions >= 0, total), smallest).clip(max=noise.MAX_LOG)
    detectable = np.where(directions < 0, -np.expm1(-bar), np.expm1(bar))
    figures = np.column_stack([*_figures(difference, measured, margin, certain), detectable])
    missing = np.ceil(np.maximum(noise.MIN_DOF - difference.dof, 0)).astype(int)
    flags = np.column_stack([changed, same, certain, suspect, harmful, blocks, directions != 0])
    return [
        _too_little_history(numbers, more) if more else _judgement(numbers, cause, *outcome)
        for numbers, more, cause, outcome in zip(
            figures.tolist(), missing.tolist(), causes.tolist(), flags.tolist(), strict=True
        )
    ]


def _large_doubt(difference: Difference, total_rows: int) -> Flags:
    """Differences that are large, or that are sizeable and only just short of certain."""
    size, reach = np.abs(difference.size), difference.reach_of(difference.size > 0)
    halfway = reach * (1 + spike_margin(total_rows)) / 2
    # By the series' usual noise too, so that runs which disagree do not cancel into a pass.
    error = np.minimum(difference.error, 2 * difference.sigma)
    nearly = size > np.maximum(quantile(FAIL_RISK / total_rows, difference.dof) * error, halfway)
    return np.asarray(
        (nearly & (size > MAX_SAME)) | (size > difference.usual_worst.clip(*LARGE_DOUBT))
    )


def _judgement(
    figures: list[float],
    cause: Cause,
    changed: bool,
    same: bool,
    certain: bool,
    suspect: bool,
    harmful: bool,
    blocks: bool,
    directed: bool,
) -> Judgement:
    before, after, low, high, detectable = figures
    verdict: RowVerdict
    if changed and directed:
        verdict, reason = "worse" if harmful else "better", CHANGED[cause]
    elif changed:
        verdict, reason = "changed", f"{CHANGED[cause]}; it is not known which way is better"
    elif same and certain:
        verdict, reason = "same", "beyond the noise between runs, but too small to report"
    elif same:
        verdict, reason = "same", "within the noise between runs"
    elif cause == Cause.HARDWARE:
        return Judgement("inconclusive", before, after, low, high, None, False, True, UNSURE[cause])
    else:
        reason = UNSURE.get(cause, "could be a fluke: another run would settle it")
        reason = reason if suspect else "too noisy to rule a change out: more runs would narrow it"
        doubtful = blocks or (suspect and harmful)
        return Judgement(
            "inconclusive", before, after, low, high, detectable, doubtful, blocks, reason
        )
    return Judgement(verdict, before, after, low, high, detectable, False, False, reason)


def _too_little_history(figures: list[float], missing: int) -> Judgement:
    runs = "1 more run" if missing == 1 else f"{missing} more runs"
    needs = f"it needs {runs} on the base branch, no later than the base"
    reason = f"too little history to know the noise: {needs}"
    return Judgement("inconclusive", figures[0], figures[1], None, None, None, False, True, reason)


def _scaled_floor(difference: Difference, scale: Scale, criteria: Criteria) -> Floats:
    """Each floor as a distance from the expected value, in the direction that the series went."""
    if not criteria.floors.any():
        return criteria.floors
    start = scale.undo(np.arange(len(criteria.floors)), difference.expected)
    end = scale.apply((start + np.copysign(criteria.floors, difference.size))[:, None])[:, 0]
    # A fall by more than all of a positive value never happens.
    return np.asarray(
        np.nan_to_num(np.abs(end - difference.expected), nan=np.inf) * (criteria.floors > 0)
    )


def _figures(
    difference: Difference, measured: Medians, margin: Floats, certain: Flags
) -> tuple[Floats, Floats, Floats, Floats]:
    """Before, after, low and high.

    They are the measured values, with the base's scaled to the new host. Where those would
    contradict the verdict, they are the levels that it rests on.
    """
    scale, size, row = measured.scale, difference.size, np.arange(len(margin))
    old, new = scale.apply(np.column_stack([measured.before, measured.after])).T
    agree = np.abs(new - difference.base - size) <= np.maximum(margin, certain * np.abs(size) / 4)
    agree |= difference.dof < noise.MIN_DOF
    start, end = (
        np.where(agree, difference.base, difference.expected),
        np.where(agree, new, difference.measured),
    )
    # A value that was not moved stays exactly as it was measured.
    before = np.where(np.isclose(start, old, rtol=0), measured.before, scale.undo(row, start))
    after = np.where(np.isclose(end, new, rtol=0), measured.after, scale.undo(row, end))
    ends = [scale.undo(row, start + size + shift) - before for shift in (-margin, margin)]
    ends += [after - before, np.where(certain, after - before, 0)]
    return before, after, np.min(ends, axis=0), np.max(ends, axis=0)
