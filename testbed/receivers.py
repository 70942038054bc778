"""An HTTP server on loopback that stands for a webhook's receiver or a chat service."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.asked.append(request := Received(self.path, dict(self.headers), body))
        server.was_asked.set()
        if server.drips:
            return self.drip()
        server.may_answer.wait(30)
        if server.status < 300:
            server.taken.append(request)
        # As some services do, it repeats the secret path in an error.
        answer = b"ok" if server.status < 300 else self.path.encode()
        self.send_response(server.status)
        for name, value in (server.extra_headers | {"Content-Length": len(answer)}).items():
            self.send_header(name, value)
        self.end_headers()
        return self.wfile.write(answer)

    def drip(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not self.server.closing.wait(0.02):
            self.wfile.write(b"a")

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.address = f"{host}:{self.server_port}"
        self.url = f"http://{self.address}/secret-path"
        self.status, self.extra_headers, self.drips = 200, {}, False
        self.asked, self.taken = [], []
        self.was_asked, self.may_answer, self.closing = (threading.Event() for _ in range(3))
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def types(self):
        return [each.json["type"] for each in self.taken]

    def handle_error(self, *_):
        """A client that was cut off is no fault."""

    def close(self):
        self.closing.set()
        self.may_answer.set()
        self.shutdown()
        self.server_close()
