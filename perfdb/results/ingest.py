"""Stores an upload: in one transaction, in a constant number of queries, and at most once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import prefetch_related_objects
from django.utils import timezone
from msgspec.structs import replace

from perfdb.measure import limits
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.measure.limit_checks import check_cases, check_count, check_entries
from perfdb.measure.side_by_side import SideBySide
from perfdb.projects.celery_wakeups import wake
from perfdb.projects.locks import take_lock
from perfdb.projects.models import Project
from perfdb.projects.priority import pause
from perfdb.queues.celery_app import ANALYZE
from perfdb.results import system_info
from perfdb.results.assign_series import assign_series
from perfdb.results.branch_renames import follow_rename
from perfdb.results.bulk import among, insert_rows
from perfdb.results.carry_over import carry_over
from perfdb.results.churn import note_churn
from perfdb.results.commit_order import place, run_position
from perfdb.results.earlier_imports import find_imported
from perfdb.results.early_results import claim_early, discard_early, write_early
from perfdb.results.ended_series import archive_ended
from perfdb.results.environments import Merges, continue_environments
from perfdb.results.exclusions import exclude_late_arrivals
from perfdb.results.key_rules import rename_cases, rules_by_suite
from perfdb.results.merge_series import note_merged_results
from perfdb.results.models import Failure, Result, Run, RunDetail, RunValues
from perfdb.results.packing import pack_notes, pack_values
from perfdb.results.parsed_run import ParsedRun
from perfdb.results.stale_verdicts import note_upload
from perfdb.results.tags import tag_uploaded_commits
from perfdb.results.tracks import (
    branch_of,
    find_tracks,
    settle_default_branch,
    suite_and_environment,
)

MAX_WARNINGS = 50
MAX_HOLD = timedelta(minutes=5)


@dataclass(frozen=True)
class Upload:
    documents: Sequence[RunDocument]
    digest: str = ""
    """Hash of the body and query. Without it, nothing counts as a retry."""
    key: str = ""
    """Hash of the Idempotency-Key."""
    imported: bool = False
    hold_alerts: bool = False
    """The email of an alert that it opens waits for the uploader to claim the experiment."""
    outcome: SideBySide | None = None
    """What its one run came to, measured in turns with its base."""


@dataclass(frozen=True)
class IngestResult:
    runs: list[Run]
    created: bool
    warnings: list[str] = field(default_factory=list)


def ingest(project: Project, upload: Upload) -> IngestResult:
    parsed_runs = parse_documents(project, upload.documents, upload.imported)
    key = upload.key or (upload.digest if all(parsed.is_dated for parsed in parsed_runs) else "")
    # An imported file grows between imports, so there each run is recognised by itself.
    fingerprints = [
        parsed.fingerprint() if upload.imported and parsed.is_dated else ""
        for parsed in parsed_runs
    ]
    with transaction.atomic():
        # Most runs of an import may be stored already, so its results are not written early.
        if not upload.imported:
            write_early(project, parsed_runs)
        rules_version, project = project.key_rules_version, take_lock(project.pk)
        if project.key_rules_version != rules_version:
            discard_early(parsed_runs)
            parsed_runs = parse_documents(project, upload.documents, upload.imported)
        earlier = sorted(project.runs.filter(upload_key=key), key=lambda r: r.pk) if key else []
        if earlier and earlier[0].upload_digest != upload.digest:
            raise Conflict("this key was used for an upload with other content", "Idempotency-Key")
        if earlier and not all(fingerprints):
            discard_early(parsed_runs)
            prefetch_related_objects(earlier, "track")
            tag_uploaded_commits(project, upload.documents)
            return IngestResult(earlier, created=False)
        known = find_imported(project, parsed_runs, fingerprints)
        warnings = continue_environments(project, upload.documents) if upload.imported else []
        uploaded = follow_merges(project, parsed_runs)
        carry_over(project, parsed_runs)
        shared: dict[str, Any] = {
            "upload_key": key,
            "upload_digest": upload.digest,
            "imported": upload.imported,
        }
        shared["alerts_held_until"] = timezone.now() + MAX_HOLD if upload.hold_alerts else None
        runs = {
            index: Run(fingerprint=each, uploaded_environment=uploaded[index], **shared)
            for index, each in enumerate(fingerprints)
            if index not in known
        }
        fresh = [parsed_runs[index] for index in runs]
        warnings += store_runs(project, fresh, list(runs.values())) if runs else []
        tag_uploaded_commits(project, upload.documents)
        if upload.outcome:
            runs[0].outcomes.create(side_by_side=msgspec.to_builtins(upload.outcome), uploaded=True)
        in_order = [runs.get(index) or known[index] for index in range(len(parsed_runs))]
        if upload.imported:
            # Read again, as a merge may have moved the runs that were known.
            tracks = project.runs.filter(among("id", [run.pk for run in in_order])).values("track")
            archive_ended(list(project.tracks.filter(pk__in=tracks)))
        creators = [run for index, run in runs.items() if parsed_runs[index].created_series]
        warnings = note_churn(project, creators) + warnings
    if len(warnings) > MAX_WARNINGS:
        warnings[MAX_WARNINGS:] = [f"and {len(warnings) - MAX_WARNINGS:,} more"]
    return IngestResult(in_order, bool(runs), warnings)


def parse_documents(
    project: Project, documents: Sequence[RunDocument], imported: bool = False
) -> list[ParsedRun]:
    if not documents:
        raise InvalidInput("there is no run in this upload", "body")
    check_entries([document.entries for document in documents])
    check_cases(documents)
    now, parsed_runs, results = timezone.now(), [], 0
    rules = rules_by_suite(project)
    for sent in documents:
        pause()
        own = rules.get(suite_and_environment(sent)[0])
        document = replace(sent, entries=rename_cases(own, sent.entries)) if own else sent
        parsed_runs.append(ParsedRun.of(document, now, imported))
        parsed_runs[-1].sent_entries = sent.entries if own else None
        results += len(parsed_runs[-1].measurements)
        check_count(results, limits.RESULTS, "results", "body")
    return parsed_runs


def follow_merges(project: Project, parsed_runs: list[ParsedRun]) -> list[str]:
    """Send runs where their environments were merged to. Returns the names that this replaced."""
    merges, replaced = Merges(project), []
    for parsed in parsed_runs:
        given = suite_and_environment(parsed.document)[1]
        into = merges.resolve(given)
        replaced.append(given if into != given else "")
        if into != given:
            parsed.document = replace(parsed.document, environment=into)
    return replaced


def store_runs(project: Project, parsed_runs: list[ParsedRun], runs: list[Run]) -> list[str]:
    """Returns what to tell. Hold the project's lock."""
    documents = [parsed.document for parsed in parsed_runs]
    branch_notes = settle_default_branch(project, documents) + follow_rename(project, documents)
    tracks = find_tracks(project, documents)
    commits = [(d.document.commit, d.started_at) for d in parsed_runs if d.document.commit]
    revisions = place(project, commits)
    claim_early(tracks, parsed_runs, runs)
    late = [n for n, parsed in enumerate(parsed_runs) if not parsed.early]
    assign_series(project, [tracks[n] for n in late], [parsed_runs[n] for n in late])
    for parsed, track, run in zip(parsed_runs, tracks, runs, strict=True):
        commit = parsed.document.commit
        run.project, run.track = project, track
        run.revision = revisions[commit.id] if commit else None
        _describe(run, parsed)
    Run.objects.bulk_create(runs)
    exclude_late_arrivals(project, runs)
    _store_contents(list(zip(runs, parsed_runs, strict=True)))
    if whole := [run for run in runs if not run.open_until]:
        note_upload(whole)
    for track_id in {run.track_id for run in whole if run.track.has_history}:
        wake(ANALYZE, track_id)
    notes = _hardware_changes(project, runs) + [note for d in parsed_runs for note in d.warnings()]
    return list(dict.fromkeys(branch_notes + notes))


