import re
import subprocess
from pathlib import Path

import yaml
from django.core.management import call_command

from testbed.service import PERFDB

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]


def test_every_command_and_flag_that_compose_uses_exists():
    commands = [s["command"] for s in SERVICES.values() if s.get("command", [""])[0] == "perfdb"]
    assert len(commands) == 6
    for _, *words in commands:
        flags = [word.partition("=")[0] for word in words if word.startswith("--")]
        names = [word for word in words if not word.startswith("--")]
        text = subprocess.check_output(
            [*PERFDB, *names, "--help"], env={"COLUMNS": "200"}, text=True
        )
        assert all(flag in text for flag in flags)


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
