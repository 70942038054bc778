"""A worker's life: ask each of its projects for a job, and run the jobs one at a time."""

import contextlib
import logging
import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from perfdb.client.api import Client, Refused, Unreachable
from perfdb.config.data_folder import cache_folder
from perfdb.measure.errors import PerfdbError
from perfdb.measure.worker_protocol import Offer, Registration
from workers.fleet.host_lock import HostLock
from workers.fleet.project_link import ProjectLink
from workers.processes.supervisor import Stopped

log = logging.getLogger(__name__)

HEARTBEATS_PER_LEASE = 6
# How often an idle worker asks, if no Celery message can wake it.
POLL_SECONDS = 5.0
FOLLOW_UP_POLL_SECONDS = 0.5
MAX_BACK_OFF_SECONDS = 60.0
PROJECT_LIST_SECONDS = 60.0
# A draining worker waits this long for the service to come back, or to queue what follows.
MAX_DRAIN_WAIT_SECONDS = 300.0


@dataclass
class WorkLoop:
    client: Client
    registration: Registration
    host_lock: HostLock
    links: dict[str, ProjectLink] = field(default_factory=dict)
    closing: threading.Event = field(default_factory=threading.Event)
    woken: threading.Event = field(default_factory=threading.Event)
    _listed_at: float = -PROJECT_LIST_SECONDS
    _failures: int = 0

    def connect(self) -> None:
        """A host may boot before the service does, so this waits for it."""
        began = time.monotonic()
        while not self.closing.is_set():
            try:
                self._list_projects()
            except Unreachable as error:
                self._back_off(error, began)
            else:
                # A queue is listened on only if it is known at the start.
                self.registration = replace(self.registration, listens=False)
                return

    def run(self) -> None:
        """Until `close` or, for a transient worker, until there is nothing left to do."""
        active_at = time.monotonic()
        while not self.closing.is_set():
            self.woken.clear()
            try:
                offers = self._offers()
                self._failures = 0
                if self._run_next(offers):
                    active_at = time.monotonic()
                elif not self.registration.transient:
                    self.woken.wait(self._idle_seconds())
                elif self._expects_more(offers, active_at):
                    self.woken.wait(FOLLOW_UP_POLL_SECONDS)
                else:
                    break
            except Stopped:
                break
            except (Unreachable, Refused) as error:
                self._back_off(error, active_at)
        for link in self.links.values() if self.registration.transient else ():
            with contextlib.suppress(Unreachable, Refused):
                link.leave()

    def close(self) -> None:
        """Stop the running job, which is then handed back."""
        self.closing.set()
        self.woken.set()
        for link in list(self.links.values()):
            link.runner.stop()

    def _list_projects(self) -> None:
        token = self.client.request("GET", "token/", attempts=1)
        if token["scope"] not in ("worker", "admin"):
            raise PerfdbError(f"a worker needs a token of scope worker, not {token['scope']}")
        known = {slug: self.links[slug] for slug in token["projects"] if slug in self.links}
        for slug in token["projects"]:
            if slug not in known:
                # On a shared worker, a project must not get another's repository from the cache.
                cache = cache_folder() if token["project"] else cache_folder() / "projects" / slug
                link = ProjectLink(self.client, slug, self.registration, cache, self.closing)
                known[slug] = link
                names = ", ".join(each.model or each.kind for each in self.registration.devices)
                log.info("working for %s, as %s: %s", slug, link.registered.environment, names)
        self.links, self._listed_at = known, time.monotonic()

    def _offers(self) -> dict[ProjectLink, Offer]:
        if time.monotonic() > self._listed_at + PROJECT_LIST_SECONDS:
            self._list_projects()
        try:
            return {link: link.poll() for link in self.links.values()}
        except Refused:
            # A project may have been taken from a shared worker.
            self._list_projects()
            return {link: link.poll() for link in self.links.values()}

    def _run_next(self, offers: dict[ProjectLink, Offer]) -> bool:
        """The project that has had the least time goes first."""
        if not any(offer.job for offer in offers.values()):
            return False
        with self._heartbeats(), self.host_lock.held(self.closing):
            # Another worker may have taken the job while this one waited for the host.
            jobs = {link: offer.job for link, offer in self._offers().items() if offer.job}
            for link in sorted(jobs, key=lambda each: each.seconds_used):
                began, used = time.monotonic(), link.seconds_used
                if link.runner.run(jobs[link], link.registered.id):
                    # A project that had no jobs saves up no time.
                    for other in self.links.values():
                        other.seconds_used = max(other.seconds_used, used)
                    link.seconds_used += time.monotonic() - began
                    return True
        return False

    @contextlib.contextmanager
    def _heartbeats(self) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            while not done.wait(self._heartbeat_seconds()):
                for link in list(self.links.values()):
                    with contextlib.suppress(Unreachable, Refused):
                        link.poll()

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _expects_more(self, offers: dict[ProjectLink, Offer], active_at: float) -> bool:
        unsent = any(link.pending.waiting for link in offers)
        if not (unsent or any(offer.job or offer.more_may_follow for offer in offers.values())):
            return False
        if time.monotonic() < active_at + MAX_DRAIN_WAIT_SECONDS:
            return True
        if unsent:
            raise PerfdbError("the service did not take a report, which is kept in PERFDB_DATA")
        log.warning("the service has not caught up, so jobs that follow are left to the next start")
        return False

    def _back_off(self, error: PerfdbError, since: float) -> None:
        gives_up = isinstance(error, Refused) or time.monotonic() > since + MAX_DRAIN_WAIT_SECONDS
        if self.registration.transient and gives_up:
            raise error
        log.warning("%s", error)
        seconds = min(2.0 ** min(self._failures, 10), MAX_BACK_OFF_SECONDS)
        self._failures += 1
        # Spread out, so that a fleet does not return all at once.
        self.woken.wait(seconds * random.uniform(0.5, 1))

    def _heartbeat_seconds(self) -> float:
        leases = (link.registered.lease_seconds for link in list(self.links.values()))
        return min(leases, default=PROJECT_LIST_SECONDS) / HEARTBEATS_PER_LEASE

    def _idle_seconds(self) -> float:
        can_be_woken = all(link.registration.listens for link in self.links.values())
        return (
            self._heartbeat_seconds()
            if can_be_woken
            else min(self._heartbeat_seconds(), POLL_SECONDS)
        )
