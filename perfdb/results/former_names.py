"""Works out which stored series an upload's `renamed_from` fields mean."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from perfdb.measure.document import Entry, Metric, RunDocument
from perfdb.measure.measurements import canonical_params, flatten, without_addresses
from perfdb.measure.units import parse_unit
from perfdb.results.models import NEWEST_FIRST, Result, Series

Case = tuple[str, tuple[tuple[str, str], ...]]
"""Name and params."""


class Rename(NamedTuple):
    series: Series
    case: Case
    metric: Metric | None
    """The upload's, if the series takes its name and unit too."""


@dataclass
class UploadedCases:
    """The cases of one suite and environment in an upload."""

    current: set[Case] = field(default_factory=set)
    renamed: dict[Case, list[Entry]] = field(default_factory=lambda: defaultdict(list))

    def add(self, document: RunDocument) -> None:
        own: dict[Case, list[Entry]] = defaultdict(list)
        for entry in document.entries:
            own[case_of(entry.name, entry.params)].append(entry)
        self.current |= own.keys()
        # A later run's entries replace an earlier one's, as their values are nearer the stored.
        self.renamed |= {case: each for case, each in own.items() if any(map(is_renamed, each))}

    def names(self) -> set[str]:
        entries = [entry for each in self.renamed.values() for entry in each]
        former = {case.name for entry in entries for case in entry.renamed_from}
        return former | {entry.name for entry in entries}


def case_of(name: str, params: Mapping[str, Any]) -> Case:
    return name, tuple(canonical_params(params).items())


def is_renamed(entry: Entry) -> bool:
    return bool(entry.renamed_from) or any(metric.renamed_from for metric in entry.metrics)


def find_renames(uploaded: UploadedCases, stored: Sequence[Series]) -> Iterator[Rename]:
    """`stored` holds one track's series of these names, also those that were merged."""
    by_case: dict[Case, list[Series]] = defaultdict(list)
    for series in stored:
        by_case[case_of(series.name, series.params)].append(series)
    heirs = _heirs(uploaded, by_case)
    for case, members in by_case.items():
        heir = heirs.get(case, case)
        metrics = {
            (former.name, parse_unit(former.unit).base): metric
            for entry in uploaded.renamed.get(heir, [])
            for metric in entry.metrics
            if (former := metric.renamed_from)
        }
        taken = {(series.metric, series.unit, series.version) for series in members}
        for series in (each for each in members if not each.merged_into_id):
            metric = metrics.get((series.metric, series.unit))
            if metric and (metric.name, parse_unit(metric.unit).base, series.version) in taken:
                metric = None
            if metric or heir != case:
                yield Rename(series, heir, metric)


def _heirs(uploaded: UploadedCases, stored: dict[Case, list[Series]]) -> dict[Case, Case]:
    """For each stored case that is uploaded under another name, that name."""
    claims: dict[Case, dict[Case, None]] = defaultdict(dict)
    for case, entries in uploaded.renamed.items():
        for former in (former for entry in entries for former in entry.renamed_from):
            claims[_stable(case_of(former.name, former.params))][case] = None
    open_cases = [
        case
        for case, members in stored.items()
        if case not in uploaded.current
        and _stable(case) in claims
        and not all(series.merged_into_id for series in members)
    ]
    heirs: dict[Case, Case] = {}
    named = set(stored)
    # The most exact names first, as `parse [in=yaml]` leaves `parse` to the other crate.
    for case in sorted(open_cases, key=lambda case: (len(claims[_stable(case)]), -len(case[1]))):
        # Each address has left a series, and they all join one. Otherwise a name has one past.
        free = [
            each for each in claims[_stable(case)] if each not in named or case != _stable(case)
        ]
        if free:
            heirs[case] = free[0] if len(free) == 1 else _nearest(stored[case], free, uploaded)
            named.add(heirs[case])
    return heirs


def _stable(case: Case) -> Case:
    name, params = case
    return without_addresses(name), tuple((key, without_addresses(text)) for key, text in params)


def _nearest(members: list[Series], claimants: list[Case], uploaded: UploadedCases) -> Case:
    """Of namesakes that are now told apart, the one whose value the stored series last had."""
    series = min(members, key=lambda each: each.pk)
    results = Result.objects.filter(series=series).order_by(
        *(f"-run__{f[1:]}" for f in NEWEST_FIRST)
    )
    last = results.values_list("value", flat=True).first() or 0.0

    def distance(case: Case) -> float:
        measured = flatten(RunDocument(uploaded.renamed[case])).measurements
        values = [each.value for each in measured if each.unit == series.unit]
        if not values:
            # One that failed is a likelier heir than one whose value is far off.
            return 0.5
        return min(abs(value - last) / (max(abs(value), abs(last)) or math.inf) for value in values)

    return min(claimants, key=distance)
