"""The two sides of an experiment. Side 0 is the old revision, and side 1 the new."""

import contextlib
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from workers.processes.supervisor import Supervisor
from workers.running.harness_process import HarnessProcess
from workers.subjects.target import RunOptions, Target

SIDES = ("old", "new")

# Its own, so that no seed set elsewhere can fix the order.
rng = random.Random()


def shuffled() -> list[int]:
    return rng.sample((0, 1), 2)


class TargetPair(NamedTuple):
    """One suite, ready to run at both revisions."""

    targets: tuple[Target, Target]
    options: RunOptions
    supervisor: Supervisor

    @contextlib.contextmanager
    def fresh_children(self) -> Iterator[list[HarnessProcess]]:
        """Started at once, since importing torch takes longer than most rounds."""
        with ThreadPoolExecutor(2) as pool:
            starts = {
                side: pool.submit(HarnessProcess, self.targets[side], self.options, self.supervisor)
                for side in shuffled()
            }
        try:
            yield [starts[side].result() for side in (0, 1)]
        finally:
            for start in starts.values():
                if start.exception() is None:
                    start.result().close()
