"""A throwaway Gitea on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx

from testbed.servers import HOST, Server, free_port, kill_tree, listens, wait_for

PASSWORD = "correct horse"
CONFIG = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = {url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[queue]
TYPE = channel
[log]
LEVEL = Error
"""


def gitea_program():
    return os.environ.get("PERFDB_TEST_GITEA") or shutil.which("gitea")


class Gitea(Server):
    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="perfdb-gitea-"))
        self.url = f"http://{HOST}:{self.port}"
        config = self.folder / "app.ini"
        config.write_text(
            CONFIG.format(folder=self.folder, host=HOST, port=self.port, url=self.url)
        )
        self.command = [gitea_program(), "--work-path", self.folder, "--config", config]
        self.options = {
            "cwd": self.folder,
            "env": {"HOME": self.folder, "PATH": os.environ["PATH"]},
        }
        # Gitea refuses to run as root.
        if os.geteuid() == 0:
            self.options["user"] = "nobody"
            for path in (self.folder, config):
                shutil.chown(path, "nobody")

    def start(self):
        command = [*self.command, "web"]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **self.options)
        wait_for(lambda: self.process.poll() is not None or listens(self.port), "Gitea")
        assert self.process.poll() is None, "Gitea did not start"

    def kill(self):
        kill_tree(self.process)

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def add_user(self, name, scopes=("all",)):
        """A token of the new user."""
        form = {"user_name": name, "email": f"{name}@example.com"}
        form |= {"password": PASSWORD, "retype": PASSWORD}
        httpx.post(f"{self.url}/user/sign_up", data=form)
        route, body = f"{self.url}/api/v1/users/{name}/tokens", {"name": "test", "scopes": scopes}
        return httpx.post(route, json=body, auth=(name, PASSWORD)).raise_for_status().json()["sha1"]
