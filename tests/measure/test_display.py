from perfdb.measure.display import natural_key


def test_numbers_in_names_sort_by_size():
    names = ["a [n=0.25]", "a [n=0.5]", "a [n=8]", "a [n=256]", "a [n=1024]", "B2", "b10"]
    assert sorted(names[1::2] + names[::2], key=natural_key) == names
