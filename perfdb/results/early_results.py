"""Writes an upload's results before it takes the project's lock, so that uploads overlap.

This is the part of an upload that grows with its size. The rows have no enforced foreign keys, so
they lock nothing, and nobody sees them before the upload commits. If the run's series have changed
by the time it has the lock, the rows are deleted and written as usual.
"""

from collections.abc import Sequence
from itertools import chain

from django.db import connection

from perfdb.projects.models import Project
from perfdb.results import series_cache
from perfdb.results.assign_series import look_up_series
from perfdb.results.bulk import among, insert_rows, reserve_ids
from perfdb.results.models import Result, Run, Track
from perfdb.results.parsed_run import EarlyWrite, ParsedRun
from perfdb.results.tracks import stored_tracks


def write_early(project: Project, parsed_runs: Sequence[ParsedRun]) -> None:
    """For the runs whose series all exist. It must run in the upload's transaction."""
    # SQLite has one writer at a time anyway.
    if connection.vendor != "postgresql":
        return
    found = zip(stored_tracks(project, [p.document for p in parsed_runs]), parsed_runs, strict=True)
    pairs = [(track, parsed) for track, parsed in found if track and parsed.measurements]
    cached = series_cache.get([track for track, _ in pairs], [parsed for _, parsed in pairs])
    missed = [pair for pair, ids in zip(pairs, cached, strict=True) if not ids]
    looked_up = iter(look_up_series(missed))
    known = [
        (track, parsed, ids, bool(hit))
        for (track, parsed), hit in zip(pairs, cached, strict=True)
        if (ids := hit or next(looked_up))
    ]
    if not known:
        return
    for (track, parsed, ids, hit), run_id in zip(known, reserve_ids(Run, len(known)), strict=True):
        parsed.keep_all(ids)
        parsed.early = EarlyWrite(run_id, track.pk, track.series_version, hit)
    rows = (parsed.result_rows(parsed.early.run_id) for parsed in parsed_runs if parsed.early)
    insert_rows(Result, chain.from_iterable(rows))


def claim_early(
    tracks: Sequence[Track], parsed_runs: Sequence[ParsedRun], runs: Sequence[Run]
) -> None:
    """Give each run the id of its early results, if they still hold. Hold the project's lock."""
    to_cache: dict[int, ParsedRun] = {}
    for track, parsed, run in zip(tracks, parsed_runs, runs, strict=True):
        if not (early := parsed.early):
            continue
        if (early.track_id, early.series_version) == (track.pk, track.series_version):
            run.pk = early.run_id
            to_cache |= {} if early.cached else {track.pk: parsed}
        else:
            discard_early([parsed])
    series_cache.store(to_cache)


def discard_early(parsed_runs: Sequence[ParsedRun]) -> None:
    for parsed in parsed_runs:
        if parsed.early:
            Result.objects.filter(among("series", parsed.values), run=parsed.early.run_id).delete()
            parsed.early, parsed.values, parsed.samples = None, {}, []
