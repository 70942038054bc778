"""Continues stored series under the new names that an upload gives them. Hold the project's lock.

A renamed series keeps its id, and its old name stays as a merged series, so that earlier
candidates and older clients still find it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import copy

from django.db.models import F
from django.utils import timezone

from perfdb.measure.display import format_case, natural_key
from perfdb.measure.document import Entry, Metric, RunDocument
from perfdb.measure.units import parse_unit
from perfdb.projects.models import Project
from perfdb.results import series_cache
from perfdb.results.bulk import among, save_all
from perfdb.results.early_results import discard_early
from perfdb.results.former_names import (
    Case,
    Rename,
    UploadedCases,
    case_of,
    find_renames,
    is_renamed,
)
from perfdb.results.merge_series import rewrite_results
from perfdb.results.models import Acceptance, Failure, Series, SeriesIdCache, Summary, Track
from perfdb.results.packing import case_key, hash_key
from perfdb.results.parsed_run import ParsedRun
from perfdb.results.reanalysis import reanalyze
from perfdb.results.tracks import is_history, suite_and_environment


def carry_over(project: Project, parsed_runs: list[ParsedRun]) -> None:
    """A candidate may not change a history, so it is replaced by one with the stored names."""
    if not any(is_renamed(entry) for run in parsed_runs for entry in run.document.entries):
        return
    suites = {suite_and_environment(run.document)[0] for run in parsed_runs}
    tracks = list(project.tracks.filter(among("suite", suites)).exclude(branch=""))
    cached = SeriesIdCache.objects.filter(among("track", [track.pk for track in tracks]))
    repeated = set(cached.values_list("track__suite", "track__environment", "digest"))
    uploads: dict[tuple[str, str, bool], UploadedCases] = defaultdict(UploadedCases)
    places = [suite_and_environment(run.document) for run in parsed_runs]
    kinds = [is_history(project, run.document) for run in parsed_runs]
    # What a track's last upload measured has its names already.
    news = {
        place
        for run, place in zip(parsed_runs, places, strict=True)
        if run.failures or (*place, run.series_digest) not in repeated
    }
    for run, place, history in zip(parsed_runs, places, kinds, strict=True):
        if place in news:
            uploads[*place, history].add(run.document)
    for (*where, history), uploaded in sorted(uploads.items(), key=lambda item: not item[0][2]):
        own = [track for track in tracks if [track.suite, track.environment] == where]
        stored = _stored_by_track(own, uploaded)
        renames = [each for members in stored for each in find_renames(uploaded, members)]
        if renames:
            discard_early(parsed_runs)
        if renames and history:
            _rename(project, renames, [series for members in stored for series in members])
        for index, run in enumerate(parsed_runs) if renames and not history else ():
            if list(places[index]) == where and not kinds[index]:
                _use_stored_names(run.document, renames)
                parsed_runs[index] = ParsedRun.of(run.document, timezone.now())


def _stored_by_track(tracks: list[Track], uploaded: UploadedCases) -> list[list[Series]]:
    by_track = defaultdict(list)
    series = Series.objects.filter(
        among("track", [track.pk for track in tracks]), among("name", uploaded.names())
    )
    for each in series.select_related("track").order_by("id"):
        by_track[each.track_id].append(each)
    return list(by_track.values())


def _use_stored_names(document: RunDocument, renames: Sequence[Rename]) -> None:
    stored = {rename.case: rename.series for rename in renames}
    metrics = {(rename.case, rename.metric.name) for rename in renames if rename.metric}
    for entry in document.entries:
        if (case := case_of(entry.name, entry.params)) in stored:
            _rename_entry(
                entry, stored[case], {m.name for m in entry.metrics if (case, m.name) in metrics}
            )


def _rename_entry(entry: Entry, series: Series, metrics: set[str]) -> None:
    entry.name, entry.params = series.name, series.params
    for metric in entry.metrics:
        if metric.renamed_from and metric.name in metrics:
            metric.name, metric.unit = metric.renamed_from.name, metric.renamed_from.unit


def _rename(project: Project, renames: Sequence[Rename], stored: Sequence[Series]) -> None:
    taken = {
        (each.track_id, each.key, each.variant): each.merged_into_id or each.pk for each in stored
    }
    changed, old_names = [], []
    joined: dict[int, int] = {}
    scales: dict[int, float] = {}
    for rename in renames:
        old, new = rename.series, _renamed(rename)
        heir = taken.setdefault((new.track_id, new.key, new.variant), old.pk)
        if heir != old.pk:
            joined[old.pk] = heir
        else:
            changed.append(new)
            # Under its old unit, an older client's numbers are not this series' numbers.
            old_names += [copy(old)] if old.unit == new.unit else []
        if rename.metric and (scale := _scale(rename.metric)) != 1:
            scales[old.pk] = scale
    save_all(changed)
    for each in old_names:
        each.merged_into_id, each.pk = each.pk, None
    Series.objects.bulk_create(old_names)
    for track_id, count in Counter(each.track_id for each in old_names).items():
        Track.objects.filter(pk=track_id).update(series_count=F("series_count") + count)
    rewrite_results(joined, scales)
    _mark_merged([rename.series for rename in renames], joined)
    _rename_failures(project, renames)
    track_ids = {rename.series.track_id for rename in renames}
    series_cache.clear(track_ids)
    # A new name alone changes nothing that analysis found, but rules go by name.
    if joined or any(rename.metric for rename in renames) or project.rules.exists():
        reanalyze(track_ids)


def _renamed(rename: Rename) -> Series:
    series = copy(rename.series)
    series.name, series.params = rename.case[0], dict(rename.case[1])
    if metric := rename.metric:
        unit = parse_unit(metric.unit)
        series.metric, series.unit, series.variant = metric.name, unit.base, f"{unit.base}|"
        series.better = metric.better or unit.better or series.better
    series.key = hash_key(series.name, series.params, series.metric, series.version)
    series.case_key = case_key(series.name, series.params)
    series.label = f"{format_case(series.name, series.params)} {series.metric}".lower()
    series.sort_key = natural_key(series.label)
    return series


def _scale(metric: Metric) -> float:
    former = metric.renamed_from.unit if metric.renamed_from else metric.unit
    return parse_unit(metric.unit).scale / parse_unit(former).scale


def _mark_merged(renamed: Sequence[Series], joined: dict[int, int]) -> None:
    merged = [series for series in renamed if series.pk in joined]
    merged += Series.objects.filter(among("merged_into", joined))
    for series in merged:
        series.merged_into_id = joined[series.merged_into_id or series.pk]
    save_all(merged)
    Summary.objects.filter(among("series", joined)).delete()
    for series in Series.objects.filter(among("id", joined), changes__isnull=False).distinct():
        series.changes.update(series=joined[series.pk])


def _rename_failures(project: Project, renames: Sequence[Rename]) -> None:
    """Failures and acceptances name their case, and not a series."""
    cases: dict[tuple[str, str, int], Case] = {}
    metrics: dict[tuple[str, str, int, str], str] = {}
    for series, case, metric in renames:
        where = (series.track.suite, series.track.environment, series.case_key)
        cases[where] = case
        metrics[*where, series.metric] = metric.name if metric else series.metric
    old_keys = among("case_key", {key for *_, key in cases})
    tracks = among("run__track", {rename.series.track_id for rename in renames})
    failures = list(Failure.objects.filter(tracks, old_keys))
    acceptances = list(project.acceptances.filter(old_keys))
    suite, environment, _ = next(iter(cases))
    rows: list[Failure | Acceptance] = [*failures, *acceptances]
    for row in rows:
        where = (suite, environment, row.case_key)
        if isinstance(row, Acceptance) and (row.suite, row.environment) != where[:2]:
            continue
        name, params = cases[where][0], dict(cases[where][1])
        row.case_key, row.metric = (
            case_key(name, params),
            metrics.get((*where, row.metric), row.metric),
        )
        if isinstance(row, Acceptance):
            row.case = format_case(name, params)
        else:
            row.name, row.params = name, params
    save_all(failures)
    save_all(acceptances)
