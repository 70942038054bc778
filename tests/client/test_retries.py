import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from perfdb.client.api import Client, Refused, Unreachable
from perfdb.client.project import Project
from perfdb.measure.document import Commit, RunDocument
from perfdb.measure.errors import PerfdbError

STORED = (201, {}, '{"id": 1, "url": "u"}')
HANG_UP = None


@pytest.fixture
def server(monkeypatch):
    """Gives its `answers` in turn, and notes the requests and the client's waits."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.seen.append((self.path, self.headers, body))
            if answer := server.answers.pop(0):
                self.send_response_only(answer[0])
                for header in answer[1].items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer[2].encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.waits = [], []
        server.client = Client(f"http://127.0.0.1:{server.server_port}/", "secret\n")
        monkeypatch.setattr("tenacity.nap.time.sleep", server.waits.append)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_retry_is_the_same_request_after_the_wait_that_was_asked_for(server):
    server.answers = [HANG_UP, (502, {}, "<html>"), (429, {"Retry-After": "7"}, ""), STORED]
    assert Project(server.client, "p").post([RunDocument([])]).id == 1
    assert len({(path, h["Idempotency-Key"], body) for path, h, body in server.seen}) == 1
    assert server.seen[0][1]["Authorization"] == "Bearer secret"
    assert server.waits[0] < server.waits[1] < server.waits[2] == 7


@pytest.mark.parametrize(("commit", "keys"), [(Commit("c1"), 1), (None, 2)])
def test_equal_runs_share_a_key_only_if_they_are_dated(server, commit, keys):
    server.answers = [STORED, STORED]
    for _ in range(2):
        Project(server.client, "p").post([RunDocument([], commit=commit)])
    assert len({headers["Idempotency-Key"] for _, headers, _ in server.seen}) == keys


def test_attempts_run_out(server):
    server.answers = [(503, {}, "")] * 2
    with pytest.raises(Unreachable, match=r"2 tries.*503"):
        server.client.request("POST", "runs/", attempts=2)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((400, {}, '{"detail": "entries: required"}'), "entries: required"),
        ((401, {}, "[]"), "PERFDB_TOKEN"),
        ((404, {}, '{"detail": "no such job"}'), "no such job"),
    ],
)
def test_a_refusal_is_not_retried(server, answer, message):
    server.answers = [answer]
    with pytest.raises(Refused, match=message) as caught:
        server.client.request("POST", "runs/")
    assert (caught.value.status, len(server.seen)) == (answer[0], 1)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, {}, "<html>"), "did not answer in JSON"),
        ((200, {}, "{}"), "not understood"),
        ((404, {}, "404 page not found"), "no perfdb answers"),
        ((302, {"Location": "/maintenance"}, ""), "redirects to /maintenance"),
    ],
)
def test_another_programs_answer_is_no_refusal(server, answer, message):
    server.answers = [answer]
    with pytest.raises(Unreachable, match=message):
        Project(server.client, "p").post([RunDocument([])])


@pytest.mark.parametrize(("url", "token"), [("perf.example", "t"), ("http://perf.example", "a\nb")])
def test_a_malformed_address_or_token_is_refused_at_once(url, token):
    with pytest.raises(PerfdbError, match=r"http://|token"):
        Client(url, token)


def test_a_proxy_is_used_unless_the_host_is_exempt(server, monkeypatch):
    here = f"127.0.0.1:{server.server_port}"
    monkeypatch.setenv("http_proxy", f"http://ada:p%40ss@{here}")
    server.answers = [STORED, STORED]
    for exempt in ("", "127.0.0.1"):
        monkeypatch.setenv("no_proxy", exempt)
        Client(f"http://{here}", "t").request("POST", "runs/", json={}, params={"a": "b c"})
    (proxied, headers, _), (direct, *_) = server.seen
    assert (proxied, direct) == (f"http://{here}{direct}", "/api/v1/runs/?a=b+c")
    assert headers["Proxy-Authorization"] == "Basic YWRhOnBAc3M="
    assert headers["Content-Type"] == "application/json"
