"""The families that make elements: meta, range, interleave and list_files."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from torch.utils.data.datapipes.iter import FileLister

from perfdb.harness import Work, case
from workers.suites.data.passes import Generated, driven, nodes, passes, pipe

DRIVERS = ["python", "datapipe", "nodes", "dataloader"]
ALL_DRIVERS = [*DRIVERS, "dataloader_worker"]
MERGERS = ["mux", "weighted"]


def _sleepy(elements: int, first: float = 0.0) -> Generated:
    def generate() -> Iterator[int]:
        time.sleep(first)
        for element in range(elements):
            time.sleep(0.001)
            yield element

    return Generated(generate)


@case(
    grid=[
        {"source": "fast", "driver": ALL_DRIVERS, "elements": 2000},
        {"source": "slow", "driver": ALL_DRIVERS, "elements": 50},
    ],
    smoke=[
        {"source": "fast", "driver": ALL_DRIVERS, "elements": 200},
        {"source": "slow", "driver": ["python", "dataloader"], "elements": 20},
    ],
    tags=["meta"],
)
def meta(source: str, driver: str, elements: int) -> Work:
    """What each way of driving a pipeline adds, to a range and to a source that sleeps 1 ms."""
    items = range(elements) if source == "fast" else _sleepy(elements)
    return passes(driven(items, driver), elements)


@case(
    name="range",
    grid={"api": DRIVERS[1:], "elements": 10_000},
    smoke={"api": DRIVERS[1:], "elements": 1000},
    tags=["range"],
)
def range_(api: str, elements: int) -> Work:
    return passes(driven(range(elements), api), elements)


@case(
    grid=[
        {"source": "fast", "merge": MERGERS, "cycle": [1, 10, 1000], "elements": 5000},
        {"source": "remote", "merge": ["mux", "prefetched"], "cycle": 10, "elements": 200},
    ],
    smoke=[
        {"source": "fast", "merge": MERGERS, "cycle": 10, "elements": 1000},
        {"source": "remote", "merge": ["mux", "prefetched"], "cycle": 4, "elements": 20},
    ],
    tags=["interleave"],
)
def interleave(source: str, merge: str, cycle: int, elements: int) -> Work:
    """`cycle` sources, merged. A remote one sleeps 10 ms before its first element, and 1 ms each.

    `mux` takes turns, `weighted` draws at random, and `prefetched` takes turns among threads.
    """
    each = elements // cycle
    sources = [range(each) if source == "fast" else _sleepy(each, 0.01) for _ in range(cycle)]
    if merge == "mux":
        first, *others = map(pipe, sources)
        return passes(first.mux(*others), elements)
    wrapped = {str(index): nodes().IterableWrapper(items) for index, items in enumerate(sources)}
    if merge == "weighted":
        mixed = nodes().MultiNodeWeightedSampler(
            wrapped, dict.fromkeys(wrapped, 1.0), "ALL_DATASETS_EXHAUSTED", rank=0, world_size=1
        )
        return passes(nodes().Loader(mixed), elements)
    loaders = [nodes().Loader(nodes().Prefetcher(node, 10)) for node in wrapped.values()]
    turns = Generated(lambda: (item for turn in zip(*loaders, strict=True) for item in turn))
    return passes(turns, elements)


@case(grid={"chains": 256, "depth": 16}, smoke={"chains": 16, "depth": 8}, tags=["list_files"])
def list_files(chains: int, depth: int) -> Iterator[Work]:
    """A walk over chains of nested folders, in which only the deepest two files match."""
    with tempfile.TemporaryDirectory(prefix="perfdb-") as root:
        for chain in range(chains):
            folder = Path(root, str(chain))
            for level in range(depth):
                folder = folder / str(level)
                folder.mkdir(parents=True)
                for name in ("a.txt", "b.log") if level == depth - 1 else ("a.py", "b.pyc"):
                    (folder / name).touch()
        yield passes(FileLister(root, ["*.txt", "*.log"], recursive=True), 2 * chains)
