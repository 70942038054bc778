"""Finds or creates the series that an upload names. Hold the project's lock."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from django.conf import settings
from django.db.models import Exists, F, ForeignKey, ForeignObjectRel, OuterRef
from msgspec import Struct

from perfdb.measure.display import format_case, natural_key
from perfdb.measure.errors import InvalidInput
from perfdb.measure.measurements import Measurement
from perfdb.projects.models import Project
from perfdb.results import series_cache
from perfdb.results.bulk import among, fetch_rows, save_all
from perfdb.results.ended_series import restore_ended
from perfdb.results.models import Result, Series, Track
from perfdb.results.packing import case_key
from perfdb.results.parsed_run import ParsedRun
from perfdb.results.reanalysis import reanalyze

TrackRun = tuple[Track, ParsedRun]
SeriesKey = tuple[int, int, str]
"""Track id, key, and what tells apart the series that share them: see `_variant`."""


class StoredSeries(Struct, gc=False):
    id: int
    unit: str
    better: str | None
    ended: bool = False
    alias: int | None = None
    """The id of the merged series that has the name."""


def assign_series(
    project: Project, tracks: Sequence[Track], parsed_runs: Sequence[ParsedRun]
) -> None:
    """Give each measurement its series, or a failure that says why it has none."""
    if not parsed_runs:
        return
    unknown = []
    cached = series_cache.get(tracks, parsed_runs)
    for track, parsed, ids in zip(tracks, parsed_runs, cached, strict=True):
        if ids:
            parsed.keep_all(ids)
        elif parsed.measurements:
            unknown.append((track, parsed))
    if unknown:
        found = zip(unknown, _find_series(project, unknown), strict=True)
        series_cache.store({track.pk: run for (track, run), own in found if _assign(run, own)})


def look_up_series(runs: Sequence[TrackRun]) -> list[list[int] | None]:
    """Each run's series ids, if it has nothing to create, change or refuse. It needs no lock."""
    if not runs:
        return []
    known = _stored([track for track, _ in runs], [key for _, run in runs for key in run.keys])
    answers = []
    for track, parsed in runs:
        found = map(known.get, _series_names(track, parsed))
        ids = [
            series.id
            for series, measurement in zip(found, parsed.measurements, strict=True)
            if series
            and not (series.ended or series.alias)
            and measurement.better in (series.better, None)
        ]
        answers.append(ids if len(set(ids)) == len(parsed.measurements) else None)
    return answers


def delete_unused_series(track_id: int, series_ids: Iterable[int]) -> None:
    measured = Exists(Result.objects.filter(series=OuterRef("pk")))
    unused = Series.objects.filter(among("id", series_ids), ~measured, changes=None, aliases=None)
    if not (ids := list(unused.values_list("id", flat=True))):
        return
    # Django's own cascade would load every series, and ask for its dependants in small batches.
    for key in series_relations():
        key.model._base_manager.filter(among(key.name, ids)).delete()
    Series.objects.filter(among("id", ids))._raw_delete(unused.db)
    Track.objects.filter(pk=track_id).update(series_count=F("series_count") - len(ids))
    series_cache.clear([track_id])


def series_relations() -> "list[ForeignKey[Any, Any]]":
    """The keys by which rows other than results name a series."""
    related = Series._meta.get_fields(include_hidden=True)
    keys = [each.field for each in related if isinstance(each, ForeignObjectRel)]
    return [key for key in keys if isinstance(key, ForeignKey) and key.model is not Result]


def _assign(parsed: ParsedRun, found: list[StoredSeries]) -> bool:
    """Whether the same measurements again would be stored with nothing to refuse or to change."""
    agrees = True
    for series, measurement in zip(found, parsed.measurements, strict=True):
        if series.id in parsed.values:
            parsed.fail(measurement, "the run also measures a series that this one was merged with")
        else:
            parsed.keep(measurement, series.id)
            agrees = agrees and measurement.better in (series.better, None)
            if series.alias:
                parsed.merged_names.append(series.alias)
    return agrees and not parsed.merged_names and len(parsed.values) == len(found)


