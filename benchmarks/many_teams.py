"""Time a pull request's gate while sixteen uploaders and an import keep the service busy.

python -m benchmarks.many_teams [--embedded]
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, takewhile
from pathlib import Path

import httpx
import msgspec
import numpy as np

from benchmarks.service import workload
from benchmarks.service.ours import RUNS_AN_IMPORT, web_peak_bytes
from testbed.servers import Postgres, Redis, wait_for
from testbed.service import Remote, Service

PROJECTS, UPLOADERS = 4, 16
HISTORY_RUNS, QUIET_GATES = 120, 60
# Between one pull request and the next.
GAP_SECONDS = 0.3
MAX_SLOWDOWN = 3


def post(api: Remote, body: object, query: str = "") -> httpx.Response:
    return api.post(f"runs/{query}", content=msgspec.json.encode(body))


def import_runs(api: Remote, suite: int, runs: int) -> Counter[int]:
    batches = (range(runs)[start:][:RUNS_AN_IMPORT] for start in range(0, runs, RUNS_AN_IMPORT))
    bodies = ([workload.document(suite, number) for number in batch] for batch in batches)
    return Counter(post(api, body, "?import=true").status_code for body in bodies)


def make_load(url: str, tokens: list[str]) -> tuple[Counter[int], Counter[int]]:
    """The statuses of the import, and of the uploads that went on until it was over."""
    # It stands for other machines, so it leaves the cores to the service where it can.
    os.nice(10)
    done = threading.Event()

    def team(number: int) -> Remote:
        return Remote(f"{url}/api/v1/projects/team-{number}/", tokens[number])

    def upload(uploader: int) -> Counter[int]:
        api = team(uploader % PROJECTS)
        numbers = takewhile(lambda _: not done.is_set(), count())
        return Counter(post(api, workload.document(2 + uploader, n)).status_code for n in numbers)

    with ThreadPoolExecutor(UPLOADERS) as pool:
        uploads = pool.map(upload, range(UPLOADERS))
        try:
            imports = import_runs(team(1), 1, workload.RUNS)
        finally:
            done.set()
        return imports, sum(uploads, Counter())


def time_gate(api: Remote, number: int) -> float:
    """From the start of a candidate's upload to its verdict."""
    body = msgspec.json.encode(workload.candidate(0, HISTORY_RUNS - 1, number))
    time.sleep(GAP_SECONDS)
    start = time.perf_counter()
    pk = api.post("runs/", content=body).raise_for_status().json()["id"]
    api.get(f"runs/{pk}/comparison/").raise_for_status()
    return time.perf_counter() - start


def describe(times: list[float]) -> str:
    median, high, most = np.percentile(times, [50, 95, 100]) * 1000
    return f"{len(times)} gates: median {median:.0f} ms, 95% {high:.0f} ms, at most {most:.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedded", action="store_true", help="on SQLite and files")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, variables = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if not options.embedded:
            variables["DATABASE_URL"] = stack.enter_context(Postgres(fsync=True)).new_database()
            variables["REDIS_URL"] = stack.enter_context(Redis()).url
        service = stack.enter_context(Service(folder, PERFDB_TICK_SECONDS="60", **variables))
        service.run("manage", "migrate")
        tokens = [service.new_project(f"team-{n}", "admin")[0] for n in range(PROJECTS)]
        service.start_server()
        api, numbers = service.api("team-0", tokens[0]), count()
        import_runs(api, 0, HISTORY_RUNS)
        wait_for(lambda: all(run["analyzed"] for run in api.list("runs/")), "analysis")

        quiet = [time_gate(api, next(numbers)) for _ in range(QUIET_GATES + 1)][1:]
        busy, start = [], time.perf_counter()
        load = stack.enter_context(ProcessPoolExecutor(1)).submit(make_load, service.url, tokens)
        while not load.done():
            busy.append(time_gate(api, next(numbers)))
        peak = web_peak_bytes(service) / 1e6
        seconds, (imports, uploads) = time.perf_counter() - start, load.result()

    failed = sum(n for status, n in (imports + uploads).items() if status != 201)
    slowdown = np.percentile(busy, 95) / np.percentile(quiet, 95)
    print(f"quiet: {describe(quiet)}\nbusy:  {describe(busy)}, {slowdown:.2f} x quiet")
    print(f"in {seconds:.0f} s: the import, and {uploads.total():,} uploads; {failed} failed")
    print(f"the web process peaked at {peak:.0f} MB")
    sys.exit(bool(failed or (slowdown > MAX_SLOWDOWN and not options.embedded)))


if __name__ == "__main__":
    main()
