"""Times a dashboard of 24 panels against one series' page, in Chromium, at a million results.

    python -m benchmarks.dashboard_speed FOLDER

The results are stored in FOLDER on the first run, which takes about a minute.
"""

import shutil
import sys
from itertools import product
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.service import workload
from benchmarks.service.timing import calling, take_turns
from testbed.service import Service

AIM = 2.0
ROUNDS = 21
RUNS_AN_IMPORT = 50
CASES = [
    {"name": f"op_{op}", "params": {"size": 4**power, "dtype": dtype, "threads": threads}}
    for op, power, dtype, threads in product(range(25), range(3, 8), "abcd", (1, 4))
]
PANELS = [
    panel
    for op in range(4)
    for panel in (
        {"kind": "history", "name": f"op_{op}"},
        {"kind": "history", "q": f"dtype={'abcd'[op]}", "geomean": True, "relative": True},
        {"kind": "scaling", "name": f"op_{op + 4}", "baseline": workload.commit_id(500)},
        {"kind": "scaling", "name": f"op_{op + 8}", "x": "threads"},
        {"kind": "grid", "q": f"size={4 ** (op + 3)}"},
        {"kind": "grid", "name": f"op_{op + 12}", "heat_map": True},
    )
]
# Each of these finds from a quarter of the series to all of them.
BROAD_SEARCHES = ("op", "op_", "op_1", "op_2", "dtype=a", "dtype=b", "threads=1", "threads=4")
BROAD = [{"kind": kind, "q": q} for kind in ("history", "scaling", "grid") for q in BROAD_SEARCHES]
# Two frames, so that the first has been painted.
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def fill() -> None:
    """It runs inside `perfdb manage shell`."""
    from perfdb.alerts.analysis import analyze_track
    from perfdb.measure.codec import to_document
    from perfdb.projects.models import Project
    from perfdb.results.ingest import Upload, ingest

    def document(number):
        values = workload.samples(0, number)[:, 0].tolist()
        entries = [case | {"wall_time": value} for case, value in zip(CASES, values, strict=True)]
        return to_document(workload.document(0, number) | {"entries": entries})

    project = Project.objects.create(slug="speed")
    for first in range(0, workload.RUNS, RUNS_AN_IMPORT):
        batch = [document(number) for number in range(first, first + RUNS_AN_IMPORT)]
        ingest(project, Upload(batch, imported=True))
    analyze_track(project.tracks.get().pk)


def main(folder: Path) -> int:
    is_new = not folder.exists()
    folder.mkdir(exist_ok=True)
    with Service(folder) as service, sync_playwright() as playwright:
        service.run("manage", "migrate")
        if is_new:
            service.shell("from benchmarks.dashboard_speed import fill; fill()")
        token = service.run("manage", "create_token", "speed", "--scope", "admin")
        service.start_server()
        api = service.api("speed", token)
        series = api.list("series/", q="op_7")[0]["url"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 1280, "height": 900},
            extra_http_headers={"Authorization": f"Bearer {token}"},
        )

        def drawing(url, selector, count):
            def draw(_):
                page.goto(url, wait_until="commit")
                page.wait_for_function(
                    f"() => document.querySelectorAll({selector!r}).length >= {count}"
                )
                page.wait_for_load_state()
                page.evaluate(PAINTED)

            return calling(draw)

        contenders = {"series": drawing(series, "#chart .scatterlayer .trace path", 1)}
        for title, panels in {"mixed": PANELS, "broad": BROAD}.items():
            url = api.send("dashboards/", {"title": title, "panels": panels})["url"]
            contenders[title] = drawing(url, ":is(.drawing, .small-charts, .heat)", len(panels))
        times = take_turns(contenders, range(ROUNDS))
    for name, time in times.items():
        print(f"{name}: {1000 * time:.0f} ms, {time / times['series']:.2f} ×")
    return int(max(times.values()) > AIM * times["series"])


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
