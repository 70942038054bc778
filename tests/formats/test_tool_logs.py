"""The text that `go test -bench` and `cargo bench` print."""

import json

import pytest

NOISY_GO = """hello 5 12 ns/op
pkg: m/a
BenchmarkPrints-2   \thello 5 12 ns/op
      10\t      2000 ns/op
count=42BenchmarkGlued-2      \tcount=42      10\t      3000 ns/op
BenchmarkTree/depth-16-2  \t      10\t        34.00 ns/op
--- BENCH: BenchmarkTree/depth-16-2
    a_test.go:8: first
        BenchmarkFake 10 5 ns/op
--- FAIL: BenchmarkTree/bad
    a_test.go:5: boom
--- FAIL: BenchmarkTree
FAIL\tm/a\t0.014s
--- FAIL: BenchmarkFirst
pkg: m/b
BenchmarkPanics-2     \tpanic: oh no
FAIL\tm/b\t0.004s
FAIL\tm/c [build failed]
"""


def test_go_results_survive_a_benchmarks_own_output(measured):
    assert {m.name: m.value for m in measured(NOISY_GO)} == {
        "BenchmarkPrints-2": 2e-6,
        "BenchmarkGlued-2": 3e-6,
        "BenchmarkTree/depth-16-2": 34e-9,
    }


def test_a_go_failure_has_the_name_that_its_result_would_have(omitted):
    assert [(o.params["pkg"], o.name, o.reason) for o in omitted(NOISY_GO)] == [
        ("m/a", "BenchmarkTree/bad-2", "a_test.go:5: boom"),
        ("m/b", "BenchmarkFirst-2", "failed"),
        ("m/b", "BenchmarkPanics-2", "panic: oh no"),
        ("m/c", "m/c", "build failed"),
    ]


def test_go_events_are_joined_package_by_package(measured):
    pieces = [
        ("a", "pkg: a\nBenchmarkX \t"),
        ("b", "pkg: b\nBenchmarkX \t 1\t 7 ns/op\n"),
        ("a", " 1\t 5 ns/op\n"),
    ]
    events = [json.dumps({"Action": "output", "Package": p, "Output": text}) for p, text in pieces]
    for prefix in ("", "go: downloading example.com/x v1.0.0\n"):
        found = measured(prefix + "\n".join(events))
        assert {m.params["pkg"]: m.value for m in found} == {"a": 5e-9, "b": 7e-9}


def test_a_custom_go_unit_has_a_direction_only_if_declared(runs, measured):
    text = "Unit hits better=higher\nBenchmarkX 1 3 hits 4 probes/op\nPASS\n"
    assert [m.better for m in measured("goos: linux\n" + text)] == ["higher", None]
    assert "probes/op" in runs("goos: linux\n" + text)[0].entries[0].warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "goos: linux\nBenchmarkX-2 \t 10\t 12",
        "goos: linux\nBenchmarkX-2 \t 10\t 12 ns/o",
        "running 1 test\ntest a ... bench:   1,2",
        "running 2 tests\ntest a ... bench: 1 ns/iter (+/- 0)",
        "a  time:   [1.0 ns 2.0 ns 3.0 ns]\nb  time:   [1.0 ns 2.",
        "a  time:   [1.0 ns 2.0 ns 3.0 ns]\nBenchmarking b: Warming up for 3.0 s",
    ],
)
def test_a_log_that_is_cut_short_is_refused(refusal, text):
    assert refusal(text).startswith("line 2: ")


def test_criterion_with_colours_odd_names_and_element_rates(measured):
    text = (
        "\x1b[32mtime: zone\x1b[0m     time:   [\x1b[2m900 ps\x1b[0m 1.5 ns 2 ns]\n"
        "               thrpt:  [1.0 Kelem/s 2.5 Melem/s 3.0 Gelem/s]\n"
        "               change: time:   [-1.0000% +0.0000% +1.0000%] (p = 0.50 > 0.05)\n"
        "slope  [1 ns 2 ns] R^2            [0.9 0.9]\n"
    )
    assert [(m.name, m.value) for m in measured(text)] == [
        ("time: zone", 1.5e-9),
        ("time: zone", 2.5e6),
    ]


def test_libtest_failures_and_namesakes(measured, omitted):
    block = "running 2 tests\ntest a ... bench: 5 ns/iter (+/- 1)\ntest b ... {}\n"
    text = block.format("FAILED") + block.format("ignored, slow")
    assert [m.params for m in measured(text)] == [{}, {"occurrence": "2"}]
    assert [o.skipped for o in omitted(text)] == [False, True]
