"""A stored run as a run document again, in base units."""

from typing import Any

from msgspec.structs import replace

from perfdb.measure.document import Commit, Entry, Metric, RunDocument
from perfdb.measure.measurements import canonical_params
from perfdb.measure.units import parse_unit
from perfdb.results.bulk import among
from perfdb.results.models import Failure, Result, Run
from perfdb.results.packing import case_key, unpack_floats, unpack_ids, unpack_notes


def run_results(run: Run) -> list[Result]:
    """With their series, sorted by name."""
    ids = unpack_ids(run.packed.series_ids).tolist()
    results = Result.objects.filter(among("series", ids), run=run).select_related("series")
    return sorted(results, key=lambda result: result.series.sort_key)


def to_document(run: Run) -> RunDocument:
    notes = _notes(run)
    entries: dict[tuple[int, str], Entry] = {}

    def entry_for(key: int, name: str, params: dict[str, Any], version: str = "") -> Entry:
        if (key, version) not in entries:
            note = notes.get(key) or Entry(name, params)
            entries[key, version] = replace(note, version=version or None, metrics=[])
        return entries[key, version]

    for result in run_results(run):
        series = result.series
        entry = entry_for(series.case_key, series.name, series.params, series.version)
        _add_result(entry, result, notes.get(series.case_key))
    whole_cases = []
    for failure in run.failures.exclude(kind=Failure.Kind.LIMIT):
        if failure.metric:
            entry = entry_for(failure.case_key, failure.name, failure.params)
            entry.metrics.append(Metric(failure.metric, error=failure.reason))
            continue
        # An entry of its own: a repeat of the case in the same run may have succeeded.
        note = notes.get(failure.case_key) or Entry(failure.name, failure.params)
        entry = replace(note, metrics=[])
        setattr(entry, failure.kind, failure.reason)
        whole_cases.append(entry)
    told = {key for key, _ in entries} | set(map(_key, whole_cases))
    return RunDocument(
        entries=[*entries.values(), *whole_cases, *(notes[k] for k in notes if k not in told)],
        suite=run.track.suite,
        environment=run.track.environment,
        branch=run.branch or None,
        commit=_commit(run),
        base=run.base or None,
        base_ancestors=run.detail.base_ancestors,
        pull_request=run.pull_request or None,
        candidate=run.always_candidate,
        started_at=run.started_at,
        system=run.detail.system,
        log=run.detail.log or None,
    )


def _notes(run: Run) -> dict[int, Entry]:
    """By case key. They hold the names that were uploaded, which a series may since have left."""
    notes = {_key(note): note for note in unpack_notes(run.detail.notes)}
    old_names = run.track.series.filter(among("case_key", notes)).exclude(merged_into=None)
    fields = ("case_key", "merged_into__case_key", "merged_into__name", "merged_into__params")
    renamed = {
        key: replace(notes[old], name=name, params=params)
        for old, key, name, params in old_names.values_list(*fields)
    }
    # A merge of one metric leaves the case's other series under the old name.
    if renamed:
        left = run.track.series.filter(among("case_key", notes), merged_into=None)
        gone = set(old_names.values_list("case_key", flat=True))
        gone -= set(left.values_list("case_key", flat=True))
        notes = {key: note for key, note in notes.items() if key not in gone}
    return renamed | notes


def _key(entry: Entry) -> int:
    return case_key(entry.name, canonical_params(entry.params))


def _add_result(entry: Entry, result: Result, note: Entry | None) -> None:
    series, samples = result.series, unpack_floats(result.samples).tolist()
    limited = next((m for m in note.metrics if m.name == series.metric), None) if note else None
    plain_time = series.unit == "s" and series.better == "lower" and limited is None
    if plain_time and series.metric == "wall_time":
        entry.wall_time, entry.samples = result.value, samples
    elif plain_time and series.metric == "cpu_time" and not samples:
        entry.cpu_time = result.value
    else:
        better: Any = series.better
        metric = Metric(series.metric, result.value, series.unit, better, samples)
        if limited:
            scale = parse_unit(limited.unit).scale
            metric.min_value, metric.max_value = (
                None if limit is None else limit * scale
                for limit in (limited.min_value, limited.max_value)
            )
        entry.metrics.append(metric)


def _commit(run: Run) -> Commit | None:
    if (revision := run.revision) is None:
        return None
    author, message = revision.author, revision.message
    return Commit(revision.commit, revision.parents, revision.time, author or None, message or None)
