from datetime import UTC, datetime

import pytest

from perfdb.formats.unit_names import unit_in_name
from perfdb.measure.measurements import flatten
from perfdb.measure.units import parse_unit

CLEAN = (
    "date,commit,name,value,unit\n2026-09-13,0012345,load,1234.5,ms\n2026-10-01,12e3456,load,2,s\n"
)


@pytest.fixture
def points(runs):
    def read(text, **options):
        return [
            (run.commit and run.commit.id, run.started_at, m.name, m.value, m.unit)
            for run in runs(text, **options)
            for m in flatten(run).measurements
        ]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Datum;Commit;Name;Value;Unit\n"
        "13.09.2026;0012345;load;1.234,5;ms\n01.10.2026;12e3456;load;2;s",
        "sep=;\nDATE;SHA;TEST;RESULT\n"
        "13/09/2026;0012345;load;1 234,5 ms\n1/10/2026;12e3456;load;2 s",
        "Nightly results,,\nDate:,today,\n,,\ndate,commit,load (s)\n9/13/26,0012345,1.2345\n,,\n"
        '# a "remark\n10/1/26,12e3456,2\nAverage,,1.6\n',
        "date\tgit_sha\tload_ms\n13 Sep 2026\t0012345\t1,234.5\nOct 1, 2026\t'12e3456\t2,000\n",
        "date,commit,load\n,,ms\n2026/09/13,0012345,1234.5\ndate,commit,load\n46296,12e3456,2e3\n",
        ',date,commit,benchmark,value,stddev\n0,2026-09-13,0012345,load (ms),"1,234.5",3\n'
        "1,2026-10-01,12e3456,load (s),2 ± 0.1,4\n",
        "date,commit,load （ms）\n2026-09-13,0012345,１２３４.５\n2026-10-01,12e3456,2000\n",  # noqa: RUF001
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(points, text):
    assert points(text) == points(CLEAN)


def test_the_clean_table(points):
    assert points(CLEAN) == [
        ("0012345", datetime(2026, 9, 13, tzinfo=UTC), "load", 1.2345, "s"),
        ("12e3456", datetime(2026, 10, 1, tzinfo=UTC), "load", 2, "s"),
    ]


@pytest.mark.parametrize("corner", ["benchmark", "", "Testfall"])
@pytest.mark.parametrize("columns", [("b1b2c3d", "1234567"), ("v2.0", "v1.9"), ("old", "new")])
def test_a_column_for_each_run(points, corner, columns):
    text = f"{corner},{','.join(columns)}\nload,12 ms,1.1 s\nsize,n/a,2 KiB\n"
    assert [(commit, value) for commit, _, _, value, _ in points(text)] == [
        (columns[0], 0.012),
        (columns[1], 1.1),
        (columns[1], 2048),
    ]


def test_columns_named_by_date_are_runs_without_commits(points):
    found = points("name,unit,2026-01-05,2026-01-12\nload,ms,1,2\n")
    assert [(commit, when.day, value) for commit, when, _, value, _ in found] == [
        (None, 5, 0.001),
        (None, 12, 0.002),
    ]


def test_columns_with_units_are_metrics_and_others_may_be_params(measured):
    text = "name,threads,codec,tester,time (ms),memory [MiB]\na,1,zip,x,2,3\na,1,xz,x,4,failed\n"
    assert [(m.params, m.metric, m.value) for m in measured(text)] == [
        ({"codec": "zip", "threads": "1"}, "time", 0.002),
        ({"codec": "zip", "threads": "1"}, "memory", 3 * 2**20),
        ({"codec": "xz", "threads": "1"}, "time", 0.004),
    ]


