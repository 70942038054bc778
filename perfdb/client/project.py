"""One project on a server: posting runs to it, and asking it for comparisons."""

import gzip
import hashlib
import re
import uuid
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from perfdb.client.api import Client, Refused, Unreachable
from perfdb.measure import limits
from perfdb.measure.codec import dump_json
from perfdb.measure.comparison import Comparison
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.experiments import BisectionStep, ClaimedExperiment, Finding
from perfdb.measure.side_by_side import SideBySide

T = TypeVar("T")

USUAL_BRANCHES = ["main", "master"]
BATCH_RUNS = 200
BATCH_BYTES = 4 * limits.MIB


class StoredRun(Struct):
    id: int
    url: str
    kind: str = ""


class UploadResult(StoredRun):
    results: int = 0
    failures: int = 0
    warnings: list[str] = []
    runs: list[StoredRun] = []

    @property
    def stored(self) -> list[StoredRun]:
        return self.runs or [self]


class Project:
    def __init__(self, client: Client, slug: str) -> None:
        if not re.fullmatch(r"[\w-]+", slug):
            raise InvalidInput(f"{slug[:60]!r} is not a project's slug", "--project")
        self.client = client
        self.path = f"projects/{slug}/"

    def post(
        self, runs: list[RunDocument], imported: bool = False, hold_alerts: bool = False
    ) -> UploadResult:
        """Store all the runs or none. Sending the same runs again stores nothing more.

        With `hold_alerts`, the email of a new alert waits a little for `claim_experiment`."""
        runs, tags = (runs, []) if imported else _take_tags(runs)
        body = dump_json(runs[0] if len(runs) == 1 else runs)
        # Equal numbers with no commit or time may be a new measurement, so only retries match.
        dated = all(run.commit or run.started_at for run in runs)
        key = hashlib.sha256(body).hexdigest() if dated or imported else uuid.uuid4().hex
        flags = {"import": imported, "hold_alerts": hold_alerts}
        query = {name: "true" for name, given in flags.items() if given}
        query |= {"tags": ",".join(tags)} if tags else {}
        answer = self._post("runs/", body, f"import-{key}" if imported else key, query)
        return _parse_answer(answer, UploadResult)

    def post_side_by_side(self, run: RunDocument, outcome: SideBySide) -> Comparison:
        """Store a candidate with its outcome. The project's rules and acceptances apply."""
        body = msgspec.json.encode({"run": msgspec.Raw(dump_json(run)), "outcome": outcome})
        answer = self._post("runs/side-by-side/", body, hashlib.sha256(body).hexdigest())
        return _parse_answer(answer, Comparison)

    def is_analyzed(self, run_id: int) -> bool:
        return bool(self.client.request("GET", f"{self.path}runs/{run_id}/")["analyzed"])

    def claim_experiment(self, run_id: int, seconds: float) -> ClaimedExperiment | None:
        """An open alert of the run's suite that nobody has proven, to bisect within `seconds`."""
        asked = {"run": run_id, "seconds": seconds}
        answer = self.client.request("POST", f"{self.path}experiments/claim/", json=asked)
        return None if answer is None else _parse_answer(answer, ClaimedExperiment)

    def post_finding(self, experiment: int, finding: Finding, steps: list[BisectionStep]) -> None:
        body = msgspec.to_builtins({"finding": finding, "steps": steps})
        self.client.request("POST", f"{self.path}experiments/{experiment}/finding/", json=body)

    def judge(self, run_id: int) -> Comparison:
        answer = self.client.request("GET", f"{self.path}runs/{run_id}/comparison/")
        return _parse_answer(answer, Comparison)

    def compare(self, **query: str | None) -> Comparison:
        answer = self.client.request("GET", f"{self.path}compare/", params=query)
        return _parse_answer(answer, Comparison)

    def tracks(self, branch: str) -> bool:
        return any(fnmatchcase(branch, pattern) for pattern in self._tracked_branches)

    def _post(self, route: str, body: bytes, key: str, query: dict[str, str] | None = None) -> Any:
        return self.client.request(
            "POST",
            f"{self.path}{route}",
            content=gzip.compress(body, compresslevel=3, mtime=0),
            params=query,
            headers={
                "Content-Type": "application/json",
                "Content-Encoding": "gzip",
                "Idempotency-Key": key,
            },
        )

    @cached_property
    def _tracked_branches(self) -> list[str]:
        try:
            settings = _parse_answer(self.client.request("GET", self.path), dict[str, Any])
        except Refused:
            return USUAL_BRANCHES
        tracked = settings.get("tracked_branches", USUAL_BRANCHES)
        return [*tracked, settings.get("default_branch") or ""]


def batches(runs: list[RunDocument]) -> Iterator[list[RunDocument]]:
    """Runs in groups that one request stores quickly."""
    batch: list[RunDocument] = []
    size = 0
    for run in runs:
        own = len(msgspec.json.encode(run))
        if batch and (len(batch) == BATCH_RUNS or size + own > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(run)
        size += own
    if batch:
        yield batch


def _parse_answer(answer: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(answer, kind)
    except msgspec.ValidationError as error:
        raise Unreachable(f"the server's answer is not understood: {error}") from None


def _take_tags(runs: list[RunDocument]) -> tuple[list[RunDocument], list[str]]:
    """They go in the query, so that the body stays a retry after its commit has been tagged."""
    commits = [run.commit for run in runs if run.commit]
    tags = list(dict.fromkeys(name for commit in commits for name in commit.tags))
    one_commit = len(commits) == len(runs) and len({commit.id for commit in commits}) == 1
    if not one_commit or any(re.search(r"[,\s]", name) for name in tags):
        return runs, []
    replace = msgspec.structs.replace
    pairs = zip(runs, commits, strict=True)
    return [replace(run, commit=replace(commit, tags=[])) for run, commit in pairs], tags
