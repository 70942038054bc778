"""LNT under gunicorn, from an environment of its own, with a schema of one metric."""

import json
import subprocess
from pathlib import Path

import httpx
import psycopg

from benchmarks.service import workload
from testbed.servers import HOST, free_port, kill_tree, listens, wait_for

SCHEMA = """\
format_version: '2'
name: bench
metrics:
- {name: execution_time, type: Real, unit: seconds, unit_abbrev: s}
run_fields:
- {name: llvm_project_revision, order: true}
machine_fields:
- {name: hardware}
"""


class Lnt:
    def __init__(self, environment: Path, folder: Path, url: str) -> None:
        self.url, port = url, free_port()
        server, _, database = url.replace("postgres:", "postgresql:", 1).rpartition("/")
        create = [environment / "bin/lnt", "create", folder, "--api-auth-token=benchmark"]
        create += [f"--db-dir={server}", f"--default-db={database}"]
        subprocess.run(create, check=True, capture_output=True)
        (folder / "schemas/bench.yaml").write_text(SCHEMA)
        (folder / "lnt.wsgi").rename(folder / "site_wsgi.py")
        command = [environment / "bin/gunicorn", f"--bind={HOST}:{port}", "--timeout=600"]
        command += ["--no-control-socket", "site_wsgi"]
        self.process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        self.http = httpx.Client(
            base_url=f"http://{HOST}:{port}", headers={"AuthToken": "benchmark"}, timeout=600
        )
        wait_for(lambda: listens(port), "LNT")

    def close(self) -> None:
        kill_tree(self.process)

    def fill(self) -> None:
        """The first run is posted. Posting the rest would take an hour, so they are copied in."""
        self.prepare(0)()
        with psycopg.connect(self.url) as connection:
            run = connection.execute
            run("SET session_replication_role = replica")
            tests = dict(run('SELECT "Name", "ID" FROM "bench_Test"').fetchall())
            self.tests = [tests[name] for name in workload.NAMES]
            for number in range(1, workload.RUNS):
                run(
                    'INSERT INTO "bench_Order" ("PreviousOrder", llvm_project_revision)'
                    " VALUES (%s, %s)",
                    [number, str(number)],
                )
                run(
                    'INSERT INTO "bench_Run" ("MachineID", "OrderID", "StartTime", "EndTime",'
                    ' "Parameters") VALUES (1, %s, %s, %s, %s)',
                    [number + 1, *[workload.commit_time(number)] * 2, b"[]"],
                )
            run('UPDATE "bench_Order" SET "NextOrder" = "ID" + 1 WHERE "ID" < %s', [workload.RUNS])
            target = 'COPY "bench_Sample" ("RunID", "TestID", execution_time) FROM STDIN'
            with connection.cursor().copy(target) as copy:
                for number in range(1, workload.RUNS):
                    rows = zip(self.tests, workload.samples(0, number).tolist(), strict=True)
                    lines = (f"{number + 1}\t{test}\t{s}\n" for test, row in rows for s in row)
                    copy.write("".join(lines))

    def prepare(self, number: int):
        moment = f"{workload.commit_time(number):%Y-%m-%d %H:%M:%S}"
        rows = zip(workload.NAMES, workload.samples(0, number).tolist(), strict=True)
        report = {
            "format_version": "2",
            "machine": {"name": "host"},
            "run": {"llvm_project_revision": str(number), "start_time": moment, "end_time": moment},
            "tests": [{"name": name, "execution_time": row} for name, row in rows],
        }
        body = json.dumps(report)

        def store_and_analyse() -> None:
            response = self.http.post("/api/db_default/v4/bench/runs", content=body)
            assert response.status_code == 301, response.text

        return store_and_analyse

    def history(self, index: int) -> None:
        response = self.http.get(f"/api/db_default/v4/bench/graph/1/{self.tests[index]}/0")
        assert response.status_code == 200 and response.content.count(b"runID") >= workload.RUNS

    def compare(self, number: int) -> None:
        path = f"/db_default/v4/bench/{number + 1}"
        self.http.get(path, params={"compare_to": number}).raise_for_status()

    def compare_as_text(self, number: int) -> None:
        """Its quickest view of a comparison, which lists only what changed."""
        path = f"/db_default/v4/bench/{number + 1}/text_report"
        self.http.get(path, params={"compare_to": number}).raise_for_status()
