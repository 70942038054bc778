"""The measurements. They run inside `perfdb manage shell`, and call the service directly."""

import hashlib
import multiprocessing
import random
import statistics
import time
import tracemalloc
from datetime import UTC, datetime, timedelta

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from perfdb.alerts.analysis import analyze_track
from perfdb.maintenance import retention as retention_sweeps
from perfdb.projects.models import Project
from perfdb.projects.tokens import create_token
from perfdb.results.models import Series

START = datetime(2020, 1, 1, tzinfo=UTC)
ROUNDS = 5
RESULTS_AN_UPLOAD = 20_000
chance = random.Random(0)


class Api:
    def __init__(self, slug):
        self.project = Project.objects.create(slug=slug)
        token = create_token(self.project, "admin")[1]
        self.client = Client(headers={"Authorization": f"Bearer {token}", "Host": "127.0.0.1"})
        self.root = f"/api/v1/projects/{slug}/"

    def post(self, path, body):
        answer = self.client.post(self.root + path, body, "application/json")
        assert answer.status_code < 300, answer.content
        return answer.json()

    def size(self, path):
        answer = self.client.get(path if path.startswith("/") else self.root + path)
        assert answer.status_code == 200, answer.status_code
        return sum(map(len, answer.streaming_content if answer.streaming else [answer.content]))

    def store(self, documents):
        """Returns the runs' ids."""
        step = min(1_000, max(1, RESULTS_AN_UPLOAD // len(documents[0]["entries"])))
        for first in range(0, len(documents), step):
            self.post("runs/", documents[first : first + step])
        self.analyze()
        return list(self.project.runs.order_by("id").values_list("id", flat=True))

    def analyze(self):
        for track in self.project.tracks.exclude(branch=""):
            analyze_track(track.pk)
        if connection.vendor == "postgresql":
            connection.cursor().execute("ANALYZE")

    def cost(self, path, rounds=ROUNDS):
        seconds = min(timed(self.size, path) for _ in range(rounds))
        tracemalloc.start()
        with CaptureQueriesContext(connection) as queries:
            size = self.size(path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return (
            f"{size / 1e3:,.0f} kB, {1e3 * seconds:,.0f} ms, {peak / 1e6:.1f} MB of memory, "
            f"{len(queries)} queries"
        )


def timed(function, *arguments, clock=time.perf_counter):
    start = clock()
    function(*arguments)
    return clock() - start


def commit_id(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def document(number, series, level=1.0, params=None, **fields):
    commit = {
        "id": commit_id(number),
        "parents": [commit_id(number - 1)],
        "time": (START + timedelta(hours=number)).isoformat(),
        "message": f"Change number {number} of the parser",
    }
    entries = [
        {"name": f"op_{n}", "params": params or {}, "samples": samples(level / 1000)}
        for n in range(series)
    ]
    return {"branch": "main", "commit": commit, "entries": entries} | fields


def samples(level):
    value = level * chance.gauss(1, 0.01)
    return [value * chance.gauss(1, 0.01) for _ in range(5)]


def alert(api, series):
    """One alert on all of the series. Each slows by an amount of its own."""
    documents = [document(n, series) for n in range(30)]
    for each in documents[20:]:
        for n, entry in enumerate(each["entries"]):
            entry["samples"] = samples((1.5 + n / series) / 1000)
    api.store(documents)
    widest = api.project.alerts.latest("breadth")
    yield f"{widest.breadth:,} series in the alert"
    yield f"list {api.cost('alerts/')}"
    yield f"detail {api.cost(f'alerts/{widest.pk}/')}"
    yield f"page {api.cost(f'/p/{api.project.slug}/alerts/{widest.pk}/')}"


def chart(api, points):
    """A step, and a spike every thousand points. The zoom is to the middle tenth."""
    levels = [(1.3 if n > points / 2 else 1) * (2 if n % 1000 == 500 else 1) for n in range(points)]
    runs = api.store([document(n, 1, level) for n, level in enumerate(levels)])
    series = Series.objects.get(track__project=api.project)
    address = f"/p/{api.project.slug}/series/{series.pk}/chart.json"
    yield f"whole {api.cost(address)}"
    zoom = f"?from={runs[points * 45 // 100]}&to={runs[points * 55 // 100]}"
    yield f"zoomed {api.cost(address + zoom)}"


def newest_first(api, runs):
    """Runs of 20 series, with parents and no dates. The oldest ten come and are analysed singly."""
    documents = [document(number, 20) for number in range(runs, 0, -1)]
    for each in documents:
        del each["commit"]["time"]
    api.store(documents[:-10])
    uploads, analyses = [], []
    for each in documents[-10:]:
        uploads.append(timed(api.post, "runs/", each, clock=time.process_time))
        analyses.append(timed(analyze_track, api.project.tracks.get().pk, clock=time.process_time))
    for name, times in {"upload": uploads, "analysis": analyses}.items():
        yield f"{name} {1e3 * statistics.median(times):.0f} ms of CPU"


def retention(api, candidates):
    """Candidates of 100 series, in pull requests of four commits. Another process sweeps."""
    api.store([document(n, 100) for n in range(1, 21)])
    documents = [document(1000 + n, 100, base=commit_id(20)) for n in range(candidates)]
    for each in documents[::4]:
        each["commit"]["parents"] = [commit_id(20)]
    api.store(documents)
    api.project.runs.update(received_at=timezone.now() - timedelta(days=40))
    Project.objects.filter(pk=api.project.pk).update(keep_candidates_days=30)

    def sweep():
        while api.project.runs.filter(track__branch="").exists():
            retention_sweeps.sweep()

    quiet = [timed(api.post, "runs/", document(n, 100)) for n in range(21, 41)]
    connection.close()
    if connection.vendor == "postgresql":
        connection.close_pool()
    sweeper, waits = multiprocessing.get_context("fork").Process(target=sweep), []
    start = time.perf_counter()
    sweeper.start()
    while sweeper.is_alive():
        waits.append(timed(api.post, "runs/", document(41 + len(waits), 100, commit=None)))
        sweeper.join(0.1)
    assert sweeper.exitcode == 0
    yield f"swept in {time.perf_counter() - start:.1f} s"
    yield f"longest of {len(waits)} uploads {1e3 * max(waits):,.0f} ms"
    yield f"usual upload {1e3 * statistics.median(quiet):.0f} ms"
    yield f"{api.project.revisions.filter(runs=None).count():,} revisions left"


def download(api, results):
    api.store([document(n, 200) for n in range(results // 200)])
    yield api.cost("results.csv", rounds=1)


def join_param(api, uploads):
    """Each upload has 200 series, with a temporary path in a param."""
    paths = [{"path": f"/tmp/{commit_id(n)[:8]}"} for n in range(uploads)]
    documents = [document(n, 200, params=path) for n, path in enumerate(paths)]
    yield from _join(api, documents, "key-rules/", {"suite": "default", "param": "path"})


def join_runners(api, uploads):
    """Each upload has 200 series, and an environment of its own."""
    documents = [document(n, 200, environment=f"ci-{commit_id(n)[:8]}") for n in range(uploads)]
    yield from _join(api, documents, "environment-merges/", {"environment": "ci-*", "into": "ci"})


def _join(api, documents, route, body):
    for first in range(0, len(documents), 30):
        api.post("runs/", documents[first : first + 30])
    series = Series.objects.filter(track__project=api.project)
    count, start = series.count(), time.process_time()
    seconds = timed(api.post, route, body)
    yield f"{count:,} series joined in {seconds:.1f} s, {time.process_time() - start:.1f} s of CPU"
    yield f"{series.count():,} left"


COSTS = (alert, chart, newest_first, retention, download, join_param, join_runners)


def measure(name, size):
    (cost,) = (each for each in COSTS if each.__name__ == name)
    print("; ".join(cost(Api(f"{name.replace('_', '-')}-{size}"), size)))
