from xml.etree import ElementTree

import msgspec
import pytest
from markdown_it import MarkdownIt

from perfdb.cli.reports_and_exit_codes import Reports, report
from perfdb.client.junit import to_junit
from perfdb.client.markdown import to_markdown
from perfdb.measure.comparison import (
    Comparison,
    Failed,
    Head,
    Row,
    Skipped,
    Unpaired,
    as_json,
    overall,
)

URL = "https://perf.example/p/runs/7/"
HOSTILE = "a|b \\| `c` <img src=x> [d](http://e.example) @team\n# f \x1b[2J"


def comparison(verdict="regression", reason="a reason", **parts):
    empty = {name: [] for name in ("rows", "missing", "new", "failed", "skipped", "notes")}
    empty |= {"counts": {}, "geomean": None, "detectable": None}
    return Comparison(verdict, reason, URL, None, Head("c2", [7]), **empty | parts)


def row(name, verdict="worse", **more):
    fields = dict.fromkeys(("better", "change", "low", "high"))
    fields |= {"suite": "", "unit": "s", "before": 1, "after": 1.5, "reason": ""}
    fields |= {"environment": "", "params": {}, "metric": "", "series": 1}
    return Row(name=name, verdict=verdict, **fields | {"doubtful": False, "accepted": False} | more)


def failure(name, error, newly=False, **more):
    return Failed("", "", name, {}, None, error, newly, **more)


@pytest.mark.parametrize("suites", [1, 3, 300])
def test_a_long_comparison_is_cut_to_the_worst_cases_with_counts_and_a_link(suites):
    rows = [row(f"case {n} {'é' * 90}") for n in range(1000)]
    failed = [failure(name="broken", error="x" * 5000, newly=True)]
    text = to_markdown([comparison(rows=rows, failed=failed)] * suites)
    assert len(text.encode()) < 65_535
    assert text.index("broken") < text.index("case 0 ")
    assert "case 999 " not in text
    assert "1,000 worse, 1 failed" in text
    assert "more are in the full comparison" in text
    assert URL in text


def test_the_summary_says_why_series_are_inconclusive():
    young = [row(name, "inconclusive", reason="it needs 4 more runs") for name in "ab"]
    compared = comparison("inconclusive", rows=[*young, row("c", "same", reason="within noise")])
    causes = [line for line in compared.summary() if line.startswith("For ")]
    assert causes == ["For 2 inconclusive: it needs 4 more runs."]


def test_names_stay_text_in_markdown():
    compared = comparison(
        rows=[row(HOSTILE, unit=HOSTILE)], failed=[failure(name="f", error=HOSTILE)]
    )
    html = MarkdownIt("js-default", {"html": True}).render(to_markdown([compared]))
    assert (html.count("<tr>"), html.count("<td"), html.count("<a ")) == (3, 12, 1)
    assert "<img" not in html
    assert "\x1b" not in html


def test_junit_fails_only_what_blocks_the_change():
    rows = [
        row(HOSTILE),
        row("agreed", accepted=True),
        row("odd", "inconclusive"),
        row("ok", "same"),
    ]
    failed = [failure(name="old", error="e"), failure(name="new", error="e", newly=True)]
    compared = comparison(
        rows=rows, failed=failed, missing=[Unpaired("", "", "gone", {}, "", 1, "s", 1.0)]
    )
    root = ElementTree.fromstring(to_junit([compared]))
    assert [root.get(count) for count in ("tests", "failures", "skipped")] == ["8", "3", "3"]
    assert root.find(".//testcase[@name='new']/failure") is not None
    assert not list(root.find(".//testcase[@name='agreed']"))


def test_an_empty_run_is_no_pass_in_junit():
    assert ElementTree.fromstring(to_junit([comparison("inconclusive")])).get("skipped") == "1"


def test_the_worst_suite_decides():
    suites = [comparison("pass", rows=[row("a", "same")]), comparison("inconclusive")]
    assert overall(suites) == "inconclusive"
    merged = as_json([*suites, comparison(rows=[row("b")])])
    assert (merged["verdict"], [r["name"] for r in merged["rows"]]) == ("regression", ["b", "a"])


def test_every_report_shows_what_a_pass_leaves_open(capsys):
    compared = comparison(
        "pass",
        rows=[row("odd", "inconclusive", detectable=0.75), row("ok", "same", detectable=0.05)],
        failed=[failure(name="shaky", error="e", flaky=True)],
        skipped=[Skipped("", "", "gpu_case", {}, None, "no GPU")],
        detectable=0.4,
        notes=["The host was slow."],
    )
    report([compared], Reports(), as_json=False)
    for text in (capsys.readouterr().out, to_markdown([compared]), to_junit([compared])):
        for words in ("odd", "75.0%", "change of 40.0%", "host was slow", "flaky", "gpu_case"):
            assert words in text


def test_json_ranks_all_suites_by_ratio_and_says_what_could_be_seen():
    doubled = row(name="time", suite="x", before=1, after=2, verdict="worse", detectable=0.1)
    collapsed = row(name="rate", suite="y", before=50, after=1, verdict="worse", detectable=0.3)
    merged = as_json([comparison(rows=[doubled], notes=["Slow."]), comparison(rows=[collapsed])])
    assert [each["name"] for each in merged["rows"]] == ["rate", "time"]
    assert (merged["detectable"], merged["notes"]) == (pytest.approx(0.2), ["x: Slow."])


def test_markdown_keeps_the_end_of_a_long_reason():
    reason = f"there is no base {'in a suite with a long name ' * 15}; use --environment x86"
    compared = comparison("inconclusive", reason)
    assert "use --environment x86" in to_markdown([compared])


def test_a_verdict_from_a_later_release_is_read_and_counted():
    sent = msgspec.to_builtins(comparison(rows=[row("a", "novel")]))
    assert "Series: 1 novel." in msgspec.convert(sent | {"later": 1}, Comparison).summary()
