"""Judges a candidate's runs against its base, by each series' noise between runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Verdict = Literal["worse", "better", "same", "changed", "inconclusive"]


@dataclass(frozen=True, slots=True)
class Trial:
    history: NDArray[np.float64]
    before: NDArray[np.float64]
    after: NDArray[np.float64]
    better: Literal["lower", "higher"] | None
    floor: float = 0.0


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    before: float
    after: float
    low: float | None
    high: float | None
    noise: float | None
    doubtful: bool
    reason: str


def judge(trials: Sequence[Trial]) -> list[Judgement]:
    return [_judge(trial) for trial in trials]


def _judge(trial: Trial) -> Judgement:
    before, after = float(np.median(trial.before)), float(np.median(trial.after))
    if (missing := 5 - len(trial.history)) > 0:
        reason = f"needs {missing} more runs of the base branch"
        return Judgement("inconclusive", before, after, None, None, None, False, reason)
    noise = float(np.median(np.abs(np.diff(trial.history))))
    size = after - before
    verdict: Verdict = "same"
    if abs(size) > max(10 * noise, trial.floor, 0.005 * abs(before)):
        worse = (size > 0) == (trial.better == "lower")
        verdict = "changed" if trial.better is None else "worse" if worse else "better"
    reason = "within the noise" if verdict == "same" else "beyond the noise"
    return Judgement(
        verdict, before, after, size - 3 * noise, size + 3 * noise, noise, False, reason
    )
