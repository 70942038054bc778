"""The JSON messages between a worker and the service: register, claim, renew and report."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from perfdb.measure.document import Label
from perfdb.measure.experiments import BisectionStep, Finding
from perfdb.measure.job_specs import Device

Id = Annotated[int, Meta(ge=1, le=2**63 - 1)]
Word = Annotated[str, Meta(min_length=1, max_length=200)]


class DeviceInfo(Struct):
    """`id` is `cpu`, or a GPU's UUID."""

    id: Word
    kind: Device
    model: Label = ""


class Registration(Struct):
    """With no `environment`, a new worker's comes from its hardware and a known one's stays."""

    name: Word
    devices: Annotated[list[DeviceInfo], Meta(min_length=1, max_length=64)]
    hostname: Label = ""
    environment: Label = ""
    tags: Annotated[list[Word], Meta(max_length=64)] = []


class Registered(Struct):
    id: int
    environment: str
    lease_seconds: float


class Claim(Struct):
    worker: Id


class Lease(Struct):
    job: int
    kind: str
    order: dict[str, Any]
    attempt: int
    device: DeviceInfo
    seconds: float
    steps: list[BisectionStep] = []


class Renewal(Struct):
    """`steps` are those of a bisection so far. The next attempt's lease hands them on."""

    worker: Id
    attempt: Id
    steps: Annotated[list[BisectionStep], Meta(max_length=2_000)] = []


class JobReport(Struct):
    """How an attempt ended: with runs, a finding or an error, or `released` for another try."""

    worker: Id
    attempt: Id
    runs: list[dict[str, Any]] = []
    error: str = ""
    released: bool = False
    log: str = ""
    trace: bytes | None = None
    finding: Finding | None = None
