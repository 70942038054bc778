"""The service as real processes, started with the commands that Compose uses."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx

from testbed.servers import HOST, free_port, kill_tree, wait_for

PERFDB = [shutil.which("perfdb", path=Path(sys.executable).parent)]


class Service:
    def __init__(self, folder, **variables):
        self.folder, self.port, self.processes, self.commands = Path(folder), free_port(), {}, {}
        self.folder.mkdir(parents=True, exist_ok=True)
        self.url = f"http://{HOST}:{self.port}"
        self.variables = {
            **{k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"},
            # Never the database, broker or mail server that the shell points at.
            **dict.fromkeys(("DATABASE_URL", "REDIS_URL", "EMAIL_URL"), ""),
            "PERFDB_DATA": str(self.folder / "data"),
            "PERFDB_URL": self.url,
            # Its workers wait for each other, and for no other test's.
            "PERFDB_LOCKS": str(self.folder / "locks"),
            "PERFDB_TICK_SECONDS": "1",
            **variables,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)

    def run(self, *arguments, **variables):
        done = subprocess.run(
            [*PERFDB, *arguments], env=self.variables | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def shell(self, code):
        return self.run("manage", "shell", "-v0", "-c", code)

    def start(self, name, *arguments, **variables):
        """With a name alone, start again what last ran under that name."""
        if arguments:
            self.commands[name] = arguments, variables
        arguments, variables = self.commands[name]
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [*PERFDB, *arguments],
                env=self.variables | variables,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                start_new_session=True,
            )
        return self.processes[name]

    def start_server(self, processes=1):
        """The web server, analysis and beat. The database must have been migrated."""
        self.start("web", "serve", "web", f"--bind={HOST}:{self.port}", f"--processes={processes}")
        self.start("analysis", "serve", "analysis")
        self.start("beat", "serve", "beat")
        self.wait_for_web()

    def wait_for_web(self):
        def answers():
            with contextlib.suppress(httpx.TransportError):
                return httpx.get(f"{self.url}/healthz").is_success

        wait_for(answers, "the web server")

    def kill(self, name):
        kill_tree(self.processes.pop(name))

    def stop(self, name, number=signal.SIGTERM):
        self.processes[name].send_signal(number)
        status = self.processes[name].wait(60)
        del self.processes[name]
        return status

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def make_schedules_due(self):
        self.shell(
            "from django.utils.timezone import now; Schedule.objects.update(next_due_at=now())"
        )

    def new_project(self, slug, *scopes):
        """Create a private project, and return a token for each scope."""
        return self.shell(
            "from perfdb.projects.tokens import create_token\n"
            f"project = Project.objects.create(slug={slug!r})\n"
            f"print(*(create_token(project, scope)[1] for scope in {scopes!r}))"
        ).split()

    def api(self, slug, token):
        return Remote(f"{self.url}/api/v1/projects/{slug}/", token)


class Remote:
    def __init__(self, url, token):
        self.headers = {"Authorization": f"Bearer {token}"}
        client = httpx.Client(base_url=url, headers=self.headers, timeout=120)
        self.get, self.post, self.request = client.get, client.post, client.request

    def list(self, path, **query):
        page = self.get(path, params=query).raise_for_status().json()
        results = page["results"]
        while page["next"]:
            page = self.get(page["next"]).raise_for_status().json()
            results += page["results"]
        return results

    def send(self, path, body=None, method="POST"):
        response = self.request(method, path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None
