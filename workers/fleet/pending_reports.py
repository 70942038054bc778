"""Reports wait on disk until the service has them, so that an outage or a restart loses none."""

import fcntl
import json
import logging
import os
from pathlib import Path

import msgspec

from perfdb.client.api import Client, Refused, Unreachable
from perfdb.measure import limits
from perfdb.measure.worker_protocol import JobReport

log = logging.getLogger(__name__)

# With these the token is at fault, not the report, which a worker with a new token can still post.
AUTH_ERRORS = (401, 403)


class PendingReports:
    def __init__(self, folder: Path, client: Client, jobs_path: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.client, self.jobs_path = folder, client, jobs_path
        # Those that a full disk had no room for.
        self._unsaved: dict[Path, bytes] = {}

    def put(self, job_id: int, report: JobReport) -> None:
        body = json.dumps(msgspec.to_builtins(report)).encode()
        if len(body) > limits.BODY_BYTES and report.trace:
            note = f"{report.log}\nThe trace was too large to post."
            self.put(job_id, msgspec.structs.replace(report, trace=None, log=note))
            return
        path = self.folder / f"{job_id}-{report.attempt}.json"
        partial = path.with_suffix(".part")
        try:
            with partial.open("wb") as file:
                file.write(body)
                file.flush()
                os.fsync(file.fileno())
            partial.rename(path)
        except OSError as error:
            log.warning("the report %s is kept only in memory: %s", path.name, error.strerror)
            partial.unlink(missing_ok=True)
            self._unsaved[path] = body

    def flush(self) -> None:
        """Post what waits. A report that does not get through stays, and holds up no other."""
        with (self.folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for path in self._paths():
                try:
                    self._post(path)
                except Unreachable as error:
                    log.warning("the report %s has to wait: %s", path.name, error)

    @property
    def waiting(self) -> bool:
        return bool(self._paths())

    def holds(self, job_id: int) -> bool:
        return any(path.name.startswith(f"{job_id}-") for path in self._paths())

    def _paths(self) -> list[Path]:
        return sorted({*self.folder.glob("*.json"), *self._unsaved})

    def _post(self, path: Path) -> None:
        job_id = int(path.stem.partition("-")[0])
        body = self._unsaved.get(path) or path.read_bytes()
        route = f"{self.jobs_path}{job_id}/report/"
        try:
            self.client.request("POST", route, content=body, attempts=1)
        except Refused as error:
            if error.status in AUTH_ERRORS:
                raise
            log.error("the report of job %s was refused: %s", job_id, error)
            if not self._unsaved.pop(path, None):
                log.error("it is kept as %s", path.rename(path.with_suffix(".refused")))
            sent = json.loads(body)
            if sent["runs"] or sent.get("finding"):
                reason = f"the service refused the run: {error}"
                self.put(job_id, JobReport(sent["worker"], sent["attempt"], error=reason))
        else:
            self._unsaved.pop(path, None)
            path.unlink(missing_ok=True)
