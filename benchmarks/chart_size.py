"""Measures what a history chart loads, at two lengths of history.

    python -m benchmarks.chart_size [POINTS...]

Each history has five samples a point, a commit message, a step and a spike every thousand points.
The zoom is to the middle tenth.
"""

import hashlib
import random
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta

from testbed.servers import wait_for
from testbed.service import Service

START = datetime(2020, 1, 1, tzinfo=UTC)
RUNS_AT_ONCE = 1_000
ROUNDS = 5


def document(number, points, chance):
    level = (1.3 if number > points / 2 else 1.0) * (2 if number % 1000 == 500 else 1) / 1000
    value = level * chance.gauss(1, 0.01)
    commit = {
        "id": hashlib.sha1(str(number).encode()).hexdigest(),
        "time": (START + timedelta(hours=number)).isoformat(),
        "message": f"Change number {number} of the parser",
    }
    entry = {"name": "parse", "samples": [value * chance.gauss(1, 0.01) for _ in range(5)]}
    return {"branch": "main", "commit": commit, "entries": [entry]}


def fetch(api, address):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        answer = api.get(address).raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    return f"{len(answer.content) / 1000:,.0f} kB in {statistics.median(times):,.0f} ms"


def measure(service, points):
    slug, chance = f"points-{points}", random.Random(0)
    api = service.api(slug, *service.new_project(slug, "admin"))
    runs = []
    for first in range(0, points, RUNS_AT_ONCE):
        numbers = range(first, min(first + RUNS_AT_ONCE, points))
        stored = api.send("runs/?import=true", [document(n, points, chance) for n in numbers])
        runs += [each["id"] for each in stored["runs"]]
    wait_for(lambda: api.get(f"runs/{runs[-1]}/").json()["analyzed"], "analysis")
    address = f"{api.list('series/')[0]['url']}chart.json"
    zoom = f"?from={runs[points * 45 // 100]}&to={runs[points * 55 // 100]}"
    print(f"| {points:,} | {fetch(api, address)} | {fetch(api, address + zoom)} |", flush=True)


def main():
    with tempfile.TemporaryDirectory() as folder, Service(folder) as service:
        service.run("manage", "migrate")
        service.start_server()
        print("| Points | Whole | Zoomed |\n|---|---|---|")
        for points in map(int, sys.argv[1:] or (2_000, 20_000)):
            measure(service, points)


if __name__ == "__main__":
    main()
