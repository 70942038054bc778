"""A worker proves alerts that came from uploads alone."""

import pytest

from perfdb.projects.models import Project


@pytest.fixture
def lab(lab):
    """The uploads come from an environment that no worker has."""
    lab.api.send(f"schedules/{lab.schedule}/", method="DELETE")
    lab.api.send(
        "workers/",
        {"name": "secret-host", "environment": "lab", "devices": [{"id": "cpu", "kind": "cpu"}]},
    )
    return lab


def name_repository(lab, **fields):
    return lab.api.send(
        "repositories/", {"suite": "costs", "location": str(lab.repo.path), **fields}
    )


@pytest.mark.parametrize("when", ["before", "after", "schedule"])
def test_an_alert_from_uploads_is_confirmed_with_its_culprit(lab, when):
    commits = lab.repo.add(100, 100, 150, 150)
    if when == "before":
        name_repository(lab)
    lab.upload(commits[0], 100, 20)
    lab.upload(commits[-1], 150, 5)
    assert len(lab.mail()) == (when != "before")
    if when == "after":
        name_repository(lab)
    elif when == "schedule":
        lab.api.send("schedules/", {"name": "n", "suites": ["costs"], "subject": lab.repo.subject})
    lab.sweep()
    lab.work()
    lab.work()
    lab.sweep()
    alert = lab.alert()
    assert alert["proof"] == "confirmed" and len(lab.mail()) == 1 and lab.queued() == []
    assert [each["id"] for each in alert["evidence"]["bisection"]["commits"]] == [commits[2]]


def test_a_command_stands_in_for_perfdb_toml_and_the_whole_suite_is_compared(lab, client):
    entries = '{"name": "work", "wall_time": \'$c\'}, {"name": "big", "wall_time": \'$((c * c))\'}'
    entries += ', {"name": "steady", "wall_time": 1}'
    command = f"read c < built\r\necho '{{\"entries\": [{entries}]}}'"
    name_repository(lab, command=command, build="cp cost built")
    good, bad = lab.repo.add(100, 150)
    lab.upload(good, 100, 20)
    lab.upload(bad, 150, 5)
    lab.work()
    (letter,), alert = lab.mail(), lab.alert()
    assert [row["name"] for row in alert["evidence"]["also_worse"]] == ["big"]
    assert "* big wall_time: 2.250×" in letter.body and "2.250×" in letter.alternatives[0][0]
    Project.objects.update(public=True)
    page = client.get(alert["url"]).text
    assert "2.250×" in page and "steady" not in page
    assert str(lab.repo.path) not in page and "read c" not in page


def test_the_named_workers_are_waited_for(lab):
    named = name_repository(lab, tags=["quiet"])
    good, bad = lab.repo.add(100, 150)
    lab.upload(good, 100, 20)
    lab.upload(bad, 150, 5)
    lab.sweep()
    assert lab.queued() == []
    lab.api.send(f"repositories/{named['id']}/", {"tags": []}, "PATCH")
    lab.sweep()
    assert len(lab.queued()) == 1


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"location": "--help"}, "location"),
        ({"build": "make"}, "build"),
        ({"suite": "costs"}, "suite"),
    ],
)
def test_a_wrong_one_is_refused(lab, fields, field):
    name_repository(lab)
    refusal = lab.api.request("POST", "repositories/", {"suite": "b", "location": "b.git"} | fields)
    assert (refusal.status_code, refusal.json()["field"]) == (400, field)
    assert len(lab.api.list("repositories/")) == 1
