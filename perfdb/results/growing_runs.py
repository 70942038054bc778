"""Runs whose results arrive one request at a time, from clients that retry blindly."""

import hashlib
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from perfdb.measure import limits
from perfdb.measure.document import RunDocument
from perfdb.measure.limit_checks import check_count
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.queues.celery_app import ANALYZE
from perfdb.results.assign_series import assign_series
from perfdb.results.bulk import among, insert_rows
from perfdb.results.churn import note_churn
from perfdb.results.ingest import follow_merges, parse_documents, store_runs
from perfdb.results.models import Failure, Result, Run, RunDetail, RunValues, Series, Track
from perfdb.results.packing import pack_notes, pack_values, unpack_notes, unpack_values
from perfdb.results.parsed_run import ParsedRun
from perfdb.results.stale_verdicts import note_upload

# A retry is of one of the last few runs that share its key.
RECENT_RUNS = 20


def add_results(
    project: Project, parts: Sequence[tuple[str, RunDocument]], quiet: timedelta | None = None
) -> list[Run]:
    """Each part joins the newest run of its key, unless that run has measured its cases already.

    With `quiet`, a run is neither analysed nor judged until nothing has joined it for that long.
    """
    documents, rules_version = [document for _, document in parts], project.key_rules_version
    parsed_runs = parse_documents(project, documents)
    open_until = timezone.now() + quiet if quiet else None
    stored = []
    with locked(project.pk) as project:
        if project.key_rules_version != rules_version:
            parsed_runs = parse_documents(project, documents)
        for (name, _), parsed in zip(parts, parsed_runs, strict=True):
            key = hashlib.sha256(f"parts:{name}".encode()).hexdigest()
            runs = project.runs.filter(upload_key=key).select_related("track", "packed")
            recent = list(runs.order_by("-id")[:RECENT_RUNS])
            held = [_held(run, parsed) for run in recent]
            if retried := [run for run, own in zip(recent, held, strict=True) if all(own)]:
                stored.append(retried[0])
            elif recent and all(each is None for each in held[0]):
                stored.append(_append(project, recent[0], parsed, open_until is not None))
                Run.objects.filter(pk=recent[0].pk).update(open_until=open_until)
            else:
                (uploaded,) = follow_merges(project, [parsed])
                stored.append(
                    Run(upload_key=key, open_until=open_until, uploaded_environment=uploaded)
                )
                store_runs(project, [parsed], stored[-1:])
        pairs = zip(stored, parsed_runs, strict=True)
        note_churn(project, [run for run, parsed in pairs if parsed.created_series])
    return stored


def close_quiet_runs() -> None:
    quiet = Run.objects.filter(open_until__lte=timezone.now())
    for project_id in set(quiet.values_list("project", flat=True)):
        with locked(project_id):
            runs = list(quiet.filter(project=project_id).select_related("track"))
            closed = Run.objects.filter(among("id", [run.pk for run in runs]))
            closed.update(open_until=None)
            closed.filter(track__branch="").update(analyzed=True)
            for run in runs:
                run.open_until = None
                _announce(run)


def _held(run: Run, parsed: ParsedRun) -> list[bool | None]:
    """For each result and failure: whether the run has the same, or None if it lacks the case."""
    values = _values(run)
    series = Series.objects.filter(among("key", parsed.keys), track=run.track)
    rows = series.values_list("key", "id", "merged_into")
    stored = {key: values[into or pk] for key, pk, into in rows if (into or pk) in values}
    cases = {failure.case_key for failure in parsed.failures}
    failed = dict(run.failures.filter(among("case_key", cases)).values_list("case_key", "reason"))
    return [
        *(
            stored[key] == each.value if key in stored else None
            for key, each in zip(parsed.keys, parsed.measurements, strict=True)
        ),
        *(
            failed[f.case_key] == f.reason if f.case_key in failed else None
            for f in parsed.failures
        ),
    ]


def _values(run: Run) -> dict[int, float]:
    return unpack_values(run.packed.series_ids, run.packed.numbers)


def _append(project: Project, run: Run, parsed: ParsedRun, stays_open: bool) -> Run:
    assign_series(project, [run.track], [parsed])
    values = _values(run) | parsed.values
    run.result_count = len(values)
    run.failure_count += sum(failure.kind != Failure.Kind.SKIPPED for failure in parsed.failures)
    check_count(run.result_count + run.failure_count, limits.ENTRIES, "results in one run")
    rows = zip(parsed.values.items(), parsed.samples, strict=True)
    insert_rows(Result, ((pk, run.pk, value, samples) for (pk, value), samples in rows))
    RunValues.objects.filter(run=run).update(**pack_values(values))
    for failure in parsed.failures:
        failure.run = run
    Failure.objects.bulk_create(parsed.failures)
    if notes := parsed.notes():
        RunDetail.objects.filter(run=run).update(
            notes=pack_notes(unpack_notes(run.detail.notes) + notes)
        )
    run.analyzed = not (run.track.has_history or stays_open)
    run.save(update_fields=["result_count", "failure_count", "analyzed"])
    # An analysis that is under way has not seen these results, and must not mark them as seen.
    Track.objects.filter(pk=run.track_id).update(version=F("version") + 1)
    if not stays_open:
        _announce(run)
    return run


def _announce(run: Run) -> None:
    note_upload([run])
    if run.track.has_history:
        wake(ANALYZE, run.track_id)