def test_failures_and_directions_have_columns(measured, omitted):
    text = "name,value,better,status\na,1,Higher,ok\nb,,,failed\nc,timeout,,\n"
    assert [(m.name, m.better) for m in measured(text)] == [("a", "higher")]
    assert [o.name for o in omitted(text)] == ["b", "c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;value\na;1.234\n", "line 2, column 'value': '1.234' is ambiguous"),
        ('name,value\na,"1,234"\n', "set the option decimal"),
        ("date,a (s)\n01/02/2026,1\n", "set the option dates"),
        ("date,a (s)\nMay 2026,1\n", "is not a date"),
        ("name,value\na,1\nb,2\nc,1.2.3\n", "line 4, column 'value': '1.2.3' is not a number"),
        ("name,value\na,1,5\n", "line 2: has 3 cells, but the header has 2"),
        ("name,value,unit\na,1,s\nb,1", "line 3: the file ends in the middle"),
        ('name,value\na,1\n"b,2\nc,3\n', "line 3: a quote is never closed"),
        ("commit,a (s)\n1.23E+06,1\n", "format the column as text"),
        ("name,duration,size (B)\na,1:23,4\n", "'1:23' is not a number; write it in seconds"),
        ("commit,name,value\nc1,a,1\n,b,2\n", "line 3: has no commit or date"),
        ("name,value\na,1\nname,value,unit\nb,2,s\n", "line 3: the header changes here"),
        ("name,value\n", "no rows below the header"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(refusal, text, message):
    assert message in refusal(text)


def test_options_settle_what_is_ambiguous(points):
    text = "date;a\n01/02/2026;1.234\n"
    (point,) = points(text, dates="day-first", decimal="comma", unit="ms")
    assert (point[1].month, point[3]) == (2, 1.234)
    (point,) = points(text, dates="month-first", decimal="point", unit="s")
    assert (point[1].month, point[3]) == (1, 1.234)


@pytest.mark.parametrize(
    ("name", "base", "scale"),
    [
        ("tokens_per_second", "1/s", 1),
        ("Lookups per second", "1/s", 1),
        ("read_bytes_per_sec", "B/s", 1),
        ("errors_per_second", "", 1),
        ("time_per_token_ms", "s", 1e-3),
        ("ns/op", "s", 1e-9),
        ("load time in ms", "s", 1e-3),
        ("latency_min", "", 1),
        ("sort (large)", "", 1),
    ],
)
def test_a_name_may_hold_its_unit(name, base, scale):
    assert parse_unit(unit_in_name(name)[1]) == (base, scale)


def test_a_runs_column_may_give_its_date_and_commit(points):
    (point,) = points("name,2026-01-05 (a1b2c3d)\nload,1 s\n")
    assert point[:2] == ("a1b2c3d", datetime(2026, 1, 5, tzinfo=UTC))


def test_labels_name_the_benchmarks_when_nothing_else_does(measured, omitted):
    text = "label,value,error\na,1,\nb,2,no\nc,,out of memory\n"
    assert [m.name for m in measured(text)] == ["a", "b"]
    assert [(o.name, o.reason) for o in omitted(text)] == [("c", "out of memory")]


def test_a_size_is_a_param_only_where_it_tells_rows_apart(measured):
    assert [m.name for m in measured("commit,size\nc1,900\nc2,910\n")] == ["size", "size"]
    found = measured("commit,size,sort (s)\nc1,10,1\nc1,20,2\n")
    assert [m.params for m in found] == [{"size": "10"}, {"size": "20"}]


@pytest.mark.parametrize("text", ["Test;Einheit;Wert\nx;ms;1,5\n", "test,t (ms)\n,ms\nx,1.5\n"])
def test_units_are_found_under_any_header(measured, text):
    assert [(m.name, m.value, m.unit) for m in measured(text)] == [("x", 0.0015, "s")]


@pytest.mark.parametrize(
    "cell",
    ["1 Oct 2026 3:30 PM", '"Oct 1, 2026 3:30 pm"', "1 Oct 2026 17:30 +0200", "46296.6458333333"],
)
def test_the_time_of_day_is_kept_however_it_is_spelt(points, cell):
    (point,) = points(f"date,load (s)\n{cell},1\n")
    assert point[1] == datetime(2026, 10, 1, 15, 30, tzinfo=UTC)


def test_a_zones_abbreviation_is_not_taken_for_utc(refusal):
    assert "write the zone as an offset" in refusal("date,load (s)\n1 Oct 2026 15:30 CET,1\n")


@pytest.mark.parametrize(
    "text",
    [
        "metric,name,value\nmean,load,1\np99,load,2\nTotal,,3\n",
        "suite,commit,load (s)\nsum,c1,1\nsum,c2,2\nTotal,,3\n",
        "commit,name,value\nc1,mean,1\nc2,mean,2\nAverage,mean,1.5\n",
        "build,load (s)\n#101,1\n#102,2\n# the runner was replaced\n",
        "build,load (s)\n100,1\n#101,9\n102,2\n",
    ],
)
def test_only_totals_and_comments_are_passed_over(measured, text):
    assert [m.value for m in measured(text)] == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        "commit,link (s),run (s),stddev (s)\nc1,1,2,3\n",
        "commit,link,build,stddev\nc1,1 s,2 s,3 s\n",
        "name\titers\ttime (s)\nBenchmarkA\t100\t1\nBenchmarkB\t100\t2\n",
        "[nightly] results\nname,time (s)\na,1\nb,2\n",
        'name,time (s)\na,1\n5" disk,2\n',
        "date,time,load (s)\n2026-01-05,9:30,1\n2026-01-05,10:30,2\n",
    ],
)
def test_no_measurement_is_lost_to_a_lookalike(measured, text):
    assert [(m.value, m.unit) for m in measured(text)] == [(1, "s"), (2, "s")]


def test_the_rule_of_a_markdown_table_is_never_its_header(measured):
    (result,) = measured("| METHOD | MEAN |\n|------- |-----:|\n| Sha256 | 612.5 ms |\n")
    assert (result.name, result.value) == ("Sha256", 0.6125)
