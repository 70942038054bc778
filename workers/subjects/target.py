"""A suite that is ready to run at one revision."""

import sys
from pathlib import Path

from msgspec import Struct

from perfdb.measure.document import Commit
from perfdb.measure.errors import PerfdbError
from perfdb.measure.job_specs import Device, Size
from workers.isolation.checkout import Checkout
from workers.processes import environment
from workers.subjects.perfdb_toml import SuiteConfig

OWN_PYTHON = Path(sys.executable)


class BuildFailed(PerfdbError):
    """This revision cannot be run: it does not build or import, or lacks the suite.

    Another revision of the same subject may well work, which is not so after a failed fetch.
    """


class RunOptions(Struct, frozen=True):
    """At which size, on which device and with which variables a suite runs."""

    size: Size = "smoke"
    device: Device = "cpu"
    gpu_uuid: str | None = None
    inherit_variables: bool = False
    """All of this process's, as any step of a CI job gets them, and not only an allow-list."""


class Target(Struct, frozen=True):
    """`root` is the folder of the suite's sources, and None for a built-in suite."""

    suite: str
    config: SuiteConfig
    root: Path | None = None
    python: Path = OWN_PYTHON
    commit: Commit | None = None
    branch: str | None = None
    checkout: Checkout | None = None
    """Set where perfdb checked `root` out itself."""

    @property
    def interpreter(self) -> Path:
        if self.root is not None and self.config.python is not None:
            return self.root / self.config.python
        return self.python

    @property
    def command(self) -> str:
        return self.in_checkout(self.config.command or "")

    def in_checkout(self, command: str) -> str:
        return self.checkout.command(command) if self.checkout else command

    def variables(self, options: RunOptions, *, building: bool = False) -> dict[str, str]:
        python = OWN_PYTHON if building else self.interpreter
        if options.inherit_variables:
            variables = environment.inherited(python)
        else:
            allowed = environment.for_builds if building else environment.for_benchmarks
            variables = allowed(python, options.device, options.gpu_uuid)
        variables |= self.config.env
        return self.checkout.variables(variables) if self.checkout else variables
