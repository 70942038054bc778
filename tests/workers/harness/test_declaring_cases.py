from types import ModuleType

import pytest

from perfdb.harness import Work, case
from perfdb.harness.cases import cases_in
from perfdb.harness.timing import time_block


def declared(**functions):
    module = ModuleType("suite")
    vars(module).update(functions)
    return cases_in(module)


def test_a_list_of_grids_is_the_union_of_their_products():
    @case(grid=[{"n": [1, 2], "kind": "ab"}, {"n": [2, 3], "kind": ["ab"]}])
    def work(n, kind): ...

    variants = declared(work=work)["work"].variants("nightly", "cpu")
    assert [(each["n"], each["kind"]) for each in variants] == [(1, "ab"), (2, "ab"), (3, "ab")]


@pytest.mark.parametrize("axis", ["n", "size"])
def test_sizes_and_devices_never_share_params(axis):
    @case(grid={axis: [8]})
    def work(n=0, size=0, device=None): ...

    found = declared(work=work)["work"]
    places = [(size, device) for size in ("smoke", "nightly") for device in ("cpu", "cuda")]
    params = [found.variants(*place)[0] for place in places]
    assert len({str(each) for each in params}) == 4
    assert all(each[axis] == 8 and each["threads"] == 1 for each in params)


def test_only_a_case_that_takes_the_device_runs_on_a_gpu():
    cases = declared(a=case(name="plain")(lambda: None), b=case(name="placed")(lambda device: None))
    assert (cases["plain"].devices, cases["placed"].devices) == (("cpu",), ("cpu", "cuda"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"m": [1]}}, "no argument 'm'"),
        ({"grid": {"n": [object()]}}, "must hold text, numbers"),
        ({"grid": {"threads": [0]}}, "threads must be"),
        ({"grid": {"device": ["cuda"]}}, "the run chooses the device"),
        ({"devices": ["tpu"]}, "devices must be among"),
    ],
)
def test_a_wrong_declaration_names_its_fault(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        case(**options)(lambda n: None)


def test_two_cases_cannot_share_a_name():
    with pytest.raises(ValueError, match="two cases are named same"):
        declared(a=case(name="same")(lambda: 1), b=case(name="same")(lambda: 2))


def test_each_call_gets_what_before_made_for_it():
    numbers, given = iter(range(10)), []
    assert time_block(Work(given.append, before=lambda: next(numbers)), 3).calls == 3
    assert given == [0, 1, 2]


def test_a_call_that_would_run_nothing_is_refused():
    async def later(): ...

    with pytest.raises(TypeError, match="runs none of it"):
        Work(later)


def test_threads_are_swept_on_a_cpu_alone():
    found = declared(a=case(name="a", grid={"threads": [2, 4]})(lambda device: None))["a"]
    assert [each["threads"] for each in found.variants("smoke", "cpu")] == [2, 4]
    assert [each["threads"] for each in found.variants("smoke", "cuda")] == [2]
