"""Judges a candidate's runs against its base, by each series' noise between runs.

docs/detection.md explains how.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from perfdb.stats import noise, rows
from perfdb.stats.baseline import Baseline, excess
from perfdb.stats.rows import Flags, Floats, Ints

Verdict = Literal["worse", "better", "same", "changed", "inconclusive"]

# How many runs of the base branch the noise is learned from.
LONGEST_HISTORY = 100
# The degrees of freedom that a noise estimate needs: five runs of the base branch give them.
LEAST_FREEDOM = 4
# The chance that a whole unchanged run fails, and that it is held back for another run.
FAIL_RISK = 0.005
HOLD_RISK = 0.01
# A series is named as doubtful if about this many unchanged ones would get as far by chance.
DOUBT_RISK = 0.5
# Runs of one commit share a day and often a host, so each further one counts for less.
FURTHER_RUN = 0.85
# The tails are those of Student's t with 1 / (TAIL * sqrt(spike rate)) degrees of freedom.
TAIL = 3
# The lesser of two normal values is this many standard deviations under their mean, on average.
BIAS = 0.56
# No change is certain until it goes this many times further than the noise has.
REACHES = 1.25
# A candidate this many widths from its base is noted even if it is at the level before the base.
UNDONE = 20
# A relative width is shown as this at most, which keeps every figure finite.
WIDEST = 1e4


# Not frozen, as that makes one four times as slow to build.
@dataclass(slots=True)
class Judgement:
    verdict: Verdict
    before: float
    after: float
    # A 95% interval of `after - before`, for this series taken alone.
    low: float | None
    high: float | None
    noise: float | None
    # Another run would settle it.
    doubtful: bool
    reason: str


@dataclass(frozen=True, slots=True)
class _Evidence:
    """Per series, on the relative scale of `noise.Scale`."""

    rising: Flags
    # How far the candidate's runs agree that they are from the recent level, and from the base.
    from_level: Floats
    from_base: Floats
    # How far the base's own runs are from the recent level.
    base_offset: Floats
    width: Floats
    reach: Floats
    error: Floats
    freedom: Floats
    # How many more runs it takes to know the noise.
    missing: Ints
    spike_rate: float


def judge_rows(
    history: Floats, before: Floats, after: Floats, directions: Sequence[str | None], floors: Floats
) -> list[Judgement]:
    """Judge all series of one comparison. Pass them together: their number sets the bar.

    Each has a row of run values in each matrix, padded on the right with NaN. `history` goes up to
    and includes the base, oldest first. `floors` are the least absolute sizes worth reporting.
    """
    scale = noise.Scale.of(np.hstack([history, before, after]))
    seen = _weigh(scale.apply(history), scale.apply(before), scale.apply(after))

    old, new = rows.median(before), rows.median(after)
    worth = np.abs(new - old) >= floors
    worth &= np.maximum(seen.from_level, seen.from_base) >= noise.least_size(seen.width)
    better = np.array([direction or "" for direction in directions])
    harmful = np.where(seen.rising, better == "lower", better == "higher")
    outcomes = _outcomes(seen, worth, harmful, directed=better != "")

    units, widths = scale.unit(np.arange(len(old)), old), np.minimum(seen.width, WIDEST)
    margins = widths * _student(1.96, seen.freedom)
    margins *= np.sqrt(1 / _effective(rows.count(before)) + 1 / _effective(rows.count(after)))
    # A series that is always positive has its margin as a factor, so none reaches below -100%.
    ends = [
        np.where(scale.knee > 0, new + shift * units, new * np.exp(shift.clip(max=np.log(WIDEST))))
        for shift in (-margins, margins)
    ]
    figures = np.column_stack([old, new, *(end - old for end in ends), widths * units])
    judgements = []
    for outcome, missing, (was, now, low, high, width) in zip(
        outcomes.tolist(), seen.missing.tolist(), figures.tolist(), strict=True
    ):
        if missing:
            runs = "1 more run" if missing == 1 else f"{missing} more runs"
            needs = f"it needs {runs} on the base branch, no later than the base"
            reason = f"too little history to know the noise: {needs}"
            judgements.append(Judgement("inconclusive", was, now, None, None, None, False, reason))
        else:
            verdict, doubtful, reason = _OUTCOMES[outcome]
            judgements.append(Judgement(verdict, was, now, low, high, width, doubtful, reason))
    return judgements


def _weigh(history: Floats, before: Floats, after: Floats) -> _Evidence:
    base, middle, runs = rows.median(before), rows.median(after), rows.count(after)
    rising = middle > base
    sign = np.where(rising, 1, -1)
    usual = Baseline.of(history, sign)
    # A young series may borrow from the scatter of the candidate's own runs.
    lent = np.where((usual.freedom < LEAST_FREEDOM) & (usual.freedom > 0), runs - 1, 0)
    scatter = rows.total(excess(after - middle[:, None]) ** 2) * (lent > 0)
    freedom = usual.freedom + lent
    missing = np.ceil(np.maximum(LEAST_FREEDOM - freedom, 0)).astype(int)
    width = np.sqrt((usual.width**2 * usual.freedom + scatter) / np.maximum(freedom, 1))
    floored = np.maximum(np.where(lent > 0, width, usual.facing_width), noise.LEAST_WIDTH)

    # A base that was run several times speaks for itself if it differs from the runs before it.
    repeats = rows.count(before)
    own = np.isnan(usual.level) | ((repeats > 1) & (np.abs(base - usual.level) > 3 * floored))
    level = np.where(own, base, usual.level)
    variance = np.where(own, 1 / _effective(repeats), usual.level_variance)

    # Of two middle runs the one nearer the base counts, so that one spike decides nothing.
    agreed = rows.pick(np.sort(after), np.where(rising, (runs - 1) // 2, runs // 2))
    agreed += sign * np.minimum(np.abs(middle - agreed), BIAS * floored)

    # Spikes anywhere in the suite warn of heavy tails everywhere; runs that agree thin them.
    heaviness = min(TAIL * usual.spike_rate**0.5, 0.25) / runs**3
    return _Evidence(
        rising=rising,
        from_level=sign * excess(agreed - level),
        from_base=sign * excess(agreed - base),
        base_offset=excess(np.abs(base - level)),
        width=width,
        reach=usual.reach,
        error=floored * np.sqrt(1 / _effective(runs) + variance),
        freedom=np.maximum(1 / (heaviness + 1 / np.maximum(freedom, 1)), LEAST_FREEDOM),
        missing=missing,
        spike_rate=usual.spike_rate,
    )


_OUTCOMES: list[tuple[Verdict, bool, str]] = [
    ("worse", False, "beyond the noise between runs"),
    ("better", False, "beyond the noise between runs"),
    ("changed", False, "beyond the noise between runs; it is not known which way is better"),
    ("inconclusive", True, "probably worse, but could be a fluke: another run would settle it"),
    ("inconclusive", True, "worse than the base, whose one run was unusual: run the base again"),
    ("same", True, "on the edge of the noise between runs: another run would settle it"),
    ("same", False, "beyond the noise between runs, but too small to report"),
    ("same", False, "within the noise between runs"),
]


def _outcomes(seen: _Evidence, worth: Flags, harmful: Flags, directed: Flags) -> Ints:
    """Each series' position in `_OUTCOMES`."""
    count = len(worth)

    def bar(risk: float) -> Floats:
        return seen.error * _student(-NormalDist().inv_cdf(min(risk / count, 0.01)), seen.freedom)

    def beyond(bar: Floats) -> Flags:
        # The recent level is the surer guide, but a base far from it may be a fresh step.
        from_base = np.clip(seen.base_offset, bar / 2, 1.3 * bar)
        return (seen.from_level > bar) & (seen.from_base > from_base)

    certain = beyond(np.maximum(bar(FAIL_RISK), REACHES * seen.reach))
    doubtful = worth & harmful & beyond(bar(DOUBT_RISK))
    # Many doubtful series are likelier to be real than one is (Benjamini and Hochberg).
    likely = doubtful & (seen.from_level > REACHES * seen.reach)
    while (fewer := likely & beyond(bar(HOLD_RISK * max(likely.sum(), 1)))).sum() < likely.sum():
        likely = fewer
    # Only where spikes are rare is the base more likely a fresh step than a fluke.
    steady = seen.spike_rate * count < 0.1
    undone = seen.from_base > np.maximum(UNDONE * np.maximum(seen.width, 0.002), 2 * seen.reach)
    certain |= undone & ~harmful & steady
    undone &= harmful
    conditions = [
        certain & worth & harmful,
        certain & worth & directed,
        certain & worth,
        likely,
        undone & worth & steady,
        doubtful | undone & worth,
        certain,
    ]
    return np.select(conditions, list(range(len(conditions))), len(conditions))


def _effective(runs: Ints) -> Floats:
    return 1 + FURTHER_RUN * (runs - 1)


def _student(score: float, freedom: Floats) -> Floats:
    """The quantile of Student's t that is as far out as a normal score (Wallace's bound)."""
    return np.asarray(np.sqrt(freedom * np.expm1(score**2 / (freedom - 0.5))))
