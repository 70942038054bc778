"""The drill's servers and processes, and a project that tells every kind of channel."""

import contextlib
import re
from pathlib import Path

import httpx

from testbed.disks import Disk
from testbed.gitlab_stand_in import GitLabStandIn
from testbed.receivers import Server
from testbed.servers import Postgres, Redis, Smtp
from testbed.service import Service

# Each worker's environment. The one that is `far` shares neither Redis nor a folder.
NEAR, FAR = "default", "far"


class Deployment:
    def __init__(self, stack, folder, *, embedded):
        self.stack, self.folder, self.embedded = stack, folder, embedded
        self.disk = stack.enter_context(Disk())
        self.smtp, self.forge = stack.enter_context(Smtp()), stack.enter_context(GitLabStandIn())
        self.webhook, self.chat = (stack.enter_context(contextlib.closing(Server())) for _ in "12")
        if not embedded:
            small = ["max_wal_size=64MB"]
            postgres = Postgres(fsync=True, settings=small, parent=self.disk.path)
            self.postgres, self.redis = stack.enter_context(postgres), stack.enter_context(Redis())

    def start(self):
        variables = {"EMAIL_URL": self.smtp.url, "PERFDB_LEASE_SECONDS": "6"}
        variables |= {"PERFDB_OUTBOUND_ALLOW": "127.0.0.1/32", "no_proxy": "*"}
        if self.embedded:
            variables["PERFDB_DATA"] = str(self._embedded_folder())
        else:
            variables |= {"DATABASE_URL": self.postgres.url(), "REDIS_URL": self.redis.url}
        service = self.stack.enter_context(Service(self.folder / "service", **variables))
        service.run("manage", "migrate")
        admin, self.upload, worker = service.new_project("drill", "admin", "upload", "worker")
        if self.embedded:
            # Else it would set up the project torch, whose jobs no worker here takes.
            service.shell("Installation.objects.create(pk=1)")
            service.start("up", "up", f"--port={service.port}", "--no-bench")
            service.wait_for_web()
        else:
            service.start_server(processes=2)
        far = {"PERFDB_DATA": str(self.folder / FAR), "PERFDB_LOCKS": str(self.folder / "locks")}
        for name, own in {NEAR: {}, FAR: far | {"REDIS_URL": ""}}.items():
            flags = ["--no-gpu", f"--name={name}", f"--environment={name}"]
            service.start(name, "worker", *flags, PERFDB_TOKEN=worker, **own)
        self.service, self.api = service, service.api("drill", admin)
        self.api.send("subscriptions/", {"email": "sheriff@example.com"})
        self.api.send("channels/", {"kind": "webhook", "url": self.webhook.url})
        self.api.send("channels/", {"kind": "chat", "url": f"mmost://{self.chat.address}/token"})
        self.forge.connect(self.api, open_issues="all")

    def _embedded_folder(self):
        """A worker's checkouts stay off the small disk: a job that cannot build rightly fails."""
        data, cache = Path(self.disk.path, "data"), self.folder / "cache"
        data.mkdir()
        cache.mkdir(parents=True)
        (data / "cache").symlink_to(cache)
        return data

    @property
    def sender(self):
        """The process that makes the deliveries."""
        return "up" if self.embedded else "analysis"

    def gauges(self):
        """Empty while the service does not answer."""
        with contextlib.suppress(httpx.TransportError):
            text = self.api.get(f"{self.service.url}/metrics").text
            return {name: float(n) for name, n in re.findall(r"(?m)^perfdb_(\w+) (.*)", text)}
        return {}
