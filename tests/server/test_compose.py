import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import yaml
from django.core.management import call_command

from testbed.servers import wait_for
from testbed.service import Remote
from tests.conftest import ON_SERVERS, require
from tests.support.compose import TEXT, Compose, Image

SERVICES = yaml.safe_load(TEXT)["services"]


@pytest.fixture
def compose(postgres, tmp_path):
    """The test run's PostgreSQL, set up as that image sets itself up."""
    require(shutil.which("redis-server"), "Redis")
    with Compose(tmp_path, postgres) as found:
        variables = found.variables("postgres")
        user, password = variables["POSTGRES_USER"], variables["POSTGRES_PASSWORD"]
        with psycopg.connect(postgres.url(), autocommit=True) as database:
            database.execute(f"CREATE ROLE {user} LOGIN PASSWORD '{password}'")
            database.execute(f"CREATE DATABASE {user} OWNER {user}")
        yield found
    # They take over a gigabyte, and pytest keeps the folders of several test runs.
    for image in found.images.values():
        shutil.rmtree(image.path)


@pytest.mark.processes
@pytest.mark.skipif(not ON_SERVERS, reason="Compose has PostgreSQL and Redis")
def test_its_services_run_from_a_fresh_install_and_measure_torch(compose, tmp_path):
    server = compose.images["server"] = Image(tmp_path, "server")
    with ThreadPoolExecutor() as pool:
        building = pool.submit(Image, tmp_path, "worker", server)
        for name in ("redis", "setup", "web", "analysis", "beat"):
            compose.start(name)
        compose.wait_until_healthy("web")
        compose.images["worker"] = building.result()

    api = Remote(
        f"{compose.url}/api/v1/projects/torch/", re.search(r"perfdb_\w+", compose.log("setup"))[0]
    )
    for job in api.list("jobs/"):
        api.send(f"jobs/{job['id']}/cancel/")
    (nightly,) = api.list("schedules/")
    small = {"suites": ["cast"], "size": "smoke", "device": "cpu"}
    api.send(f"schedules/{nightly['id']}/", small, "PATCH")
    compose.start("cpu-worker")
    compose.start("gpu-worker")
    for name in ("analysis", "beat", "cpu-worker"):
        compose.wait_until_healthy(name)
    (job,) = api.send(f"schedules/{nightly['id']}/run/")["jobs"]
    wait_for(lambda: api.get(f"jobs/{job}/").json()["state"] in ("done", "failed"), "the job", 300)
    (run,) = wait_for(lambda: [r for r in api.list("runs/") if r["analyzed"]], "the analysis")
    assert (run["result_count"] > 0, run["failure_count"]) == (True, 0)

    series = api.list("series/")[0]
    assert api.get(f"series/{series['id']}/chart.png").content.startswith(b"\x89PNG")
    page = api.get(series["url"], headers={"Host": "web:8000"}).raise_for_status().text
    files = re.findall(r'"(/static/[^"]+)"', page)
    assert files and all(api.get(compose.url + path).is_success for path in files)

    def gpu_worker_has_started():
        names = [worker["name"] for worker in api.list("workers/")]
        return "compose-gpu" in names or "would have no device" in compose.log("gpu-worker")

    wait_for(gpu_worker_has_started, "the GPU worker to find a card, or to say that it has none")
    assert not [name for name in compose.processes if "Traceback" in compose.log(name)]


def test_no_secret_has_a_default_and_workers_get_only_the_brokers():
    uses = re.findall(r"\$\{\w*(?:PASSWORD|SECRET)\w*(..)", TEXT)
    assert set(uses) == {":?"}
    for name in ("cpu-worker", "gpu-worker"):
        assert set(SERVICES[name]["environment"]) == {
            "PERFDB_URL",
            "REDIS_URL",
            "PERFDB_LOG_FORMAT",
            "PERFDB_ALIVE_FILE",
            "PERFDB_LOCKS",
            "PERFDB_WORKER_NAME",
        }


def test_every_process_that_keeps_running_has_a_health_check():
    assert {name for name, s in SERVICES.items() if "healthcheck" not in s} == {"setup", "mail"}


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run")
