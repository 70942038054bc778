"""The spec of a suite job: which suite to run, on which subject, and how."""

import re
from typing import Literal

from msgspec import Struct

Size = Literal["smoke", "nightly"]
Device = Literal["cpu", "cuda"]

BUILT_IN_SUITES = ("cast", "rnn", "sparse_csr", "data", "matmul")
FROM_HEAD = re.compile(r"(?:HEAD([~^].*)?)?")


class Subject(Struct, frozen=True, omit_defaults=True):
    """The thing under test.

    `installed` is the worker's own torch. `pip` is the requirement in `location`, optionally from
    `index_url`. `git` is the repository at `location`, at `ref` or else at its default branch.
    """

    kind: Literal["installed", "pip", "git"] = "installed"
    location: str = ""
    ref: str = ""
    index_url: str = ""

    @property
    def follows_head(self) -> bool:
        """Whether it is the repository's default branch, or a commit counted back from that."""
        return bool(FROM_HEAD.fullmatch(self.ref))


class SuiteSpec(Struct, omit_defaults=True):
    """Run one suite. `cases` are glob patterns on case names; none means every case.

    `default_branch` and `branches`, the project's tracked patterns, say which branch a commit
    is filed under when several hold it.
    """

    suite: str
    subject: Subject = Subject()
    size: Size = "smoke"
    device: Device = "cpu"
    cases: list[str] = []
    profile: bool = False
    timeout: float = 3600.0
    default_branch: str = ""
    branches: list[str] = []
    fallback_commit: str = ""
    """Its perfdb.toml describes the suite if the subject's own does not."""


class ListingSpec(Struct, omit_defaults=True):
    """List a git range's commits, by first parents. An empty range is the last year."""

    subject: Subject
    range: str = ""
    default_branch: str = ""
    branches: list[str] = []
