"""The gate's input as one record for each series, which is easier to write than its matrices."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import rows
from perfdb.stats.gate import judge_rows


@dataclass(frozen=True)
class Trial:
    history: np.ndarray
    before: np.ndarray
    after: np.ndarray
    better: str | None
    floor: float = 0.0


def judge(trials):
    return judge_rows(
        rows.pad([trial.history for trial in trials]),
        rows.pad([trial.before for trial in trials]),
        rows.pad([trial.after for trial in trials]),
        [trial.better for trial in trials],
        np.array([trial.floor for trial in trials]),
    )
