import pytest

from perfdb.measure.display import natural_key, param_order


def test_numbers_in_names_sort_by_size():
    names = ["a [n=0.25]", "a [n=0.5]", "a [n=8]", "a [n=256]", "a [n=1024]", "B2", "b10"]
    assert sorted(names[1::2] + names[::2], key=natural_key) == names


@pytest.mark.parametrize(
    "values",
    [
        ["-100", "-20", "-3.5", "-3", "0", "1e-05", "0.001", "2", "2.5", "1e3", "1024"],
        ["512B", "4KiB", "64KiB", "1MiB", "auto"],
    ],
)
def test_a_param_sorts_by_size_however_its_number_is_written(values):
    mixed = values[1::2] + values[::2]
    assert sorted(mixed, key=param_order) == values
    assert sorted(mixed, key=lambda n: natural_key(f"a [n={n}] time")) == values
