"""What the service asks of a worker."""

from typing import Literal

from msgspec import Struct

Size = Literal["smoke", "nightly"]
Device = Literal["cpu", "cuda"]

BUILT_IN_SUITES = ("cast", "rnn", "sparse_csr", "data", "matmul")


class Subject(Struct, frozen=True, omit_defaults=True):
    """The thing under test.

    `installed` is the worker's own torch. `pip` is the requirement in `location`, optionally from
    `index_url`. `git` is the repository at `location`, at `ref` or else at its default branch.
    """

    kind: Literal["installed", "pip", "git"] = "installed"
    location: str = ""
    ref: str = ""
    index_url: str = ""


class SuiteOrder(Struct, omit_defaults=True):
    """Run one suite. `cases` are glob patterns on case names; none means every case."""

    suite: str
    subject: Subject = Subject()
    size: Size = "smoke"
    device: Device = "cpu"
    cases: list[str] = []
    profile: bool = False
    timeout: float = 3600.0
