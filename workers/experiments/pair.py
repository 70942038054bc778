"""The two sides of an experiment. Side 0 is the old revision, and side 1 the new."""

import contextlib
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from workers.isolation import checks
from workers.processes.supervisor import Supervisor
from workers.running.harness_process import HarnessProcess
from workers.subjects.target import BuildFailed, RunOptions, Target

SIDES = ("old", "new")

# Its own, so that no seed set elsewhere can fix the order.
rng = random.Random()


def shuffled() -> list[int]:
    return rng.sample((0, 1), 2)


class OldSideFailed(BuildFailed):
    """The old revision cannot be run, and nothing has shown that of the new one."""


@contextlib.contextmanager
def failures_of(side: int) -> Iterator[None]:
    try:
        yield
    except BuildFailed as error:
        raise (error if side else OldSideFailed(str(error))) from None


class TargetPair(NamedTuple):
    """One suite, ready to run at both revisions."""

    targets: tuple[Target, Target]
    options: RunOptions
    supervisor: Supervisor

    def check_builds(self) -> None:
        """Raises NotIsolated if one side's build has replaced the other's."""
        for target in self._separate_targets():
            if target.checkout:
                checks.check_build(target.checkout)

    def check_imports(self) -> None:
        """Raises NotIsolated if a side that has run loaded the project from elsewhere."""
        for target in self._separate_targets():
            if target.checkout:
                variables = target.variables(self.options)
                checks.check_imports(target.checkout, target.command, variables, self.supervisor)

    def _separate_targets(self) -> tuple[Target, ...]:
        return self.targets if self.targets[0].root != self.targets[1].root else ()

    @contextlib.contextmanager
    def fresh_children(self) -> Iterator[list[HarnessProcess]]:
        """Started at once, since importing torch takes longer than most rounds."""
        with ThreadPoolExecutor(2) as pool:
            starts = {
                side: pool.submit(HarnessProcess, self.targets[side], self.options, self.supervisor)
                for side in shuffled()
            }
        try:
            new = starts[1].result()
            with failures_of(0):
                old = starts[0].result()
            yield [old, new]
        finally:
            for start in starts.values():
                if start.exception() is None:
                    start.result().close()
