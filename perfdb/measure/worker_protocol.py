"""The JSON messages between a worker and the service: register, poll, claim, renew, report."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from perfdb.measure import limits
from perfdb.measure.document import Commit, CommitId, Label
from perfdb.measure.experiments import BisectionStep, Finding
from perfdb.measure.job_specs import Device

MAX_LISTED_COMMITS = 20_000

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
    listens: bool = True
    """It reads its Celery queue. One that does not is sent no messages."""
    transient: bool = False
    """It comes and goes by design."""
    problems: Annotated[list[Annotated[str, Meta(max_length=500)]], Meta(max_length=64)] = []
    """Why cards of its host are not among its devices."""


class Registered(Struct):
    id: int
    environment: str
    lease_seconds: float


class Offer(Struct):
    """The job to claim next. With none, whether work under way may still lead to one."""

    job: int | None = None
    more_may_follow: bool = False


class Login(Struct):
    """A user name and password for the host of an HTTP `url`, or else a private SSH key."""

    url: str
    username: str
    secret: str

    @property
    def is_key(self) -> bool:
        return not self.url.lower().startswith(("http://", "https://"))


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
    logins: list[Login] = []


class Renewal(Struct):
    """`steps` are those of a bisection so far. The next attempt's lease hands them on."""

    worker: Id
    attempt: Id
    steps: Annotated[list[BisectionStep], Meta(max_length=2_000)] = []
    log: Annotated[str, Meta(max_length=limits.LOG_CHARS)] = ""
    """The end of the attempt's log, if it has grown."""


class Listing(Struct):
    """A range's commits, oldest first. `head` is the commit at the subject's own ref."""

    commits: Annotated[list[Commit], Meta(min_length=1, max_length=MAX_LISTED_COMMITS)]
    head: CommitId
    branch: Label | None = None


class JobReport(Struct):
    """How an attempt ended: with what its kind gives, an error, or `released` for another try."""

    worker: Id
    attempt: Id
    runs: list[dict[str, Any]] = []
    error: str = ""
    released: bool = False
    log: str = ""
    trace: bytes | None = None
    finding: Finding | None = None
    listing: Listing | None = None
