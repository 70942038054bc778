import math
from datetime import UTC, datetime

import pytest

from perfdb.measure.codec import dump_json, load_json, to_document
from perfdb.measure.errors import InvalidInput
from perfdb.measure.measurements import flatten


def flat(*entries):
    return flatten(to_document({"entries": list(entries)}))


def test_the_value_is_the_median_of_the_samples_in_base_units():
    metric = {"name": "m", "samples": [1, 9, 2], "unit": "KiB"}
    times, memory = flat({"name": "a", "samples": [3, 1, 2, 10], "metrics": [metric]}).measurements
    assert (times.metric, times.value, times.better) == ("wall_time", 2.5, "lower")
    assert (memory.value, memory.unit) == (2048, "B")


@pytest.mark.parametrize("bad", [math.nan, math.inf, "NaN", "+Inf", "-Infinity", -1.0, 1e308])
def test_an_unusable_number_fails_that_measurement_alone(bad):
    result = flat({"name": "a", "wall_time": bad, "cpu_time": 0})
    assert [(m.metric, m.value) for m in result.measurements] == [("cpu_time", 0)]
    assert [o.metric for o in result.omissions] == ["wall_time"]


def test_repeats_are_pooled_and_params_compare_as_strings():
    entries = [{"name": "a", "params": {"n": n}, "wall_time": t} for n, t in [(1, 1), ("1", 3)]]
    (pooled,) = flat(*entries).measurements
    assert (pooled.params, pooled.value, pooled.samples) == ({"n": "1"}, 2, [1, 3])


@pytest.mark.parametrize(
    ("data", "field"),
    [
        ({}, "entries"),
        ({"entries": [{"name": "a"}, {}]}, "entries[1].name"),
        ({"entries": [{"name": "a", "wall_time": True}]}, "entries[0].wall_time"),
        ({"entries": [{"name": "a", "samples": [1, "x"]}]}, "entries[0].samples[1]"),
        ({"entries": [{"name": "a\0"}]}, "entries[0].name"),
        ({"entries": [{"name": "\ud800"}]}, "entries[0].name"),
        ({"entries": [], "commit": {"id": "a", "time": "01/02/2026"}}, "commit.time"),
        ({"entries": [], "started_at": "1 Dec 2026 3:30 PM"}, "started_at"),
        ({"entries": [], "started_at": "Tue Dec 1 11:00:00 CET 2026"}, "started_at"),
        ({"entries": [{"name": "a", "iters": 2.5}]}, "entries[0].iters"),
        ({"entries": [], "system": load_json('{"a":' * 40 + "1" + "}" * 40)}, "system"),
    ],
)
def test_a_malformed_document_names_the_field(data, field):
    with pytest.raises(InvalidInput) as caught:
        to_document(data)
    assert caught.value.field == field


@pytest.mark.parametrize(
    "text",
    [
        "2026-12-01T15:30:00+05:30",
        "2026-12-01T15:30:00 05:30",
        "2026-12-01 15:30:00 +0530",
        "Tue, 1 Dec 2026 05:00:00 -0500",
        "2026-12-01 10:00",
        "1796119200",
    ],
)
def test_times_are_read_as_utc(text):
    document = to_document({"entries": [], "started_at": text})
    assert document.started_at == datetime(2026, 12, 1, 10, tzinfo=UTC)


def test_a_dumped_document_keeps_its_nan():
    document = to_document({"entries": [{"name": "a", "wall_time": "NaN"}]})
    assert math.isnan(to_document(load_json(dump_json(document))).entries[0].wall_time)


def test_a_count_may_be_written_with_a_point():
    assert to_document({"entries": [{"name": "a", "iters": 200.0}]}).entries[0].iters == 200
