"""Times each function of perfdb/results/bulk.py against the ORM's way to do the same.

    python -m benchmarks.raw_sql [--rows N]

It starts a PostgreSQL server of its own. Raw SQL that is not clearly faster should go.
"""

import argparse
import os
import statistics
import tempfile
import time

import django

from testbed.servers import Postgres

ROUNDS = 7


def seconds(call):
    from django.db import transaction

    with transaction.atomic():
        start = time.perf_counter()
        call()
        elapsed = time.perf_counter() - start
        transaction.set_rollback(True)
    return elapsed


def compare(name, raw, orm):
    times = [(seconds(raw), seconds(orm)) for _ in range(ROUNDS)]
    ours, theirs = (1000 * statistics.median(each) for each in zip(*times, strict=True))
    print(f"| `{name}` | {ours:,.1f} ms | {theirs:,.1f} ms | {theirs / ours:.1f} |", flush=True)


def measure(count):
    from django.core.management import call_command

    from perfdb.measure.document import Entry, RunDocument
    from perfdb.projects.models import Project
    from perfdb.results import bulk
    from perfdb.results.ingest import Upload, ingest
    from perfdb.results.models import Result, Series, Summary

    call_command("migrate", verbosity=0)
    entries = [Entry(f"case {n}", samples=[1.0, 1.1, 1.2, 1.3, 1.4]) for n in range(count)]
    ingest(Project.objects.create(slug="bench"), Upload([RunDocument(entries)]))
    series = list(Series.objects.all())
    ids = [each.pk for each in series]
    stored = Result.objects.values_list("series", "run", "value", "samples")
    results = [(pk, run + 1, value, bytes(samples)) for pk, run, value, samples in stored]
    summaries = [(pk, 9, 1.0, None, 1.0, 0.1, 0.2, b"", "", bytes(160)) for pk in ids]
    fields = [field.name for field in Summary._meta.concrete_fields[1:]]
    upsert = {"update_conflicts": True, "unique_fields": ["series"], "update_fields": fields}
    saved = [field.name for field in Series._meta.concrete_fields[1:]]

    print("| Function | Raw | ORM | Times as fast |\n|---|---|---|---|")
    compare(
        "among",
        lambda: Series.objects.filter(bulk.among("id", ids)).count(),
        lambda: Series.objects.filter(id__in=ids).count(),
    )
    compare("fetch_rows", lambda: bulk.fetch_rows(stored.all()), lambda: list(stored.all()))
    compare(
        "insert_rows",
        lambda: bulk.insert_rows(Result, results),
        lambda: Result.objects.bulk_create(
            Result(series_id=pk, run_id=run, value=value, samples=samples)
            for pk, run, value, samples in results
        ),
    )
    compare(
        "upsert_rows",
        lambda: bulk.upsert_rows(Summary, summaries),
        lambda: Summary.objects.bulk_create([Summary(*row) for row in summaries], **upsert),
    )
    compare(
        "save_all", lambda: bulk.save_all(series), lambda: Series.objects.bulk_update(series, saved)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1000)
    rows = parser.parse_args().rows
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        os.environ.update(DATABASE_URL=postgres.url(), REDIS_URL="", PERFDB_DATA=folder)
        os.environ["DJANGO_SETTINGS_MODULE"] = "perfdb.server.settings"
        django.setup()
        measure(rows)


if __name__ == "__main__":
    main()
