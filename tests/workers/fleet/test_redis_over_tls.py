import shutil
import subprocess

import pytest
from kombu.exceptions import OperationalError

from perfdb.queues.celery_app import make_app
from testbed.servers import HOST, free_port, listens, wait_for
from tests.conftest import require


def test_the_servers_certificate_is_verified(tmp_path, monkeypatch):
    require(shutil.which("redis-server") and shutil.which("openssl"), "Redis or OpenSSL")
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=redis"
    files = ["-keyout", key, "-out", certificate, "-addext", f"subjectAltName=IP:{HOST}"]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    serve = f"redis-server --bind {HOST} --port 0 --tls-port {port} --tls-auth-clients no".split()
    serve += ["--tls-cert-file", certificate, "--tls-key-file", key]

    def connect(host, query=""):
        monkeypatch.setenv("REDIS_URL", f"rediss://{host}:{port}/0{query}")
        with make_app("test", retry_broker=False).connection() as connection:
            return connection.ensure_connection(max_retries=0).default_channel.client.ping()

    with subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: listens(port), "Redis")
            assert connect(HOST, f"?ssl_ca_certs={certificate}")
            with pytest.raises(OperationalError, match=r"self.signed"):
                connect(HOST)
            with pytest.raises(OperationalError, match="mismatch"):
                connect("localhost", f"?ssl_ca_certs={certificate}")
        finally:
            server.kill()
