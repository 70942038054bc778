import re
import signal
import socket
import subprocess

import httpx
import psutil
import pytest

from testbed.servers import HOST, wait_for
from testbed.service import PERFDB, Service
from tests.support.runs import noisy, run


@pytest.fixture
def embedded(tmp_path):
    with Service(tmp_path, PERFDB_ADMIN_EMAIL="sheriff@example.com", PERFDB_URL="") as service:
        yield service


def start(service, *flags):
    process = service.start("up", "up", f"--port={service.port}", *flags)
    service.wait_for_web()
    return psutil.Process(process.pid)


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.processes
def test_one_command_measures_torch_and_ctrl_c_stops_every_process(embedded):
    up = start(embedded)
    public = f"{embedded.url}/api/v1/projects/torch/"
    series = wait_for(lambda: httpx.get(f"{public}series/?q=cast").json()["results"], "results")
    assert httpx.get(f"{public}series/{series[0]['id']}/chart.png").content.startswith(b"\x89PNG")
    page = httpx.get(series[0]["url"]).raise_for_status().text
    static = re.findall(r'"(/static/[^"]+)"', page)
    assert static
    for path in static:
        assert httpx.get(embedded.url + path, headers={"Accept-Encoding": "identity"}).is_success
    assert re.search(r"password +\w{20}\n +token +perfdb_", embedded.log("up"))

    family = up.children(recursive=True)
    assert embedded.stop("up", signal.SIGINT) == 0
    wait_for(lambda: not alive(family), "every process to end", seconds=20)
    assert not re.search("Traceback|Warning|WARNING|ERROR|shutdown", embedded.log("up"))


@pytest.mark.processes
def test_the_embedded_default_mails_to_files_and_survives_a_kill(embedded):
    up = start(embedded, "--no-bench")
    api = embedded.api("torch", embedded.run("manage", "create_token", "torch", "--scope=admin"))
    api.send("runs/", [run(n, value) for n, value in enumerate(noisy(100, 130), 1)])
    family = up.children(recursive=True)
    embedded.stop("up", signal.SIGKILL)
    wait_for(lambda: not alive(family), "every process to end", seconds=60)

    start(embedded, "--no-bench")
    mail = embedded.folder / "data" / "mail"
    wait_for(lambda: any("Regression at c21" in f.read_text() for f in mail.glob("*")), "mail")
    assert embedded.log("up").count("First start") == 1
    assert api.list("workers/") == []


@pytest.mark.parametrize("chosen_by", ["flag", "address"])
def test_a_port_in_use_is_named(embedded, chosen_by):
    flags = [f"--port={embedded.port}"] if chosen_by == "flag" else []
    variables = embedded.variables | {"PERFDB_URL": "" if flags else embedded.url}
    with socket.create_server((HOST, embedded.port)):
        command = [*PERFDB, "up", *flags]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and f"cannot use port {embedded.port}" in done.stderr


def test_an_oversized_or_chunked_body_gets_its_refusal_through_gunicorn(empty_service):
    # This also checks that create_project migrates an empty database.
    service = empty_service
    service.run("manage", "create_project", "demo")
    api = service.api("demo", service.run("manage", "create_token", "demo", "--scope", "upload"))
    service.start("web", "serve", "web", f"--bind={HOST}:{service.port}", "--processes=1")
    service.wait_for_web()

    assert api.post("runs/", content=b" " * 129 * 2**20).status_code == 413
    assert api.post("runs/", content=iter([b'{"entries": []}'])).status_code == 411
    with socket.create_connection((HOST, service.port)) as raw:
        head = "POST /api/v1/projects/demo/runs/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99"
        body = "name,value,unit\na,1,s\n"
        raw.sendall(
            f"{head}\r\nAuthorization: {api.headers['Authorization']}\r\n\r\n{body}".encode()
        )
        raw.shutdown(socket.SHUT_WR)
        assert b" 400 " in raw.recv(100)
    assert api.list("runs/") == []
