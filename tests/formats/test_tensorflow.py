import json

import pytest

from perfdb.formats import read_files
from perfdb.formats.tensorflow.export import export_json
from perfdb.measure.codec import dump_json

ENTRIES = {"entry": [{"name": "a", "wallTime": 1}]}


@pytest.fixture
def gpu_run(samples):
    return read_files([samples / "tensorflow/test_results_gpu.json"])[0]


@pytest.mark.parametrize("suffix", ["json", "pb", "pbtxt"])
def test_the_machine_is_kept_and_the_secrets_are_not(samples, suffix):
    (run,) = read_files([samples / f"tensorflow/test_results_gpu.{suffix}"])
    assert (run.suite, run.environment) == ("//demo/bench:tiny_test_logged", "Tesla_V100")
    assert run.system["gpus"][0]["model"] == "Tesla V100-SXM2-16GB"
    assert run.system["cpu"]["caches"] == {"L2": 1048576}
    assert run.system["variables"] == {"OMP_NUM_THREADS": "2"}
    assert b"FAKE-SECRET" not in dump_json(run)


def test_secrets_in_arguments_are_hidden(runs):
    words = ["--token=s3cret", "--api_key", "s3cret", "db://u:s3cret@h", "-x=s3cret-42", "--n=3"]
    configuration = {"argument": words, "envVars": {"ANY": "s3cret-42"}}
    (run,) = runs({"entries": ENTRIES, "runConfiguration": configuration})
    assert b"s3cret" not in dump_json(run)
    assert run.system["run"]["arguments"][-1] == "--n=3"


def test_a_refusal_gives_the_place_and_quotes_nothing(refusal):
    text = 'target: "t"\nrun_configuration { env_vars { key: "K" value: s3cret'
    assert refusal(text).startswith("line 2: ")
    assert "s3cret" not in refusal(text)
    bad = {"entries": {"entry": [{"name": "a"}, {"name": "b", "iters": "s3cret"}]}}
    assert refusal(bad) == "entries.entry[1].iters: the value does not fit TensorFlow's schema"


def test_a_cut_binary_file_is_refused(samples, refusal):
    assert "cut short" in refusal((samples / "tensorflow/test_results.pb").read_bytes()[:200])


@pytest.mark.parametrize("length", [80, 112])
def test_binary_that_starts_like_json_is_still_binary(measured, length):
    entry = b"\n" + bytes([length]) + b"x" * length + b"\x21" + bytes(6) + b"\xf0\x3f"
    data = b"\n" + bytes([len(entry)]) + entry
    assert data[1:2] in b"[{"
    assert [m.value for m in measured(data)] == [1.0]


def test_extras_and_limits_are_kept(gpu_run):
    _, matmul, _, pipeline = gpu_run.entries
    assert (matmul.metrics[0].min_value, matmul.metrics[0].max_value) == (0, 0.001)
    assert matmul.metrics[1].min_value is None
    assert (pipeline.extras["parameters"], pipeline.extras["num_elements"]) == ("8.10", 500)


def test_times_are_divided_only_when_declared_total(measured):
    data = {"entry": [{"name": "a", "iters": "4", "wallTime": 2, "cpuTime": -0.25}]}
    assert [m.value for m in measured(data)] == [2]
    assert [m.value for m in measured(data, times="total")] == [0.5]


def test_unknown_fields_and_devices_are_passed_over(runs):
    machine = {"hostname": "h", "deviceInfo": [{"@type": "type.googleapis.com/other.TPU"}]}
    (run,) = runs({"entries": ENTRIES, "machineConfiguration": machine, "novel": 1})
    assert run.system == {"hostname": "h"}


def test_a_pending_change_is_a_candidate(runs):
    (run,) = runs({"entries": ENTRIES, "commitId": {"changelist": "7", "pendingChangelist": "9"}})
    assert (run.commit.id, run.pull_request) == ("7", 9)


def test_printed_entries_are_found_among_logging(measured):
    text = 'I0000 starting\nentry {\n  name: "a"\n  wall_time: 2\n}\n\nRan 1 test\n'
    assert [m.value for m in measured(text)] == [2]


def test_an_export_reads_back(gpu_run, runs):
    (again,) = runs(export_json(gpu_run))
    assert (again.commit, again.started_at) == (gpu_run.commit, gpu_run.started_at)
    assert again.system == gpu_run.system
    assert again.entries[1].metrics == gpu_run.entries[1].metrics
    assert again.entries[1].throughput == pytest.approx(gpu_run.entries[1].throughput)


def test_an_export_keeps_params_medians_and_failures(samples):
    exported = json.loads(export_json(read_files([samples / "perfdb/run.json"])[0]))
    good, failed = exported["entries"]["entry"]
    assert (good["name"], good["wallTime"], good["iters"]) == ("cast/to=float16", 1.9e-5, "200")
    assert good["metrics"] == [{"name": "peak_memory", "value": 384 * 1024}]
    assert failed["extras"] == {"error": {"stringValue": "CUDA out of memory"}}


def test_a_bare_nan_fails_that_measurement_alone(measured, omitted):
    text = '{"entry": [{"name": "a", "wallTime": NaN, "cpuTime": 1, "throughput": Infinity}]}'
    assert [m.metric for m in measured(text)] == ["cpu_time"]
    assert [o.metric for o in omitted(text)] == ["wall_time", "throughput"]
