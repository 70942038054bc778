from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext

from perfdb.alerts.proof import prove_candidates
from tests.support.runs import run


def count_queries(client, paths):
    # As the analysis worker would. Else the first page to show a candidate stores its verdict.
    prove_candidates.sweep()
    counts = []
    for path in paths:
        cache.clear()
        with CaptureQueriesContext(connection) as queries:
            response = client.get(path)
            response.getvalue()
        assert response.status_code == 200, path
        counts.append(len(queries))
    return counts


def test_no_page_takes_more_queries_for_more_data(furnish, member, admin):
    # From this size on a suite has a host model, which takes a fixed number of queries to read.
    pages = furnish(size=2)
    few = count_queries(admin, ["/", *pages.html, *pages.data])
    pages = furnish(size=4)
    for number in range(3):
        member("viewer", f"viewer{number}")
    paths = ["/", *pages.html, *pages.data]
    many = count_queries(admin, paths)
    assert dict(zip(paths, many, strict=True)) == dict(zip(paths, few, strict=True))
    assert max(many) <= 35


def test_a_comparison_across_devices_takes_no_more_queries_for_more_suites(api, admin):
    def add(suite, names):
        for environment, device in (("x86", "cpu"), ("h100", "cuda")):
            entries = [{"name": n, "params": {"device": device}, "wall_time": 1} for n in names]
            where = {"suite": suite, "environment": environment}
            api.post_run([run(n, {}, **where) | {"entries": entries} for n in range(1, 13)])

    sides = ("before=x86&after=h100", "before=device%3Dcpu&after=device%3Dcuda")
    paths = [f"/p/demo/compare/?{each}" for each in sides]
    add("first", "abcd")
    few = count_queries(admin, paths)
    add("second", "abcdefgh")
    add("third", "abcdefgh")
    assert count_queries(admin, paths) == few
    assert [len(admin.get(path).context["comparison"].rows) for path in paths] == [20, 20]
