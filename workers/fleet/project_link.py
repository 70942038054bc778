"""A worker's registration with one project: its heartbeat, its offers and its reports."""

import hashlib
import threading
from pathlib import Path

import msgspec

from perfdb.client.api import Client, Refused
from perfdb.config.data_folder import data_folder, touch_alive_file
from perfdb.measure.codec import convert
from perfdb.measure.worker_protocol import Offer, Registered, Registration
from workers.fleet.job_runner import JobRunner
from workers.fleet.pending_reports import PendingReports


class ProjectLink:
    def __init__(
        self,
        client: Client,
        slug: str,
        registration: Registration,
        cache: Path,
        closing: threading.Event,
    ) -> None:
        self.client, self.slug, self.registration = client, slug, registration
        self.seconds_used = 0.0
        jobs_path = f"projects/{slug}/jobs/"
        # By project and name, so that workers which share a folder post only their own reports.
        own = hashlib.sha256(f"{slug}/{registration.name}".encode()).hexdigest()[:16]
        self.pending = PendingReports(data_folder() / "spool" / own, client, jobs_path)
        self.runner = JobRunner(client, jobs_path, self.pending, cache, closing)
        self.registered = self._register()

    def poll(self) -> Offer:
        """Post the reports that wait, and ask for a job. It is also the heartbeat."""
        self.pending.flush()
        try:
            answer = self._post("poll")
        except Refused as error:
            if error.status != 404:
                raise
            # It was removed, and nothing listens on the queue of its new id.
            self.registration = msgspec.structs.replace(self.registration, listens=False)
            self.registered = self._register()
            answer = self._post("poll")
        touch_alive_file()
        return convert(answer, Offer)

    def leave(self) -> None:
        self._post("leave")

    def _post(self, action: str) -> object:
        path = f"projects/{self.slug}/workers/{self.registered.id}/{action}/"
        return self.client.request("POST", path, attempts=1)

    def _register(self) -> Registered:
        body, path = msgspec.to_builtins(self.registration), f"projects/{self.slug}/workers/"
        return convert(self.client.request("POST", path, json=body, attempts=1), Registered)
