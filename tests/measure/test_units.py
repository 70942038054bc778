import pytest

from perfdb.measure.display import format_change, format_value
from perfdb.measure.units import parse_unit


@pytest.mark.parametrize(
    ("text", "base", "scale"),
    [
        ("ns", "s", 1e-9),
        ("ns/op", "s", 1e-9),
        ("µs", "s", 1e-6),
        ("μs/iter", "s", 1e-6),
        (" MS ", "s", 1e-3),
        ("Seconds", "s", 1),
        ("KiB", "B", 1024),
        ("MB", "B", 1e6),
        ("bytes", "B", 1),
        ("B/op", "B", 1),
        ("GiB/s", "B/s", 2**30),
        ("iter/sec", "1/s", 1),
        ("ops/ms", "1/s", 1000),
        ("Melem/s", "1/s", 1e6),
        ("requests per second", "1/s", 1),
        ("1/s", "1/s", 1),
        ("lookups/s", "1/s", 1),
        ("Tokens/sec", "1/s", 1),
        ("GFLOP/s", "1/s", 1e9),
        ("errors/s", "errors/s", 1),
        ("mbit/s", "mbit/s", 1),
        ("allocs/op", "allocs/op", 1),
        ("Mb/s", "Mb/s", 1),
        ("", "", 1),
    ],
)
def test_units_become_base_units(text, base, scale):
    assert parse_unit(text) == (base, pytest.approx(scale))


def test_values_are_shown_in_a_readable_unit():
    assert format_value(1.9e-5, "s") == "19 µs"
    assert format_value(393216, "B") == "384 KiB"
    assert format_value(0, "s") == "0 s"


def test_a_change_from_zero_is_shown_as_a_difference():
    assert format_change(990e-9, 1.1e-6, "s") == "+11.1%"
    assert format_change(0, 5, "") == "+5"
    assert format_change(0, 0, "") == "0%"