def _describe(run: Run, parsed: ParsedRun) -> None:
    document = parsed.document
    run.commit = document.commit.id if document.commit else ""
    run.branch = branch_of(document)
    run.base = document.base or ""
    run.pull_request = str(document.pull_request or "")
    run.always_candidate = document.candidate
    run.hostname = str(document.system.get("hostname") or "")[:255]
    run.hardware = system_info.hardware(document.system)
    run.software = system_info.stable_hash(document.system)
    run.started_at = parsed.started_at
    run.position = run_position(run.revision, parsed.started_at)
    run.result_count = len(parsed.values)
    run.failure_count = sum(failure.kind != Failure.Kind.SKIPPED for failure in parsed.failures)
    run.analyzed = not (run.track.has_history or run.open_until)


def _store_contents(pairs: list[tuple[Run, ParsedRun]]) -> None:
    if late := [parsed.result_rows(run.pk) for run, parsed in pairs if not parsed.early]:
        insert_rows(Result, chain.from_iterable(late))
    note_merged_results([(run.pk, parsed.merged_names) for run, parsed in pairs])
    RunValues.objects.bulk_create(RunValues(pk=run.pk, **pack_values(d.values)) for run, d in pairs)
    details = [
        RunDetail(
            run_id=run.pk,
            # Through msgspec, NaN becomes null, which is all that a JSON column takes.
            system=msgspec.json.decode(msgspec.json.encode(parsed.document.system)),
            base_ancestors=parsed.document.base_ancestors,
            log=(parsed.document.log or "")[-limits.LOG_CHARS :],
            notes=pack_notes(parsed.notes()),
            has_disturbed=any(entry.disturbed for entry in parsed.document.entries),
        )
        for run, parsed in pairs
    ]
    RunDetail.objects.bulk_create(details)
    for run, parsed in pairs:
        for failure in parsed.failures:
            failure.run = run
    Failure.objects.bulk_create(failure for _, parsed in pairs for failure in parsed.failures)


def _hardware_changes(project: Project, runs: list[Run]) -> list[str]:
    """Point out runs whose CPU or GPU model is new to their environment."""
    latest = {run.track.environment: run for run in runs if run.hardware}
    if not latest:
        return []
    tracks = project.tracks.filter(among("environment", latest)).exclude(branch="")
    known = dict(tracks.exclude(hardware="").values_list("environment", "hardware"))
    notes = []
    for environment, run in latest.items():
        was = known.get(environment, run.hardware)
        if was != run.hardware:
            notes.append(
                f"environment {environment!r} ran on {was}, but this run on {run.hardware}; "
                "a pool of similar machines may share an environment, but unlike ones should not"
            )
        if run.track.has_history and known.get(environment) != run.hardware:
            tracks.filter(environment=environment).update(hardware=run.hardware)
    return notes
