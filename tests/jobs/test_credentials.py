import gzip

import pytest

from perfdb.jobs.credentials import logins_for, move_stored_logins, save_credential
from perfdb.jobs.models import Job, Schedule

URL = "https://example.com/team/code.git"
WITH_PASSWORD = URL.replace("//", "//bot:hunter%402@")


def add_job(api, location):
    subject = {"kind": "git", "location": location}
    schedule = api.send("schedules/", {"name": "n", "suites": ["a"], "subject": subject})
    return api.send(f"schedules/{schedule['id']}/run/")["jobs"][0]


def everything_shown(api, browser, job):
    paths = ["schedules/", "jobs/", "credentials/", f"jobs/{job}/log/"]
    pages = ["fleet/", "fleet/?format=json&table=schedules", f"fleet/jobs/{job}/"]
    pages += [f"fleet/schedules/{Schedule.objects.get().pk}/", "settings/credentials/"]
    answers = [api.request("GET", path) for path in paths]
    answers += [browser.get(f"/p/demo/{page}") for page in pages]
    assert {answer.status_code for answer in answers} == {200}
    export = gzip.decompress(api.request("GET", "export/").getvalue())
    return b"".join(answer.getvalue() for answer in answers) + export


@pytest.mark.parametrize("stored_by_an_old_release", [False, True])
def test_a_password_in_an_address_reaches_only_the_worker(
    api, admin_client, stored_by_an_old_release
):
    job = add_job(api, URL if stored_by_an_old_release else WITH_PASSWORD)
    if stored_by_an_old_release:
        subject = {"kind": "git", "location": WITH_PASSWORD}
        Schedule.objects.update(subject=subject)
        Job.objects.update(order={"suite": "a", "subject": subject})
        move_stored_logins()
    shown = everything_shown(api, admin_client, job)
    assert URL.encode() in shown and b"hunter" not in shown
    worker = api.send("workers/", {"name": "w", "devices": [{"id": "cpu", "kind": "cpu"}]})
    lease = api.send(f"jobs/{job}/claim/", {"worker": worker["id"]})
    assert lease["logins"] == [{"url": URL, "username": "bot", "secret": "hunter@2"}]


@pytest.mark.parametrize(
    ("location", "secrets"),
    [
        (URL, ["team"]),
        ("https://example.com/team-two/code.git", ["host"]),
        ("https://example.com.evil.example/team/code.git", []),
        ("https://example.com:8443/team/code.git", []),
        ("http://example.com/team/code.git", []),
    ],
)
def test_a_credential_is_only_for_addresses_under_its_own(project, location, secrets):
    save_credential(project, "https://example.com", "", "host")
    save_credential(project, "https://example.com/team", "", "team")
    logins = logins_for(project, {"subject": {"location": location}})
    assert [login.secret for login in logins] == secrets
