"""The run document. BenchmarkEntry fields keep TensorFlow's names; times are seconds an iteration.

`system` is free-form. Its well-known keys are `hostname`, `platform`, `cpu` (with `model`),
`memory`, `gpus` (a list, each with `model`), `software`, `build`, `variables` and `readings`.
Whatever moves from run to run (temperatures, clocks, free memory) belongs under `readings`, which
is never reported as a difference between systems.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from perfdb.measure import limits

Better = Literal["lower", "higher"]
Scalar = str | int | float | bool | None

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARS)]
Label = Annotated[str, Meta(max_length=limits.LABEL_CHARS)]
CommitId = Annotated[str, Meta(min_length=1, max_length=limits.LABEL_CHARS)]
Samples = Annotated[list[float], Meta(max_length=limits.SAMPLES)]
Params = Annotated[dict[Name, Scalar | list[Scalar]], Meta(max_length=limits.PARAMS)]


class FormerCase(Struct, omit_defaults=True):
    """What a case may be stored as. Its series then continue under the new name."""

    name: Name
    params: Params = {}


class FormerMetric(Struct, omit_defaults=True):
    """What a metric may be stored as. `unit` is what the same numbers were labelled with."""

    name: Name
    unit: Label = ""


class Metric(Struct, omit_defaults=True):
    """A named number. The value, samples and limits are all in `unit`."""

    name: Name
    value: float | None = None
    unit: Label = ""
    better: Better | None = None
    samples: Samples = []
    min_value: float | None = None
    max_value: float | None = None
    error: str | None = None
    renamed_from: FormerMetric | None = None


class OpTime(Struct, omit_defaults=True):
    """One row of a profile: an op's calls and self time in seconds, both per iteration."""

    op: Name
    count: float
    self_time: float
    source: str | None = None


class Entry(Struct, omit_defaults=True):
    """One benchmark case. `samples` are wall times, and `throughput` is in MB/s."""

    name: Name
    params: Params = {}
    version: Label | int | None = None
    iters: Annotated[int, Meta(ge=0, le=2**63 - 1)] | None = None
    wall_time: float | None = None
    cpu_time: float | None = None
    throughput: float | None = None
    samples: Samples = []
    extras: dict[str, Any] = {}
    metrics: Annotated[list[Metric], Meta(max_length=limits.METRICS)] = []
    error: str | None = None
    skipped: str | None = None
    warnings: list[str] = []
    profile: list[OpTime] = []
    disturbed: bool = False
    """Its host is known to have held it up, as a throttled or shared GPU does."""
    renamed_from: Annotated[list[FormerCase], Meta(max_length=limits.FORMER_NAMES)] = []


class Commit(Struct, omit_defaults=True):
    """A revision. `time` is the commit date, never the author date."""

    id: CommitId
    parents: Annotated[list[CommitId], Meta(max_length=limits.PARENTS)] = []
    time: datetime | None = None
    author: str | None = None
    message: str | None = None
    author_email: str | None = None
    tags: Annotated[list[CommitId], Meta(max_length=limits.TAGS)] = []


class RunDocument(Struct, omit_defaults=True):
    """One suite, measured once. `base`, `pull_request` or `candidate` makes it a candidate."""

    entries: Annotated[list[Entry], Meta(max_length=limits.ENTRIES)]
    suite: Label | None = None
    environment: Label | None = None
    branch: Label | None = None
    commit: Commit | None = None
    base: Label | None = None
    base_ancestors: Annotated[list[CommitId], Meta(max_length=1_000)] = []
    pull_request: Label | int | None = None
    started_at: datetime | None = None
    system: dict[str, Any] = {}
    log: str | None = None
    candidate: bool = False
    continues: Label | None = None
    """In an import: an earlier environment, whose histories go on in this run's."""
