"""Throwaway PostgreSQL, PgBouncer, Redis and SMTP servers on loopback, which can be killed."""

import asyncio
import contextlib
import email
import email.policy
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from pathlib import Path

import psutil
import psycopg
from aiosmtpd.controller import Controller

HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=120):
    """The first true answer of `condition`. The limit only ends a hang; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.1)
    return answer


def listens(port):
    with contextlib.suppress(OSError), socket.create_connection((HOST, port), timeout=1):
        return True
    return False


def kill_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        family = [parent, *parent.children(recursive=True)]
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def postgres_programs():
    """The folder of PostgreSQL's server programs, which Debian keeps off the PATH."""
    on_path = shutil.which("initdb")
    found = (
        [Path(on_path).resolve()] if on_path else Path("/usr/lib/postgresql").glob("*/bin/initdb")
    )
    return max((program.parent for program in found), default=None)


class Server:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Postgres(Server):
    def __init__(self, *, fsync=False, settings=(), parent=None):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="perfdb-postgres-", dir=parent))
        self.settings = [f"fsync={'on' if fsync else 'off'}", *settings]
        # PostgreSQL refuses to run as root.
        self.account = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if self.account:
            shutil.chown(self.folder, "nobody")
        initdb = [
            postgres_programs() / "initdb",
            "-D",
            self.folder,
            "-U",
            "postgres",
            "-A",
            "trust",
        ]
        initdb += ["--no-sync", "--encoding=UTF8", "--locale=C"]
        subprocess.run(initdb, check=True, capture_output=True, **self.account)

    def url(self, database="postgres"):
        return f"postgres://postgres@{HOST}:{self.port}/{database}"

    def new_database(self, template="template1"):
        """Empty, or a copy of the database at the URL `template`."""
        name = f"perfdb_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template.rpartition('/')[2]}")
        return self.url(name)

    def start(self):
        command = [postgres_programs() / "postgres", "-D", self.folder, "-p", str(self.port)]
        command += ["-h", HOST, "-k", "", *(f"--{setting}" for setting in self.settings)]

        def ready():
            # After a kill it refuses to start until the last of its old processes is gone.
            if not hasattr(self, "process") or self.process.poll() is not None:
                self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self.account)
            with contextlib.suppress(psycopg.OperationalError):
                psycopg.connect(self.url(), connect_timeout=2).close()
                return True
            return False

        wait_for(ready, "PostgreSQL")

    def kill(self):
        kill_tree(self.process)

    def __exit__(self, *_):
        # SIGQUIT, unlike SIGKILL, lets it free its shared memory.
        self.process.send_signal(3)
        self.process.wait()
        shutil.rmtree(self.folder)


def pgbouncer_program():
    """Debian keeps it off an ordinary account's PATH."""
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class PgBouncer(Server):
    """In transaction mode. It resets a connection after each transaction, so whatever relies on
    a session fails every time, and not only when another client came between."""

    def __init__(self, postgres, pool_size=5):
        self.postgres, self.port = postgres, free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="perfdb-pgbouncer-"))
        self.folder.chmod(0o755)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
            "max_client_conn = 500\nserver_reset_query_always = 1\n"
        )

    def url(self, direct_url):
        return direct_url.replace(f":{self.postgres.port}/", f":{self.port}/")

    def start(self):
        command = [pgbouncer_program(), "--quiet", self.folder / "pgbouncer.ini"]
        self.process = subprocess.Popen(command, **self.postgres.account)
        wait_for(lambda: listens(self.port), "PgBouncer")

    def kill(self):
        kill_tree(self.process)

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)


class Redis(Server):
    """It saves nothing, so a restart loses every message."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}/0"

    def start(self):
        command = ["redis-server", "--bind", HOST, "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir()
        )
        wait_for(lambda: listens(self.port), "Redis")

    def kill(self):
        kill_tree(self.process)


class Smtp(Server):
    def __init__(self):
        self.port, self.messages, self.controller = free_port(), [], None
        self.url = f"smtp://{HOST}:{self.port}"
        # By address, the server's answer in place of "250 OK".
        self.refuse_recipient, self.refuse_data = {}, {}
        # While this is clear, it takes a message and does not say so.
        self.may_answer = threading.Event()
        self.may_answer.set()

    def start(self):
        self.controller = Controller(self, hostname=HOST, port=self.port, ready_timeout=30)
        self.controller.start()

    def kill(self):
        if self.controller:
            self.controller.stop()
        self.controller = None

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.refuse_recipient.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        if refusal := self.refuse_data.get(envelope.rcpt_tos[0]):
            return refusal
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        await asyncio.to_thread(self.may_answer.wait, 60)
        return "250 OK"
