"""What the stand-ins for GitHub and GitLab share: a server on loopback, and one repository."""

import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

from testbed.servers import HOST

TOKEN = "secret-token"
BOT = "perf-bot"


def route(method, template):
    def mark(handler):
        pattern = re.sub(r"\{\w+\}", "([^/]+)", template)
        handler.route = SimpleNamespace(method=method, template=template, pattern=pattern)
        return handler

    return mark


class Answer(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.body, self.headers = status, {"message": message}, headers or {}


class StandIn:
    kind = prefix = path = ""

    def __init__(self):
        self.visibility, self.tokens = "private", {TOKEN: BOT}
        self.commits, self.pulls, self.statuses, self.notes, self.issues = {}, {}, [], [], []
        self.requests, self.faults, self.ids = [], [], itertools.count(100)
        # Called with each request before it is handled, and after. Either may raise an Answer.
        self.before = self.after = lambda request: None
        self.server = ThreadingHTTPServer((HOST, 0), _handler_for(self))
        # A client that was killed is no fault, and a handler's own errors go to `faults`.
        self.server.handle_error = lambda *_: None
        self.origin = f"http://{HOST}:{self.server.server_port}"
        self.url = f"{self.origin}/{self.path}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
        assert self.faults == []

    def connect(self, api, **options):
        made = api.send("forges/", {"kind": self.kind, "url": self.url, "secret": TOKEN})
        return api.send(f"forges/{made['id']}/", options, "PATCH")

    def add_commit(self, commit, *parents, message="Work", time="2025-02-01T00:00:00Z"):
        self.commits[commit] = SimpleNamespace(
            id=commit, parents=parents, message=message, time=time
        )

    def set_pull(self, number, head, *merged):
        """`merged` are the commits that it brought in."""
        self.pulls[number] = SimpleNamespace(number=number, head=head, merged=merged)

    def add_note(self, number, body, author):
        self.notes.append(
            SimpleNamespace(id=next(self.ids), on=int(number), body=body, author=author)
        )
        return self.notes[-1]

    def comments(self, number=7):
        return [each.body for each in self.notes if each.on == number and each.author != "mallory"]

    def states(self, commit):
        return [each.state for each in self.statuses if each.commit == commit]

    def add_issue(self, title, body, author):
        fields = {"title": title, "body": body, "author": author, "closed": False}
        self.issues.append(SimpleNamespace(number=next(self.ids), **fields))
        return self.issues[-1]

    def find(self, rows, **fields):
        rows = rows.values() if isinstance(rows, dict) else rows
        for row in rows:
            if all(str(getattr(row, name)) == value for name, value in fields.items()):
                return row
        raise Answer(404, "Not Found")

    def ancestors(self, name):
        found = [each for each in self.commits.values() if each.id.startswith(name)]
        for each in found:
            found += [self.commits[parent] for parent in each.parents if parent in self.commits]
        return found

    def pulls_with(self, commit):
        return [each for each in self.pulls.values() if commit in (each.head, *each.merged)]

    def page(self, request, items):
        size, number = int(request.query.get("per_page", 20)), int(request.query.get("page", 1))
        if len(items) > size * number:
            query = urlencode(request.query | {"page": number + 1})
            request.reply_headers["Link"] = f'<{self.origin}{request.path}?{query}>; rel="next"'
        return items[size * (number - 1) : size * number]

    def authenticate(self, request):
        if request.token not in self.tokens:
            raise Answer(401, "Bad credentials")
        request.user = self.tokens[request.token]

    def check(self, found, request, status, body):
        """Raises if the call or its answer is not one that the forge describes."""

    def handle(self, request):
        self.requests.append(request)
        self.before(request)
        for handler in filter(lambda each: hasattr(each, "route"), vars(type(self)).values()):
            named = re.fullmatch(self.prefix + handler.route.pattern, request.path)
            if named and handler.route.method == request.method:
                self.authenticate(request)
                body = handler(self, request, *named.groups())
                status = {"POST": 201, "DELETE": 204}.get(request.method, 200)
                self.check(handler.route, request, status, body)
                self.after(request)
                return status, body
        raise Answer(404, "Not Found")


def _handler_for(forge):
    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            content, address = self.rfile.read(int(self.headers["Content-Length"] or 0)), self.path
            request = SimpleNamespace(
                method=self.command,
                path=urlsplit(address).path,
                query=dict(parse_qsl(urlsplit(address).query)),
                body=json.loads(content) if content else None,
                token=self.headers["Authorization"].removeprefix("Bearer "),
                reply_headers={},
            )
            try:
                status, body = forge.handle(request)
            except Answer as answer:
                status, body, request.reply_headers = answer.status, answer.body, answer.headers
            except Exception as error:
                forge.faults.append(error)
                status, body = 500, None
            content = b"" if body is None else json.dumps(body).encode()
            self.send_response(status)
            for name, value in (request.reply_headers | {"Content-Length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    return Handler
