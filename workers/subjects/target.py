"""A suite that is ready to run at one revision."""

import sys
from pathlib import Path

from msgspec import Struct

from perfdb.measure.document import Commit
from perfdb.measure.errors import PerfdbError
from perfdb.measure.job_specs import Device, Size
from workers.processes import environment
from workers.subjects.perfdb_toml import SuiteConfig

OWN_PYTHON = Path(sys.executable)


class BuildFailed(PerfdbError):
    """This revision cannot be run: it does not build or import, or lacks the suite.

    Another revision of the same subject may well work, which is not so after a failed fetch.
    """


class RunOptions(Struct, frozen=True):
    """At which size, and on which device, a suite runs."""

    size: Size = "smoke"
    device: Device = "cpu"
    gpu_uuid: str | None = None


class Target(Struct, frozen=True):
    """`root` is the folder of the suite's sources, and None for a built-in suite."""

    suite: str
    config: SuiteConfig
    root: Path | None = None
    python: Path = OWN_PYTHON
    commit: Commit | None = None
    branch: str | None = None

    @property
    def interpreter(self) -> Path:
        if self.root is not None and self.config.python is not None:
            return self.root / self.config.python
        return self.python

    def variables(self, options: RunOptions) -> dict[str, str]:
        allowed = environment.for_benchmarks(self.interpreter, options.device, options.gpu_uuid)
        return allowed | self.config.env
