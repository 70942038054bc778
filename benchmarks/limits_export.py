"""Measures the memory and CPU time of an export from PostgreSQL, and of importing it as a copy.

python -m benchmarks.limits_export [--results N]
"""

import argparse
import os
import tempfile
from pathlib import Path

import psycopg

from testbed.servers import Postgres
from testbed.service import Service

SERIES = 1_000
FIRST_RUN = f"""
from perfdb.measure.document import Entry, RunDocument
from perfdb.results.ingest import Upload, ingest

entries = [Entry(f"case-{{n}}", samples=[n / 7] * 5) for n in range({SERIES})]
ingest(Project.objects.create(slug="big"), Upload([RunDocument(entries)]))
"""
# Each table's rows for run 1 are repeated under the other ids.
COPY = """
INSERT INTO {table} SELECT (jsonb_populate_record(first, jsonb_build_object('{key}', n))).*
FROM {table} AS first, generate_series(2, {runs}) AS n
"""
RESULTS = """
INSERT INTO results_result (series_id, run_id, value, samples)
SELECT series_id, n, random(), samples FROM results_result, generate_series(2, {runs}) AS n
"""


def measure(service, *arguments):
    _, status, usage = os.wait4(service.start("command", "manage", *arguments).pid, 0)
    del service.processes["command"]
    assert status == 0, service.log("command")
    seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{arguments[0]}: {seconds:.0f} s of CPU, {peak:.0f} MiB at its peak", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--results", type=int, default=10_000_000)
    runs = parser.parse_args().results // SERIES
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        Service(folder, DATABASE_URL=postgres.url()) as service,
        psycopg.connect(postgres.url(), autocommit=True) as database,
    ):
        service.run("manage", "migrate")
        service.shell(FIRST_RUN)
        for table, key in [("run", "id"), ("runvalues", "run_id"), ("rundetail", "run_id")]:
            database.execute(COPY.format(table=f"results_{table}", key=key, runs=runs))
        database.execute(f"SELECT setval('results_run_id_seq', {runs})")
        database.execute(RESULTS.format(runs=runs))
        database.execute("ANALYZE")
        file = str(Path(folder, "big.jsonl.gz"))
        measure(service, "export_project", "big", file)
        measure(service, "import_project", file, "--slug=copy")
        (count,) = database.execute("SELECT count(*) FROM results_result").fetchone()
        assert count == 2 * runs * SERIES
        print(f"{runs * SERIES:,} results were copied")


if __name__ == "__main__":
    main()