def _find_series(project: Project, runs: list[TrackRun]) -> list[list[StoredSeries]]:
    """For each run, its measurements' series. A merged series gives the one that it joined."""
    tracks, parsed_runs = zip(*runs, strict=True)
    known = _stored(tracks, [key for parsed in parsed_runs for key in parsed.keys])
    names = [_series_names(track, parsed) for track, parsed in runs]
    # Reversed, so that the first measurement of a new series gives it its unit.
    differing = {
        name: measurement
        for own, parsed in zip(reversed(names), reversed(parsed_runs), strict=True)
        for name, measurement in zip(own, parsed.measurements, strict=True)
        if (series := known.get(name)) is None or measurement.better not in (series.better, None)
    }
    _update_directions(known, differing)
    if new := {name: _new_series(name, m) for name, m in differing.items() if name not in known}:
        _warn_of_new_units(known, runs, names)
        _add_to_series_counts(project, Counter(track for track, _, _ in new))
        Series.objects.bulk_create(new.values(), batch_size=20_000)
        for parsed, own in zip(parsed_runs, names, strict=True):
            parsed.created_series = not new.keys().isdisjoint(own)
        known |= {name: StoredSeries(made.pk, made.unit, made.better) for name, made in new.items()}
    found = [list(map(known.__getitem__, own)) for own in names]
    restore_ended([series.id for own in found for series in own if series.ended])
    return found


def _series_names(track: Track, parsed: ParsedRun) -> list[SeriesKey]:
    history = track.has_history
    return [
        (track.pk, key, _variant(each.unit, each.better, history))
        for key, each in zip(parsed.keys, parsed.measurements, strict=True)
    ]


def _variant(unit: str, better: str | None, history: bool) -> str:
    """Values in another unit are another series. A history's direction can be changed later."""
    return f"{unit}|" if history else f"{unit}|{better}"


def _warn_of_new_units(
    known: dict[SeriesKey, StoredSeries], runs: list[TrackRun], names: list[list[SeriesKey]]
) -> None:
    units = {name[:2]: series.unit for name, series in known.items()}
    seen = set(known)
    for (track, parsed), own in zip(runs, names, strict=True):
        for name, each in zip(own, parsed.measurements, strict=True) if track.has_history else ():
            if name not in seen and (was := units.setdefault(name[:2], each.unit)) != each.unit:
                parsed.series_warnings.append(
                    f"{format_case(each.name, each.params)} {each.metric}: the unit is "
                    f"{each.unit or 'none'!r}, but it was {was or 'none'!r}, so this starts a new "
                    "series; archive the one that is not wanted"
                )
                seen.add(name)


def _stored(tracks: Sequence[Track], keys: list[int]) -> dict[SeriesKey, StoredSeries]:
    counts = {track.pk: track.series_count for track in tracks}
    stored = Series.objects.filter(among("track", counts))
    # An upload usually brings whole suites, and then one scan beats a probe for each key.
    if sum(counts.values()) > 2 * len(keys):
        stored = stored.filter(among("key", set(keys)))
    rows = stored.values_list("track", "key", "id", "merged_into", "unit", "better", "ended")
    history = {track.pk: track.has_history for track in tracks}
    return {
        (track, key, _variant(unit, better, history[track])): StoredSeries(
            merged_into or pk, unit, better, ended, merged_into and pk
        )
        for track, key, pk, merged_into, unit, better, ended in fetch_rows(rows)
    }


def _update_directions(
    known: dict[SeriesKey, StoredSeries], stated: dict[SeriesKey, Measurement]
) -> None:
    turned = {name: known[name] for name in stated if name in known}
    if not turned:
        return
    directions = {series.id: stated[name].better for name, series in turned.items()}
    for direction in ("lower", "higher"):
        ids = [pk for pk, better in directions.items() if better == direction]
        Series.objects.filter(among("id", ids)).update(better=direction)
        Series.objects.filter(among("merged_into", ids)).update(better=direction)
    for series in known.values():
        series.better = directions.get(series.id, series.better)
    track_ids = {track_id for track_id, _, _ in turned}
    series_cache.clear(track_ids)
    reanalyze(track_ids)


def _add_to_series_counts(project: Project, added: Counter[int]) -> None:
    current = list(project.tracks.all())
    total = sum(track.series_count for track in current) + added.total()
    if total > settings.PERFDB_SERIES_LIMIT:
        raise InvalidInput(
            f"the project would pass its limit of {settings.PERFDB_SERIES_LIMIT:,} series. "
            "Do names or params hold something that changes in every run?",
            "entries",
        )
    for track in current:
        track.series_count += added[track.pk]
    save_all([track for track in current if track.pk in added])


def _new_series(name: SeriesKey, measurement: Measurement) -> Series:
    track, key, variant = name
    label = f"{format_case(measurement.name, measurement.params)} {measurement.metric}".lower()
    return Series(
        track_id=track,
        key=key,
        variant=variant,
        case_key=case_key(measurement.name, measurement.params),
        name=measurement.name,
        params=measurement.params,
        metric=measurement.metric,
        version=measurement.version,
        label=label,
        sort_key=natural_key(label),
        unit=measurement.unit,
        better=measurement.better,
    )
