"""The gate's input as one record for each series, which is easier to write than its matrices."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import gate, rows
from perfdb.stats.model import Runs, Traits
from perfdb.stats.row_verdicts import Criteria


@dataclass(frozen=True)
class Trial:
    earlier: np.ndarray
    before: np.ndarray
    after: np.ndarray
    better: str | None
    floor: float = 0.0


def judge(trials, *, timed=True):
    """Histories of unequal length end in the same run."""

    def runs(values):
        matrix = rows.pad([each[::-1] for each in values])[:, ::-1]
        return Runs(matrix, [""] * matrix.shape[1])

    directions = np.array([{"lower": 1, "higher": -1, None: 0}[each.better] for each in trials])
    question = gate.GateInput(
        runs([each.earlier for each in trials]),
        runs([each.before for each in trials]),
        runs([each.after for each in trials]),
        Traits(directions * timed, np.arange(len(trials))),
        Criteria(directions, np.array([each.floor for each in trials]), len(trials)),
    )
    return gate.judge(question)[0]
