"""Loads what a comparison needs, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from perfdb.measure.document import Better
from perfdb.projects.models import Project
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.gate.sides import Pair
from perfdb.results.matrix import PACKED, Packed, measured_ids
from perfdb.results.models import HISTORY_ORDER, NEWEST_FIRST, Failure, Run, Series
from perfdb.results.ordering import earlier_than
from perfdb.stats.gate import LONGEST_HISTORY


class Facts(msgspec.Struct, gc=False):
    """A series, without the cost of a model instance."""

    id: int
    key: int
    case_key: int
    name: str
    metric: str
    unit: str
    better: Better | None
    archived: bool
    params: dict[str, str]


@dataclass
class Side:
    runs: list[Packed]
    series: list[Facts]
    failures: list[Failure]


@dataclass
class Evidence:
    pair: Pair
    before: Side
    after: Side
    history: list[Packed]
    """Recent runs of a tracked branch, oldest first, which show the noise between runs."""
    history_ids: dict[int, int]
    """That branch's series ids, by key. The key of a merged series gives its successor's id."""


def gather(project: Project, pairs: Sequence[Pair]) -> list[Evidence]:
    runs = {run.pk: run for pair in pairs for run in pair.before + pair.after}
    references = _reference_tracks(project, pairs)
    windows = [_window(pair, track) for pair, track in zip(pairs, references, strict=True) if track]
    # A union, as PostgreSQL answers an OR of subqueries by reading every run.
    wanted = Run.objects.filter(pk__in=_ids(among("id", runs)).union(*map(_ids, windows), all=True))
    packed: dict[int, Packed] = {}
    by_track = defaultdict(list)
    for track, *order, ids, numbers in fetch_rows(
        wanted.values_list("track", *HISTORY_ORDER, *PACKED)
    ):
        packed[order[-1]] = (ids, numbers)
        by_track[track].append(tuple(order))

    measured = measured_ids([packed[pk] for pk in runs]).tolist()
    facts = _load_facts(measured)
    failures = defaultdict(list)
    for failure in Failure.objects.filter(among("run", runs)).order_by("-run"):
        failures[failure.run_id].append(failure)

    def side(members: list[Run]) -> Side:
        values = [packed[run.pk] for run in members]
        found = [failure for run in members for failure in failures[run.pk]]
        return Side(values, [facts[pk] for pk in measured_ids(values).tolist()], found)

    evidence = []
    for pair, track in zip(pairs, references, strict=True):
        orders = sorted(by_track[track])
        later = {run.pk for run in pair.after} - {run.pk for run in pair.before}
        history = [packed[pk] for *_, pk in orders if pk not in later]
        evidence.append(Evidence(pair, side(pair.before), side(pair.after), history, {}))
    _find_history_ids(evidence, references)
    return evidence


def _load_facts(ids: list[int]) -> dict[int, Facts]:
    # As text, since the drivers decode JSON row by row in Python.
    columns: list[Any] = [*Facts.__struct_fields__[:-1], Cast("params", TextField())]
    unbroken = ids and ids[-1] - ids[0] == len(ids) - 1
    wanted = Q(id__range=(ids[0], ids[-1])) if unbroken else among("id", ids)
    rows = fetch_rows(Series.objects.filter(wanted).values_list(*columns))
    return {row[0]: Facts(*row[:-1], msgspec.json.decode(row[-1])) for row in rows}  # type: ignore[call-arg]


def _ids(condition: Q) -> QuerySet[Run, Any]:
    return Run.objects.filter(condition).values("id")


def _reference_tracks(project: Project, pairs: Sequence[Pair]) -> list[int | None]:
    """The base's own track or, when the base is itself a candidate, the default branch's."""
    tracks = [pair.before[0].track if pair.before else None for pair in pairs]
    main = {}
    if any(track and not track.has_history for track in tracks):
        main = {
            (t.suite, t.environment): t.pk
            for t in project.tracks.filter(branch=project.main_branch)
        }
    return [
        (track.pk if track.has_history else main.get((track.suite, track.environment)))
        if track
        else None
        for track in tracks
    ]


def _window(pair: Pair, track: int) -> Q:
    base = pair.before[0]
    runs = Run.objects.filter(track=track, exclusion=None)
    if base.track_id == track:
        runs = runs.filter(earlier_than(base.order))
    return Q(pk__in=runs.order_by(*NEWEST_FIRST).values("id")[:LONGEST_HISTORY])


def _find_history_ids(evidence: list[Evidence], references: list[int | None]) -> None:
    unknown: set[int] = set()
    for each, track in zip(evidence, references, strict=True):
        if each.pair.before and each.pair.before[0].track_id == track:
            each.history_ids = {series.key: series.id for series in each.before.series}
        unknown |= {s.key for s in each.before.series + each.after.series} - each.history_ids.keys()
    if not unknown:
        return
    rows = Series.objects.filter(among("key", unknown), among("track", filter(None, references)))
    by_track: dict[int | None, dict[int, int]] = defaultdict(dict)
    for track, key, pk, merged_into in rows.values_list("track", "key", "id", "merged_into"):
        by_track[track][key] = merged_into or pk
    for each, track in zip(evidence, references, strict=True):
        each.history_ids |= by_track[track]
