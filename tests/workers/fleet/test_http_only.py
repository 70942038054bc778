"""A worker with no broker and a data folder of its own, as on a host behind a firewall."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from testbed.servers import HOST, wait_for
from tests.support.experiments import CostRepo


@pytest.fixture
def proxy(service):
    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                answer = client.request(
                    self.command, self.path, content=body, headers=dict(self.headers)
                )
            except httpx.TransportError:
                server.refusals += 1
                answer = httpx.Response(502, text="Bad Gateway")
            self.send_response(answer.status_code)
            self.send_header("Content-Type", answer.headers.get("Content-Type", "text/plain"))
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = forward

        def log_message(self, *_):
            pass

    with (
        httpx.Client(base_url=service.url, timeout=60) as client,
        ThreadingHTTPServer((HOST, 0), Forward) as server,
    ):
        server.refusals = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_it_runs_a_nightly_job_and_an_experiment_across_a_restart(service, proxy, tmp_path):
    service.variables["PERFDB_LEASE_SECONDS"] = "6"
    admin, token = service.new_project("demo", "admin", "worker")
    api, repo = service.api("demo", admin), CostRepo(tmp_path)
    good, _, bad, head = repo.add(100, 100, 150, 150)
    service.start_server()
    own = {"PERFDB_DATA": str(tmp_path / "far"), "REDIS_URL": "", "DATABASE_URL": ""}
    own |= {"PERFDB_URL": f"http://{HOST}:{proxy.server_port}", "PERFDB_TOKEN": token}
    service.start("far", "worker", "--environment=default", **own)
    schedule = api.send("schedules/", {"name": "n", "suites": ["costs"], "subject": repo.subject})
    service.make_schedules_due()
    (run,) = wait_for(lambda: api.list("runs/"), "the nightly run")
    assert run["commit"] == head and api.list("jobs/")[0]["schedule"] == schedule["id"]
    assert [worker["listens"] for worker in api.list("workers/")] == [False]

    for name in ("web", "analysis", "beat"):
        service.kill(name)
    wait_for(lambda: proxy.refusals, "the worker to find the service away")
    service.start_server()
    api.send("runs/", repo.runs(good, 100, 20) + repo.runs(head, 150, 3, 20))

    def culprits():
        found = [each["finding"]["bisection"] for each in api.list("experiments/")]
        return [commit["id"] for each in found if each for commit in each["commits"]]

    assert wait_for(culprits, "the bisection") == [bad]
    wait_for(lambda: api.list("alerts/")[0]["proof"] == "confirmed", "the verdict")
