"""Pairs up the series of one suite's two sides, and lays out their values for judging."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from perfdb.measure.comparison import Failed, Unpaired
from perfdb.measure.measurements import unit_clash
from perfdb.results.gate.judge_suite import RunGroup
from perfdb.results.gate.suite_data import MeasuredSeries, PackedRun, SideData, SuiteData
from perfdb.results.matrix import to_matrix
from perfdb.results.packing import Floats


@dataclass
class Pairing:
    series: list[MeasuredSeries] = field(default_factory=list)
    """Those to judge, as the base has them, or else as the other side does."""
    rows: list[int] = field(default_factory=list)
    """Their rows in the data's reader."""
    page_ids: list[int] = field(default_factory=list)
    """Their ids on the nearest tracked branch, or else their own."""
    missing: list[Unpaired] = field(default_factory=list)
    new: list[Unpaired] = field(default_factory=list)
    unit_clashes: list[Failed] = field(default_factory=list)
    inherited: int = 0
    """How many of those to judge have no value in the base, but one in an ancestor of it."""
    total: int = 0
    """How many series either side measured."""


def pair_up(data: SuiteData) -> Pairing:
    before, now, nearest = data.before, data.measured, data.matcher.nearest
    old = dict(zip(data.matcher.names(before.series), before.series, strict=True))
    gone = {name[0]: series for name, series in old.items() if name not in now}
    inherited = _measured_earlier(data)
    # In a history a new unit starts a new series. A candidate needs a maintainer's acceptance.
    proposed = any(not run.track.has_history for run in data.pair.after)
    suite, environment = data.where
    pairing, new = Pairing(), []
    for row, (name, series) in enumerate(now.items()):
        was = old.get(name)
        if was is None and proposed and (other := gone.pop(name[0], None)):
            if not other.archived:
                case = (suite, environment, series.name, series.params, series.metric)
                reason = unit_clash(series.unit, other.unit)
                pairing.unit_clashes.append(Failed(*case, reason, newly=True))
        elif was is None and not inherited[row]:
            new.append(series)
        elif not (tracked := nearest.get(name) or was or series).archived:
            if was and was.better is None:
                was.better = series.better
            pairing.series.append(was or series)
            pairing.inherited += was is None
            pairing.rows.append(row)
            pairing.page_ids.append(tracked.id)

    accounted = {(failure.case_key, failure.metric) for failure in data.after.failures}
    missing = [
        series
        for series in gone.values()
        if not series.archived
        and not accounted & {(series.case_key, ""), (series.case_key, series.metric)}
    ]
    pairing.missing += _unpaired(data, missing, before)
    pairing.new += _unpaired(data, new, data.after)
    pairing.total = len(now) + len(gone)
    return pairing


def read_group(data: SuiteData, runs: list[PackedRun], rows: list[int]) -> RunGroup:
    values, series_ids = data.reader.read([run.packed for run in runs])
    if len(rows) < len(values):
        values, series_ids = values[rows], series_ids[rows]
    return RunGroup([run.id for run in runs], [run.hardware for run in runs], values, series_ids)


def last_values(matrix: Floats) -> Floats:
    """Of each row. Every row must have one."""
    columns = matrix.shape[1] - 1 - np.argmax(~np.isnan(matrix[:, ::-1]), axis=1)
    return np.asarray(matrix[np.arange(len(matrix)), columns])


def _measured_earlier(data: SuiteData) -> NDArray[np.bool_]:
    """For each of the reader's rows, whether an ancestor of the base has a value."""
    own = {run.id for run in data.after.runs}
    earlier = [run for run in data.history[: data.base_end] if run.id not in own]
    found = np.zeros(data.reader.row_count, bool)
    for id_list in {bytes(run.packed[0]) for run in earlier}:
        found[data.reader.rows_in(id_list)] = True
    return found


def _unpaired(data: SuiteData, series: list[MeasuredSeries], side: SideData) -> Iterator[Unpaired]:
    if not series:
        return
    matrix = to_matrix([run.packed for run in side.runs], [each.id for each in series])
    for each, value in zip(series, np.nanmedian(matrix, axis=1).tolist(), strict=True):
        yield Unpaired(*data.where, each.name, each.params, each.metric, each.id, each.unit, value)
