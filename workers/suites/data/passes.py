"""The method that all data cases share, and their sources."""

import importlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from torch.utils.data import DataLoader, IterableDataset
from torch.utils.data.datapipes.iter import IterableWrapper

from perfdb.harness import Skip, Work


class Stream(IterableDataset[Any]):
    def __init__(self, items: Iterable[Any]) -> None:
        self.items = items

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)


def passes(pipeline: Iterable[Any], elements: int, track_memory: bool = False) -> Work:
    """A call is one pass: a fresh iterator, made outside the timer, is drained.

    Peak memory is tracked only where tensors are built in this thread, and so is exact.
    """

    def drain(iterator: Iterator[Any]) -> Any:
        count, last = deque(enumerate(iterator, start=1), maxlen=1)[0]
        # A stage that dropped or repeated elements would look like a change in speed.
        if count != elements:
            raise AssertionError(f"the pipeline gave {count} elements, not {elements}")
        return last

    return Work(
        drain,
        before=lambda: iter(pipeline),
        per=elements,
        amount=elements,
        unit="elements",
        track_memory=track_memory,
        extras={"num_elements": elements},
    )


class Generated:
    """An iterable that calls `generate` for each pass."""

    def __init__(self, generate: Callable[[], Iterable[Any]]) -> None:
        self.generate = generate

    def __iter__(self) -> Iterator[Any]:
        yield from self.generate()


def nodes() -> Any:
    try:
        return importlib.import_module("torchdata.nodes")
    except ImportError as error:
        raise Skip(f"torchdata cannot be imported: {error}") from None


def pipe(items: Iterable[Any]) -> Any:
    # By default the wrapper copies its whole input at the start of each pass.
    return IterableWrapper(items, deepcopy=False)


def driven(items: Iterable[Any], driver: str) -> Iterable[Any]:
    """The items, unchanged, through one of the ways that torch has to iterate."""
    if driver == "datapipe":
        return pipe(items)  # type: ignore[no-any-return]
    if driver == "nodes":
        return nodes().Loader(nodes().IterableWrapper(items))  # type: ignore[no-any-return]
    if driver == "python":
        return items
    workers = {"dataloader": 0, "dataloader_worker": 1}[driver]
    return DataLoader(Stream(items), None, num_workers=workers, persistent_workers=workers > 0)


def mapped(items: Iterable[Any], functions: Iterable[Callable[[Any], Any]], api: str) -> Any:
    if api == "datapipe":
        stage = pipe(items)
        for function in functions:
            stage = stage.map(function)
        return stage
    node = nodes().IterableWrapper(items)
    for function in functions:
        node = nodes().Mapper(node, function)
    return nodes().Loader(node)
