import csv
import io

from perfdb.web import chart_data
from tests.support.runs import noisy, run


def test_a_long_history_is_thinned_but_keeps_its_flags_and_a_zoom_has_it_all(
    api, admin, monkeypatch
):
    monkeypatch.setattr(chart_data, "COLUMNS", 10)
    monkeypatch.setattr(chart_data, "OUTER_COLUMNS", 2)
    values = [*noisy(1.0, each=137), *noisy(1.3, each=163)]
    values[50], values[55], values[200] = 3.0, 2.0, {"bench": {"error": "died"}}
    api.post_history(values)
    api.send("annotations/", {"text": "here", "commit": "c81"})
    path, runs = f"{api.series()['url']}chart.json", [each["run"] for each in api.history()]
    data = admin.get(path).json()
    (line,) = data["lines"]
    assert data["thinned"] and data["length"] == 300 and len(line["x"]) < 40
    assert {0, 50, 55, 80, 136, 137, 299} <= set(line["x"])
    flags = [each["x"] for kind in ("notes", "changes", "failures") for each in data[kind]]
    commits = dict(zip(data["places"], data["commits"], strict=True))
    assert [commits[x] for x in flags] == ["c81", "c138", "c201"]

    (line,) = admin.get(f"{path}?from={runs[100]}&to={runs[119]}").json()["lines"]
    assert set(range(100, 120)) <= set(line["x"])
    assert line["y"] == [values[x] for x in line["x"]]


def test_a_charts_download_has_its_overlays_and_the_dates_of_its_commits(api, admin):
    for environment in ("cpu", "gpu"):
        api.post_run(run(1, 1.0, environment=environment))
    address = f"{api.series('cpu')['url']}?overlay={api.series('gpu')['id']}&format=csv"
    rows = csv.DictReader(io.StringIO(admin.get(address).getvalue().decode("utf-8-sig")))
    assert [(row["environment"], row["commit_time"][:13]) for row in rows] == [
        ("cpu", "2025-01-01T01"),
        ("gpu", "2025-01-01T01"),
    ]


def test_a_trend_downloads_its_points(api, admin, project):
    api.post_history([1.0, 2.0])
    path = f"/p/demo/trends/{project.tracks.get().pk}/points/?format=csv"
    rows = csv.DictReader(io.StringIO(admin.get(path).getvalue().decode("utf-8-sig")))
    assert [(row["commit"], round(float(row["index"]))) for row in rows] == [("c1", 1), ("c2", 2)]
