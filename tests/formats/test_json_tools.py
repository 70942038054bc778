import json
import statistics

import pytest

from perfdb.formats import read_files
from perfdb.measure import limits
from perfdb.measure.errors import InvalidInput


def google(*rows):
    common = {"run_type": "iteration", "time_unit": "ms"}
    return {"context": {}, "benchmarks": [common | {"run_name": r["name"]} | r for r in rows]}


def history(tool, *benches):
    run = {"commit": {"id": "c1"}, "tool": tool, "benches": benches}
    return f"window.BENCHMARK_DATA = {json.dumps({'entries': {'s': [run]}})};"


def asv_result(commit, machine):
    columns = {"result_columns": ["result"], "results": {"m.time_a": [[1.0]]}, "version": 2}
    return json.dumps(
        {"commit_hash": commit, "env_name": "py", "params": {"machine": machine}} | columns
    )


def test_google_keeps_good_repetitions_and_reports_the_failed_one(measured, omitted):
    data = google(
        {"name": "x_mean", "real_time": 4},
        {"name": "x_mean", "real_time": 0, "error_occurred": True, "error_message": "lost"},
    )
    assert [(m.name, m.value) for m in measured(data)] == [("x_mean", 0.004)]
    assert "lost" in omitted(data)[0].reason


def test_too_many_samples_are_thinned_around_the_same_median(measured):
    data = [float(n * n) for n in range(limits.SAMPLES + 2)]
    benchmark = {"fullname": "t", "stats": {"median": 0, "data": data}}
    (result,) = measured({"machine_info": {}, "benchmarks": [benchmark]})
    assert result.value == statistics.median(data)


def test_pytest_placeholders_are_no_commit_or_branch(runs):
    file = {"machine_info": {}, "benchmarks": []}
    assert runs(file | {"commit_info": {"id": "unversioned"}})[0].commit is None
    assert runs(file | {"commit_info": {"id": "a", "branch": "(detached head)"}})[0].branch is None


def test_hyperfine_keeps_namesakes_apart_and_failed_runs_out(measured, omitted):
    results = [
        {"command": "a", "times": [1, 9], "exit_codes": [0, None]},
        {"command": "a", "times": ["2"], "exit_codes": [0.0]},
    ]
    found = measured({"results": results})
    assert [(m.params, m.value) for m in found] == [({}, 1), ({"occurrence": "2"}, 2)]
    assert omitted({"results": results})[0].reason == "1 of 2 runs ended with a signal"


def test_jmh_modes_histograms_and_secondary_metrics(samples, measured):
    found = measured((samples / "jmh/invented.json").read_bytes())
    assert [(m.metric, m.value, m.better) for m in found] == [
        ("throughput", 2000, "higher"),
        ("gc.alloc.rate.norm", 24, "lower"),
        ("wall_time", 3e-6, "lower"),
    ]
    assert found[0].params == {"mode": "thrpt", "size": "10", "threads": "4"}


def test_a_bencher_benchmark_may_have_any_name(measured):
    names = ["results", "benchmarks", "entries", "suite", "target"]
    found = measured({name: {"Build Time": {"value": 2}, "other": {"value": 3}} for name in names})
    assert [m.name for m in found[::2]] == names
    assert [(m.unit, m.better) for m in found[:2]] == [("s", "lower"), ("", None)]


def test_pytorch_records_and_lists_mix_by_line(runs, measured):
    def record(batch, sha):
        metric = {"name": "latency (ms)", "benchmark_values": [2]}
        return {
            "benchmark": {"name": "b", "extra_info": {"n": batch}},
            "metric": metric,
            "head_sha": sha,
        }

    text = f"{json.dumps([record(1, 'a'), record({'x': 2}, 'a')])}\n{json.dumps(record(1, 'b'))}"
    assert [len(run.entries) for run in runs(text)] == [2, 1]
    assert [m.value for m in measured(text)] == [0.002] * 3
    assert "going by its name" in runs(text)[0].entries[0].warnings[0]


def test_custom_json_has_a_direction_only_from_its_unit_or_the_option(runs, measured):
    data = [{"name": " hits ", "unit": "%", "value": "93.5"}]
    assert [(m.name, m.value, m.better) for m in measured(data)] == [("hits", 93.5, None)]
    assert "better" in runs(data)[0].entries[0].warnings[0]
    assert measured(data, better="higher")[0].better == "higher"
    assert not runs(data, better="higher")[0].entries[0].warnings


def test_data_js_drops_googles_statistics(measured):
    rows = [("a", 1), ("a", 3), ("a_mean", 2), ("a_stddev", 1), ("a_cv", 0.5), ("b_mean", 7)]
    text = history("googlecpp", *({"name": n, "value": v, "unit": "s/iter"} for n, v in rows))
    assert {m.name: m.value for m in measured(text)} == {"a": 2, "b_mean": 7}


def test_data_js_reads_go_lines_of_old_and_new_releases_alike(measured):
    line = {"name": "B", "value": 5, "unit": "ns/op\t 2 MB/s"}
    twins = [{"name": f"B - {u}", "value": v, "unit": u} for v, u in [(5, "ns/op"), (2, "MB/s")]]
    old = measured(history("go", line))
    assert [(m.value, m.better) for m in old] == [(5e-9, "lower"), (2e6, "higher")]
    assert measured(history("go", line, *twins)) == old == measured(history("go", *twins))


def test_asv_without_its_catalogue_says_what_is_unknown(samples, runs, measured):
    data = (samples / "asv/with_samples.json").read_bytes()
    assert measured(data)[0].params == {"param1": "100", "param2": "builtin"}
    assert (measured(data)[-1].unit, measured(data)[-1].better) == ("", None)
    assert "benchmarks.json" in runs(data)[0].entries[0].warnings[0]


def test_an_asv_folder_names_its_params(samples):
    (first,) = read_files([samples / "asv/with_samples.json"])
    assert first.entries[0].params == {"n": "100", "algo": "builtin"}
    with pytest.raises(InvalidInput, match="give a results file too"):
        read_files([samples / "asv/benchmarks.json"])


@pytest.mark.parametrize(
    ("results", "environments"),
    [
        ([("c1", "big"), ("c1", "small")], ["big-py", "small-py"]),
        ([("c1", "runner-17"), ("c2", "runner-93")], ["py", "py"]),
    ],
)
def test_asv_machines_are_environments_unless_their_names_are_one_off(
    tmp_path, results, environments
):
    for commit, machine in results:
        (tmp_path / f"{machine}.json").write_text(asv_result(commit, machine))
    assert [run.environment for run in read_files([tmp_path])] == environments


def test_asv_results_of_version_1(measured):
    grid = {"params": [["1", "'1'"]], "result": [1.0, 2.0], "samples": None}
    results = {"m.time_a": 0.5, "m.Suite.peakmem_b": grid}
    found = measured({"commit_hash": "c1", "results": results, "version": 1})
    assert [(m.params, m.value, m.unit) for m in found] == [
        ({}, 0.5, "s"),
        ({"param1": "1"}, 1, "B"),
        ({"param1": "'1'"}, 2, "B"),
    ]


def test_a_bencher_value_of_null_fails_that_measure_alone(measured, omitted):
    data = {"a": {"latency": {"value": None}, "throughput": {"value": 2}}}
    assert [m.metric for m in measured(data)] == ["throughput"]
    assert [o.metric for o in omitted(data)] == ["latency"]
