"""What an earlier release stored is opened by this one, on the database under test."""

import subprocess

import pytest

from testbed.releases import RELEASES, TOKEN, restore
from testbed.servers import HOST
from testbed.service import PERFDB, Service
from tests.support.runs import run

ALL = sorted(RELEASES.iterdir())


def check_contents(service):
    service.start("web", "serve", "web", f"--bind={HOST}:{service.port}", "--processes=1")
    service.wait_for_web()
    api = service.api("demo", TOKEN)

    def get(path):
        return api.get(path).raise_for_status().json()

    assert get(f"{service.url}/readyz")["status"] == "ok"
    runs = api.list("runs/")
    assert len(runs) == 32 and [each["commit"] for each in runs if each["excluded"]] == ["c3"]
    for name in ("cast", "new name"):
        (series,) = api.list("series/", q=name)
        assert len(get(f"series/{series['id']}/history/")["points"]) == series["points"] == 29

    (alert,) = api.list("alerts/")
    alert = get(f"alerts/{alert['id']}/")
    assert (alert["last_good"], alert["first_bad"]) == ("c15", "c16")
    assert (alert["state"], alert["assignee"]) == ("acknowledged", "sheriff")
    assert "Looking into it" in [event["text"] for event in alert["events"]]
    document = get(f"runs/{alert['first_bad_run']}/document/")
    assert document["entries"][0]["params"] == {"to": "é"}
    assert document["entries"][0]["samples"] == pytest.approx([130, 128.7, 131.3], rel=0.01)
    assert (document["log"], document["system"]["memory"]["total"]) == ("measured", 2**70)

    (candidate,) = [each for each in runs if each["kind"] == "candidate"]
    assert get(f"runs/{candidate['id']}/")["failures"][0]["reason"] == "out of memory"
    assert get(f"runs/{candidate['id']}/comparison/")["rows"][0]["after"] == 200
    assert [each["finding"]["bisection"]["outcome"] for each in api.list("experiments/")] == [
        "commit"
    ]
    _, job = api.list("jobs/", state="done")
    assert api.get(f"jobs/{job['id']}/log/").text == "built" and len(job["runs"]) == 1
    assert [each["name"] for each in api.list("schedules/")] == ["nightly"]
    assert [each["role"] for each in api.list("members/")] == ["maintainer"]

    assert api.send("runs/", run(32, 1.0))["id"] > max(each["id"] for each in runs)
    unseen = "print(Delivery.objects.get().sent_at is not None, Acceptance.objects.exists())"
    assert service.shell(unseen) == "True True"


@pytest.mark.both_modes
@pytest.mark.parametrize("release", ALL, ids=lambda path: path.name)
def test_a_stored_database_is_migrated(empty_service, release):
    restore(release, empty_service)
    empty_service.run("manage", "migrate")
    check_contents(empty_service)


@pytest.mark.parametrize("release", ALL, ids=lambda path: path.name)
def test_a_stored_export_is_imported_and_piped_to_the_other_database(
    empty_service, postgres, release, tmp_path
):
    service = empty_service
    other = "" if service.variables.get("DATABASE_URL") else postgres.new_database()
    source = Service(tmp_path / "source", DATABASE_URL=other)
    source.run("manage", "import_project", str(release / "export.jsonl.gz"))
    export, read = ["manage", "export_project", "demo", "-"], ["manage", "import_project", "-"]
    with subprocess.Popen([*PERFDB, *export], env=source.variables, stdout=subprocess.PIPE) as pipe:
        subprocess.run([*PERFDB, *read], env=service.variables, stdin=pipe.stdout, check=True)
    check_contents(service)
