"""perfdb under gunicorn, with its analysis worker on Redis."""

import json
import time
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import httpx
import psutil
import psycopg

from benchmarks.service import workload
from testbed.servers import wait_for
from testbed.service import Service

RUNS_AN_IMPORT = 20


class Perfdb:
    def __init__(self, folder: Path, url: str, redis_url: str, token: str = "") -> None:
        self.url = url
        self.service = Service(
            folder, DATABASE_URL=url, REDIS_URL=redis_url, PERFDB_TICK_SECONDS="60"
        )
        self.service.run("manage", "migrate")
        self.token = token or self.service.new_project("bench", "admin")[0]
        self.api = self.service.api("bench", self.token)
        self.connection = psycopg.connect(url, autocommit=True)
        self.service.start_server()

    def close(self) -> None:
        self.connection.close()
        self.service.__exit__()

    def fill(self, suite: int = 0, runs: int = workload.RUNS, shape=None) -> None:
        """Through the API, in batches, as `perfdb import` does."""
        shape = shape or (lambda suite, number: [workload.document(suite, number)])
        for first in range(0, runs, RUNS_AN_IMPORT):
            batch = [d for n in range(first, runs)[:RUNS_AN_IMPORT] for d in shape(suite, n)]
            self.api.send("runs/?import=true", batch)
        self.settle()

    def grow(self, results: int) -> None:
        self.service.shell(f"from benchmarks.service.grow import grow; grow({results})")
        self.settle()

    def settle(self) -> None:
        waiting = "SELECT 1 FROM results_run WHERE NOT analyzed"
        waiting += " UNION SELECT 1 FROM results_track WHERE stale"
        wait_for(lambda: not self.connection.execute(waiting).fetchone(), "analysis", seconds=3600)
        self.series = [each["id"] for each in self.api.list("series/", suite="suite-0")]
        self.runs = sorted(each["id"] for each in self.api.list("runs/", suite="suite-0"))

    def prepare(self, number: int, *, analysed: bool, suite: int = 0):
        return self.prepare_documents([workload.document(suite, number)], analysed=analysed)

    def prepare_documents(self, documents: list[dict], *, analysed: bool):
        """One upload each. A candidate counts as analysed when its verdict has been read."""
        bodies = list(map(json.dumps, documents))
        waiting = "SELECT 1 FROM results_run WHERE id = ANY(%s) AND NOT analyzed"

        def store() -> None:
            ids = []
            for body in bodies:
                response = self.api.post("runs/", content=body)
                assert response.status_code == 201, response.text
                ids.append(response.json()["id"])
                if analysed and response.json()["kind"] == "candidate":
                    self.api.get(f"runs/{ids[-1]}/comparison/").raise_for_status()
            while analysed and self.connection.execute(waiting, [ids]).fetchone():
                time.sleep(0.005)

        return store

    def results(self) -> int:
        return self.connection.execute("SELECT sum(result_count) FROM results_run").fetchone()[0]

    def nothing(self, _: int) -> None:
        """The least that any request costs: no token, and no database."""
        self.api.get(f"{self.service.url}/healthz").raise_for_status()

    def history(self, index: int) -> None:
        response = self.api.get(f"series/{self.series[index]}/history/")
        assert response.status_code == 200 and response.content.count(b"commit") >= workload.RUNS

    def compare(self, number: int) -> None:
        before, after = (f"run:{self.runs[n]}" for n in (number - 1, number))
        response = self.api.get("compare/", params={"before": before, "after": after})
        assert response.status_code == 200 and response.content.count(b"metric") >= workload.SERIES

    @contextmanager
    def without_analysis(self):
        self.service.stop("analysis")
        yield
        self.service.start("analysis")
        self.settle()

    @cached_property
    def dashboard(self) -> int:
        kinds = ["history", "grid"] * 12
        panels = [{"kind": k, "suite": "suite-0", "q": f"module_{n}."} for n, k in enumerate(kinds)]
        return self.api.send("dashboards/", {"title": "24 panels", "panels": panels})["id"]

    def pages(self) -> dict[str, str]:
        run, alert = self.runs[500], self.api.get("alerts/?limit=1").json()["results"][0]["id"]
        paths = {
            "overview": "",
            "alerts": "alerts/",
            "alert": f"alerts/{alert}/",
            "benchmarks": "benchmarks/",
            # Each of these shows the same number of rows at both sizes.
            "search with many hits": "benchmarks/?q=benchmark_7",
            "search with 11 hits": "benchmarks/?q=benchmark_77+suite-0",
            "series": f"series/{self.series[7]}/",
            "series, chart data": f"series/{self.series[7]}/chart.json",
            "runs": "runs/",
            "run": f"runs/{run}/",
            "comparison": f"runs/{run}/comparison/",
            "benchmark": "benchmark/?suite=suite-0&name=module_0.benchmark_7",
            "dashboard": f"dashboards/{self.dashboard}/",
            "report": "report/?period=all-time&suite=suite-0",
            "health": "health/?suite=suite-0",
            "fleet": "fleet/",
            "settings": "settings/",
        }
        return {"projects": "/"} | {name: f"/p/bench/{path}" for name, path in paths.items()}

    def prepare_page(self, name: str):
        url = self.service.url + self.pages()[name]
        return lambda _: lambda: self.api.get(url).raise_for_status()

    def export(self) -> None:
        with httpx.stream(
            "GET",
            f"{self.service.url}/api/v1/projects/bench/export/",
            headers=self.api.headers,
            timeout=600,
        ) as response:
            assert (
                sum(map(len, response.raise_for_status().iter_raw()))
                > 40 * workload.RUNS * workload.SERIES
            )


def web_peak_bytes(service: Service) -> int:
    """The most that any web process has ever had resident."""
    master = psutil.Process(service.processes["web"].pid)
    reports = (Path(f"/proc/{p.pid}/status").read_text() for p in [master, *master.children()])
    return max(int(text.partition("VmHWM:")[2].split()[0]) for text in reports) * 1024
