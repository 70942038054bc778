"""Pairs series that differ in a param, such as `device=cpu` with `device=cuda`.

The base's values are filed under the other side's series, so the rest of the gate reads them as
one series that was measured in two environments.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import structs

from perfdb.measure.comparison import Partner, Row
from perfdb.results.gate.sides import Across
from perfdb.results.gate.suite_data import MeasuredSeries, PackedRun, SideData, SuiteData
from perfdb.results.matrix import MatrixReader, to_matrix
from perfdb.results.packing import pack_ids
from perfdb.results.param_values import has_values, value_of, without

Pair = tuple[MeasuredSeries, MeasuredSeries]
MAX_NOTED = 4


@dataclass
class ParamPairing:
    across: Across
    partners: dict[tuple[object, ...], tuple[int, Partner]] = field(default_factory=dict)
    """For each row: the id of its own series, and the base's."""
    paired: set[str] = field(default_factory=set)
    left_over: set[str] = field(default_factory=set)

    def apply(self, data: SuiteData) -> SuiteData:
        across = self.across
        olds = [each for each in data.before.series if has_values(each.params, across.before)]
        news = [each for each in data.after.series if has_values(each.params, across.after)]
        same, different = self._match(data, olds, news)
        if not (different or across.before or across.after):
            return data
        data = _narrowed(data, olds, news, across)
        if not different:
            return data
        for old, new in different:
            self._remember(data, old, new)
        pairs = same + different
        matched = {old.id for old, _ in pairs}
        return self._refile(data, pairs, [each for each in olds if each.id not in matched])

    def label(self, rows: Iterable[Row]) -> None:
        for row in rows:
            key = (row.suite, row.environment, row.name, without(row.params, ()), row.metric)
            if found := self.partners.get(key):
                row.series, row.paired_with = found

    def notes(self) -> list[str]:
        notes = [f"Paired {text}." for text in sorted(self.paired)[:MAX_NOTED]]
        if self.left_over:
            values = " or ".join(sorted(self.left_over)[:MAX_NOTED])
            notes.append(f"Some series have no partner. To pair them, add {values} to their side.")
        return notes

    def _match(
        self, data: SuiteData, olds: list[MeasuredSeries], news: list[MeasuredSeries]
    ) -> tuple[list[Pair], list[Pair]]:
        """Series of equal params pair first. Of the rest, those pair that have one choice."""
        by_name = dict(zip(data.matcher.names(olds), olds, strict=True))
        named = list(zip(data.matcher.names(news), news, strict=True))
        same = [(by_name[name], new) for name, new in named if name in by_name]
        # Between two commits, a device that came as another went is no replacement for it.
        if same and not self.across.chosen and len(_environments(data)) == 1:
            return same, []
        groups: dict[object, tuple[list[MeasuredSeries], ...]] = defaultdict(lambda: ([], []))
        taken, common = [{pair[n].id for pair in same} for n in (0, 1)], set()
        for side, series in enumerate((olds, news)):
            for each in series:
                key = (each.name, without(each.params, self.across.keys), each.metric, each.unit)
                if each.id in taken[side]:
                    common.add(key)
                else:
                    groups[key][side].append(each)
        different = []
        for group, (old, new) in groups.items():
            # With equal params they are two versions of a benchmark, which do not compare.
            if len(old) == len(new) == 1 and old[0].params != new[0].params:
                different.append((old[0], new[0]))
            elif (old and new) or group in common:
                self.left_over.update(filter(None, (self._values(s.params) for s in old + new)))
        return same, different

    def _remember(self, data: SuiteData, old: MeasuredSeries, new: MeasuredSeries) -> None:
        base, head = data.pair.before[0].track, data.pair.after[0].track
        keys = [k for k in self.across.keys if value_of(old.params, k) != value_of(new.params, k)]
        params = {key: value_of(old.params, key) or "" for key in keys}
        partner = Partner(old.id if base.has_history else None, base.environment, params)
        key = (*data.where, new.name, without(new.params, ()), new.metric)
        self.partners[key] = new.id, partner
        if keys:
            self.paired.add(
                f"{self._values(old.params, keys)} in {base.environment} "
                f"with {self._values(new.params, keys)} in {head.environment}"
            )

    def _values(self, params: Mapping[str, str], keys: Iterable[str] = ()) -> str:
        named = keys or [key for key in self.across.keys if key in params]
        return " ".join(f"{key}={value_of(params, key) or ''}" for key in named)

    def _refile(self, data: SuiteData, pairs: list[Pair], lone: list[MeasuredSeries]) -> SuiteData:
        keys, matcher, failures = self.across.keys, data.matcher, data.after.failures
        failed = {(f.name, without(f.params, keys)): f.case_key for f in failures}
        before = [structs.replace(new, better=old.better or new.better) for old, new in pairs]
        before += [
            structs.replace(s, case_key=failed.get((s.name, without(s.params, keys)), s.case_key))
            for s in lone
        ]
        olds = [*(old for old, _ in pairs), *lone]
        rows = matcher.rows_by_id(matcher.names(olds), olds)
        target = np.array([each.id for each in before], np.int64)
        sources, targets = list(rows), target[list(rows.values())]

        def refiled(run: PackedRun) -> PackedRun:
            values = to_matrix([run.packed], sources)[:, 0]
            present = ~np.isnan(values)
            ids, first = np.unique(targets[present], return_index=True)
            # One run may be on both sides, and the gate tells the sides apart by run id.
            packed = pack_ids(ids), values[present][first].astype("<f8").tobytes()
            return run._replace(id=-run.id, packed=packed)

        history = [run for run in map(refiled, data.history[: data.base_end]) if run.packed[1]]
        last = data.after.runs[-1] if data.after.runs else None
        own = [
            run
            for run in (data.history if data.after_history is None else data.after_history)
            if last and run[:3] <= last[:3] and len(data.reader.rows_in(bytes(run.packed[0])))
        ]
        return replace(
            data,
            before=SideData(list(map(refiled, data.before.runs)), before, []),
            history=history,
            base_end=len(history),
            after_history=own or None,
            past_failures=[],
            across_params=True,
        )


def _narrowed(
    data: SuiteData, olds: list[MeasuredSeries], news: list[MeasuredSeries], across: Across
) -> SuiteData:
    def side(whole: SideData, series: list[MeasuredSeries], values: Mapping[str, str]) -> SideData:
        failures = [each for each in whole.failures if has_values(each.params, values)]
        return SideData(whole.runs, series, failures)

    measured = dict(zip(data.matcher.names(news), news, strict=True))
    return replace(
        data,
        before=side(data.before, olds, across.before),
        after=side(data.after, news, across.after),
        measured=measured,
        reader=MatrixReader(data.matcher.rows_by_id(list(measured), olds + news), len(measured)),
    )


def _environments(data: SuiteData) -> set[str]:
    return {run.track.environment for run in data.pair.before + data.pair.after}
