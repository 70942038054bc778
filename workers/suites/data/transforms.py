"""The families that work element by element: filter, map and prefetch."""

from typing import Any

import torch
from torch.utils.data import DataLoader

from perfdb.harness import Work, case
from workers.suites.data.passes import Stream, mapped, nodes, passes, pipe

APIS = ["datapipe", "nodes"]


def add_one(value: Any) -> Any:
    return value + 1


def identity(value: Any) -> Any:
    return value


def add_one_to_each(values: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([value + 1 for value in values])


def square_in_a_loop(rows: torch.Tensor) -> torch.Tensor:
    return torch.stack([row.square() for row in rows])


@case(name="filter", grid={"elements": 10_000}, smoke={"elements": 1000}, tags=["filter"])
def filter_(elements: int) -> Work:
    return passes(pipe([True] * elements).filter(identity), elements)


@case(
    grid=[
        {"api": APIS, "function": "add_one", "length": [0, 1, 2, 5, 10, 20, 50], "elements": 1000},
        {"api": APIS, "function": "identity", "length": [1, 10, 50], "elements": 1000},
    ],
    smoke={"api": APIS, "function": ["add_one", "identity"], "length": [1, 10], "elements": 300},
    tags=["map"],
)
def map_chain(api: str, function: str, length: int, elements: int) -> Work:
    functions = [add_one if function == "add_one" else identity] * length
    return passes(mapped(range(elements), functions, api), elements)


@case(
    grid={"api": APIS, "width": [1, 2, 5, 10, 20, 50, 100], "elements": 2000},
    smoke={"api": APIS, "width": [1, 20], "elements": 500},
    tags=["map"],
)
def map_fan_out(api: str, width: int, elements: int) -> Work:
    """One map over a tuple of `width` scalars."""
    tuples = [(element,) * width for element in range(elements)]
    return passes(mapped(tuples, [add_one_to_each], api), elements)


@case(
    grid={"flow": ["loop", "vmap"], "rows": 100, "columns": 10_000, "elements": 10},
    smoke={"flow": ["loop", "vmap"], "rows": 100, "columns": 1000, "elements": 5},
    tags=["map"],
)
def map_control_flow(flow: str, rows: int, columns: int, elements: int) -> Work:
    """A map that squares a matrix row by row: in a Python loop, or all at once."""
    function = square_in_a_loop if flow == "loop" else torch.vmap(torch.square)
    matrices = [torch.rand(rows, columns)] * elements
    return passes(mapped(matrices, [function], "datapipe"), elements, track_memory=True)


@case(
    grid=[
        {"method": "thread", "workers": [1, 2, 10], "elements": 1000},
        {"method": "process", "workers": [1, 2], "elements": 500},
    ],
    smoke={"method": "thread", "workers": 2, "elements": 300},
    tags=["map", "parallel"],
)
def map_parallel(method: str, workers: int, elements: int) -> Work:
    """The function is trivial, so this is the cost of handing elements to workers and back."""
    source = nodes().IterableWrapper(range(elements))
    parallel = nodes().ParallelMapper(source, add_one, num_workers=workers, method=method)
    return passes(nodes().Loader(parallel), elements)


@case(
    grid={"buffer": [1, 5, 10, 20, 100], "elements": 2000},
    smoke={"buffer": [1, 10], "elements": 500},
    tags=["prefetch", "parallel"],
)
def prefetch(buffer: int, elements: int) -> Work:
    """A thread reads ahead."""
    ahead = nodes().Prefetcher(nodes().IterableWrapper(range(elements)), buffer)
    return passes(nodes().Loader(ahead), elements)


@case(
    grid={"buffer": [1, 5, 20], "elements": 1000},
    smoke={"buffer": 5, "elements": 200},
    tags=["prefetch", "parallel"],
)
def prefetch_workers(buffer: int, elements: int) -> Work:
    """A DataLoader's worker process reads ahead."""
    source = Stream(range(elements))
    loader = DataLoader(
        source, None, num_workers=1, prefetch_factor=buffer, persistent_workers=True
    )
    return passes(loader, elements)
