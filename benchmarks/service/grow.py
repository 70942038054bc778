"""Adds suites to the benchmark's project. It runs inside `perfdb manage shell`.

Each suite's first run is ingested, and the rest are copied into the same tables, ten suites at a
time and in the order of a real history, which is ten times quicker. All are then analysed as usual.
"""

import numpy as np
from django.db import connection

from benchmarks.service import workload
from benchmarks.service.bare import binary_rows, copy_binary
from perfdb.measure.codec import to_document
from perfdb.projects.models import Project
from perfdb.results.ingest import Upload, ingest
from perfdb.results.models import Run, RunDetail, RunValues
from perfdb.results.packing import pack_values
from perfdb.results.reanalysis import reanalyze

SUITES_AT_ONCE = 10
COPY = "COPY results_result (run_id, value, series_id, samples) FROM STDIN (FORMAT BINARY)"


def grow(results: int) -> None:
    """To this many results, in whole suites."""
    suites = range(1, round(results / (workload.SERIES * workload.RUNS)))
    for start in range(0, len(suites), SUITES_AT_ONCE):
        add_suites(suites[start : start + SUITES_AT_ONCE])


def add_suites(suites: range) -> None:
    project = Project.objects.get()
    documents = [to_document(workload.document(suite, 0)) for suite in suites]
    tracks = [run.track for run in ingest(project, Upload(documents, imported=True)).runs]
    ids = {}
    for track in tracks:
        by_name = dict(track.series.values_list("name", "id"))
        ids[track] = [by_name[name] for name in workload.NAMES]
    for number in range(1, workload.RUNS):
        template = Run.objects.filter(revision__commit=workload.commit_id(number)).values().first()
        template |= {"id": None, "fingerprint": "", "upload_key": ""}
        runs = Run.objects.bulk_create(Run(**template | {"track_id": t.pk}) for t in tracks)
        blocks, values = [], []
        for suite, track, run in zip(suites, tracks, runs, strict=True):
            samples = workload.samples(suite, number)
            blocks.append(binary_rows(run.pk, np.array(ids[track]), samples))
            medians = dict(zip(ids[track], np.median(samples, axis=1).tolist(), strict=True))
            values.append(RunValues(run=run, **pack_values(medians)))
        copy_binary(connection.cursor(), COPY, blocks)
        RunValues.objects.bulk_create(values)
        RunDetail.objects.bulk_create(RunDetail(run=run, notes=b"") for run in runs)
    reanalyze(track.pk for track in tracks)
