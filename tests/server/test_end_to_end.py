"""From a schedule to an email, on the processes and servers of a real deployment."""

import re

import httpx

from testbed.repos import Repo
from testbed.servers import wait_for

SUITE = """
    import torch
    from perfdb.harness import case

    @case(devices=["cpu"])
    def products():
        a = torch.rand(96, 96)

        def work():
            for _ in range({products}):
                a @ a

        return work
"""
CONFIG = '[suites.model]\nmodule = "model"'


def test_a_workload_that_grows_is_measured_flagged_and_emailed_once(production, smtp, tmp_path):
    service, repo = production, Repo(tmp_path / "repo")
    token_file = tmp_path / "worker-token"
    service.variables["PERFDB_ADMIN_EMAIL"] = "sheriff@example.com"
    welcome = service.run("manage", "first_start", f"--worker-token-file={token_file}")
    assert service.run("manage", "first_start") == ""
    service.start_server()
    api = service.api("torch", re.search(r"perfdb_\w+", welcome)[0])
    for job in api.list("jobs/"):
        api.send(f"jobs/{job['id']}/cancel/")
    service.start("worker", "worker", f"--token-file={token_file}", DATABASE_URL="")
    # Other tests share the cores, and can move the level by themselves.
    api.send("rules/", {"pattern": "*", "relative_floor": 3})
    (nightly,) = api.list("schedules/")
    changes = {"suites": ["model"], "subject": repo.subject, "device": "cpu", "size": "smoke"}
    api.send(f"schedules/{nightly['id']}/", changes, "PATCH")

    def measure(products, start):
        files = {"perfdb.toml": CONFIG, "model.py": SUITE.format(products=products)}
        commit = repo.commit(files)
        start()
        wait_for(lambda: any(r["analyzed"] for r in api.list("runs/", commit=commit)), "a run")
        return commit

    def run_now():
        api.send(f"schedules/{nightly['id']}/run/")

    good = [measure(2, run_now) for _ in range(10)]
    bad = [measure(60, service.make_schedules_due) for _ in range(2)]
    wait_for(lambda: smtp.messages, "the email", seconds=300)
    measure(60, run_now)

    (alert,) = api.list("alerts/")
    assert (alert["last_good"], alert["first_bad"]) == (good[-1], bad[0])
    series = api.get(f"series/{alert['changes'][0]['series']}/").json()
    assert alert["url"].removeprefix(service.url) in httpx.get(series["url"]).text
    assert bad[0][:10] in httpx.get(alert["url"]).text
    (message,) = smtp.messages
    assert message["To"] == "sheriff@example.com" and bad[0][:10] in message["Subject"]

    document = api.get(f"runs/{alert['first_bad_run']}/document/").json()
    assert len(document["entries"][0]["samples"]) >= 5
    assert document["system"]["software"]["torch"] and document["system"]["cpu"]["model"]
