import base64
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from perfdb.measure.errors import PerfdbError
from perfdb.measure.job_specs import Subject, SuiteSpec
from perfdb.measure.worker_protocol import Login
from testbed.servers import HOST
from workers.suite_job import run_suite_job

SECRET = "hunter2 $(x) \"'"
SCRIPT = """env >&2; echo '{"entries": [{"name": "a", "wall_time": 1}]}'"""
FILES = {"perfdb.toml": '[suites.a]\ncommand = "sh bench.sh"', "bench.sh": SCRIPT}


class Guarded(SimpleHTTPRequestHandler):
    def send_head(self):
        wanted = "Basic " + base64.b64encode(f"bot:{SECRET}".encode()).decode()
        if self.headers.get("Authorization") == wanted:
            return super().send_head()
        self.send_response(401)
        self.send_header("WWW-Authenticate", "Basic")
        self.end_headers()
        return None


def measure(location, cache, *logins):
    spec = SuiteSpec("a", Subject("git", location))
    return run_suite_job(spec, cache=cache, logins=logins)


def files_with(text, folder):
    return [p for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


def test_a_token_opens_the_repository_and_stays_out_of_logs_and_files(repo, tmp_path):
    head = repo.commit(FILES)
    repo.git("update-server-info")
    with ThreadingHTTPServer((HOST, 0), partial(Guarded, directory=repo.path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, cache = f"http://{HOST}:{server.server_port}/.git", tmp_path / "cache"
        with pytest.raises(PerfdbError, match="fetching"):
            measure(url, cache)
        result = measure(url, cache, Login(url, "bot", SECRET))
        server.shutdown()
    assert result.documents[0].commit.id == head
    assert "PATH=" in result.log and "hunter2" not in result.log
    assert files_with("hunter2", cache) == []


def test_ssh_is_given_the_deploy_key_in_a_file_that_does_not_last(repo, tmp_path, monkeypatch):
    head = repo.commit(FILES)
    ssh = tmp_path / "bin" / "ssh"
    ssh.parent.mkdir()
    check = f'echo "$2" > {tmp_path}/key-path; grep -q hunter2 "$2" || exit 1'
    ssh.write_text(f'#!/bin/sh\n{check}\nexec git upload-pack "{repo.path}"\n')
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{ssh.parent}:{os.environ['PATH']}")
    url = "git@code.invalid:team/code.git"
    result = measure(url, tmp_path / "cache", Login(url, "", "-----BEGIN PRIVATE KEY-----hunter2"))
    assert result.documents[0].commit.id == head
    assert not Path((tmp_path / "key-path").read_text().strip()).exists()
