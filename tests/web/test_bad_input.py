import csv
import io
import json
import re
from urllib.parse import urlencode

import pytest

from perfdb.web.urls import project_routes
from tests.support.runs import metric, run

NAMES = (
    *("page", "below", "failures", "q", "since", "state", "sort", "show", "param", "assignee"),
    *(
        "overlay",
        "scale",
        "before",
        "after",
        "suite",
        "kind",
        "days",
        "until",
        "baseline",
        "x",
        "metric",
        "verdict",
        "run",
        "format",
    ),
)
VALUES = ("\x00", "-1", "9" * 30, "9" * 18, "'\"<%_\\", "²", "run:²")


def test_no_parameter_crashes_a_page(furnish, admin):
    pages = furnish()
    for path in [*pages.public, *pages.members[1:3], pages.data[-2]]:
        page = f"{path}{'&' if '?' in path else '?'}"
        for value in VALUES:
            # A refused parameter would hide the others, so each is dropped once it is refused.
            names = list(NAMES)
            while True:
                response = admin.get(page + urlencode(dict.fromkeys(names, value)))
                assert response.status_code in (200, 400), (path, value)
                error = response.context and response.context.get("error")
                if not error or error.field not in names:
                    break
                names.remove(error.field)


def test_a_bad_parameter_is_named_with_what_it_takes(admin):
    response = admin.get("/p/demo/benchmarks/?sort=size")
    assert response.status_code == 400
    assert "<code>sort</code>: &#x27;size&#x27; is not one of name, change, noise" in response.text


def test_a_huge_id_is_not_found(admin):
    for route in project_routes:
        if route.pattern.converters:
            path = f"/p/demo/{route.pattern}".replace("<int:pk>", "9" * 30)
            assert {admin.get(path).status_code, admin.post(path).status_code} <= {404, 405}, path


def test_markup_in_a_name_stays_text(furnish, admin):
    pages = furnish(name="<script>x</script>")
    texts = [admin.get(path).text for path in pages.html]
    assert not any("<script>" in text for text in texts)
    assert sum("&lt;script&gt;" in text for text in texts) >= len(pages.public)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)"])
def test_a_formula_stays_text_and_a_negative_value_a_number(api, admin, name):
    api.post_run(run(1, {name: metric(-2.5)}))
    text = admin.get("/p/demo/benchmarks/?format=csv").getvalue().decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["name"], row["latest"]) == (f"'{name}", "-2.5")
    (row,) = json.loads(admin.get("/p/demo/benchmarks/?format=json").getvalue())
    assert (row["name"], row["latest"]) == (name, -2.5)


def test_a_download_holds_every_page_of_its_table(api, admin):
    stored = api.send("runs/", run(1, {f"case{number}": 1.0 for number in range(2_100)}))
    assert len(json.loads(admin.get(f"{stored['url']}?format=json").getvalue())) == 2_100
    assert len(admin.get(f"{stored['url']}?format=csv").getvalue().splitlines()) == 2_101


@pytest.mark.parametrize(
    "values", [[1.0], [0.0] * 30, [0.0] * 20 + [5.0] * 20, [-1e99, 1e99], [1e-99, 1e99]]
)
def test_awkward_histories_show_no_nan(api, admin, values):
    api.post_history([{"count": metric(value, better="lower")} for value in values])
    series, last = api.series()["url"], api.list("runs/")[0]["url"]
    alerts = [alert["url"] for alert in api.alerts()]
    lists = ["/p/demo/", "/p/demo/benchmarks/?sort=noise", "/p/demo/benchmarks/?sort=change"]
    for path in (*lists, series, f"{series}chart.json", last, f"{last}comparison/", *alerts):
        response = admin.get(path)
        assert response.status_code == 200
        assert not re.search(r"\b(nan|inf)\b", response.text, re.IGNORECASE), path
