import gzip
import io
import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from django.core import mail as sent
from django.core.management import CommandError, call_command
from django.db import connection

from perfdb.alerts.models import Change
from perfdb.jobs.models import Job
from perfdb.maintenance import export_project
from perfdb.maintenance.delete_project import delete_project
from perfdb.maintenance.export_format import exported_tables
from perfdb.maintenance.import_project import import_project
from perfdb.maintenance.project_tables import project_tables, rows_of
from perfdb.measure.errors import InvalidInput
from perfdb.notify.models import Delivery
from perfdb.notify.outbox import deliver, dispatch_events
from perfdb.projects.models import Project
from perfdb.results.models import Exclusion, Result
from tests.support.history import read_all, without_ids
from tests.support.runs import Api, analyze, noisy, run


def every_row():
    tables = [*exported_tables(), User]
    return {table: list(table.objects.order_by("pk").values()) for table in tables}


def test_a_move_keeps_every_row_id_token_and_password(project, filled, exported):
    Change.objects.update(own_high=math.inf)
    project.runs.filter(commit="c3").update(host_factor=1.24)
    project.schedules.get().slots.update(settled=True)
    # The member's invitation belongs to their account, and to no project.
    Delivery.objects.get(project=None).delete()
    before, rows, file = read_all(filled), every_row(), exported()
    delete_project(project)
    assert not [table for table in project_tables() if table.objects.exists()]
    User.objects.all().delete()

    import_project(file)
    assert read_all(filled) == before
    assert User.objects.get().check_password("correct horse")
    for table, found in every_row().items():
        # The account is made anew, with another id.
        if table.__name__ not in ("User", "Member", "Alert"):
            assert found == rows[table]
    assert filled.post_run(run(32, 1.0))["id"] > max(each["id"] for each in before[0])


def test_a_copy_beside_the_original_is_the_same_and_shares_nothing(
    project, filled, exported, make_token
):
    before = read_all(filled)
    copy, notes = import_project(exported(), "copy")
    assert read_all(filled) == before
    assert "sheriff is the existing account sheriff." in notes
    assert not copy.tokens.filter(revoked_at=None).exists()

    api = Api("copy", make_token(copy, "admin"))
    assert without_ids(read_all(api)[:-1]) == without_ids(before[:-1])
    (exclusion,) = copy.exclusions.all()
    assert exclusion.run_ids == [exclusion.runs.get().pk]
    assert {a.run_id for a in copy.acceptances.all()} == {copy.runs.get(base="c30").pk}

    delete_project(project)
    assert Result.objects.count() == rows_of(Result, copy.pk).count() > 0
    cases = [{"cast": {"params": {"to": "é"}, "wall_time": v}} for v in noisy(200, each=10)]
    api.post_history(cases, first=32)
    # The history goes on, and the candidate's acceptance still carries over to its alert.
    assert sorted(alert["state"] for alert in api.alerts()) == ["accepted", "acknowledged"]


def test_an_exclusion_of_runs_that_are_gone_does_not_grow_to_cover_all(project, filled, exported):
    Exclusion.objects.update(run_ids=[10**12])
    assert import_project(exported(), "copy")[0].exclusions.get().run_ids == [0]


def test_an_import_sends_only_the_mail_that_was_waiting_and_runs_nothing(project, api, exported):
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    api.post_history(noisy(100, 130))
    api.send("runs/", [run(n, v, suite="later") for n, v in enumerate(noisy(100, 130), 50)])
    schedule = api.send("schedules/", {"name": "nightly", "suites": ["cast"]})
    api.send(f"schedules/{schedule['id']}/run/")
    file = exported()
    delete_project(project)

    _, notes = import_project(file)
    analyze()
    deliver()
    assert len(api.alerts()) == 2 and ["at c21" in each.subject for each in sent.outbox] == [True]
    assert Job.objects.get().state == "cancelled" and "Unfinished jobs cancelled: 1." in notes


def test_a_copy_leaves_waiting_mail_to_its_original(api, exported):
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    api.post_history(noisy(100, 130))
    dispatch_events()
    api.post_history(noisy(200), first=41)
    copy, _ = import_project(exported(), "copy")
    deliver()
    assert [each.subject[:6] for each in sent.outbox] == ["[demo]"] * 2
    assert {each.data["alert"] for each in copy.events.all()} == {a.pk for a in copy.alerts.all()}


@pytest.mark.parametrize(
    ("name", "email", "same"),
    [
        ("sheriff", "other@example.com", False),
        ("sheriff", "", False),
        ("renamed", "Sheriff@example.com", True),
    ],
)
def test_people_are_matched_by_address_and_never_by_name(api, exported, name, email, same):
    api.send("members/", {"user": "sheriff@example.com", "role": "admin"})
    User.objects.update(is_superuser=True)
    file = exported()
    User.objects.all().delete()
    local = User.objects.create(username=name, email=email)
    member = import_project(file, "copy")[0].members.get().user
    assert (member == local) == same and not member.is_superuser


def edited(change):
    def edit(data):
        return gzip.compress(change(gzip.decompress(data)))

    return edit


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-4], "cut short"),
        (lambda data: data + data, "damaged|after the end"),
        (lambda data: b"", "not a perfdb export"),
        (lambda data: b'{"entries": []}', "not a perfdb export"),
        (lambda data: gzip.compress(b"name,value\n"), "not a perfdb export"),
        (edited(lambda text: text.replace(b'{"section":"end"}\n', b"")), "cut short"),
        (edited(lambda text: text.replace(b'"version":1', b'"version":2', 1)), "upgrade"),
        (edited(lambda text: text.replace(b'"hint"', b'"novelty"')), "upgrade"),
        (edited(lambda text: text.replace(b'"main"', b"[]")), "damaged"),
        (
            edited(lambda text: text.replace(b'"results.track"}\n[', b'"results.track"}\n[0,')),
            "lacks",
        ),
        (
            edited(lambda text: text.replace(b'"results.track"}\n[', b'"results.track"}\n[9')),
            "no row",
        ),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_whole(api, exported, damage, cause):
    api.post_history(noisy(100, each=3))
    before = every_row()
    with pytest.raises(InvalidInput, match=cause):
        import_project(io.BytesIO(damage(exported().read())), "copy")
    assert every_row() == before


def test_the_export_is_of_one_moment_and_holds_up_no_upload(transactional_db, project, api):
    def upload():
        api.post_run(run(2, {"new": 1.0}))
        connection.close()

    api.post_run(run(1, 1.0))
    original = export_project._table

    def interrupted(table, project):
        if table is Project:
            with ThreadPoolExecutor() as pool:
                pool.submit(upload).result()
        return original(table, project)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export_project, "_table", interrupted)
        file = io.BytesIO(b"".join(export_project.export_project(project)))
    assert (project.runs.count(), import_project(file, "copy")[0].runs.count()) == (2, 1)


def test_the_download_holds_no_password_and_can_be_imported(filled):
    data = b"".join(filled.request("GET", "export/"))
    (person,) = json.loads(gzip.decompress(data).splitlines()[2])
    assert (person["username"], person["password"]) == ("sheriff", None)
    assert import_project(io.BytesIO(data), "copy")[0].runs.count() == 33


def test_the_commands_name_what_is_wrong(project, tmp_path):
    file = tmp_path / "demo.jsonl.gz"
    call_command("export_project", "demo", file)
    assert list(tmp_path.iterdir()) == [file] and file.stat().st_mode & 0o077 == 0
    for arguments, cause in [
        (("import_project", file), "'demo' already"),
        (("import_project", file, "--slug=No Good"), "lower-case"),
        (("import_project", tmp_path / "none"), "cannot read"),
        (("export_project", "demo", tmp_path / "none" / "file"), "cannot write"),
        (("export_project", "none", file), "no project"),
        (("delete_project", "demo"), "--yes"),
    ]:
        with pytest.raises(CommandError, match=cause):
            call_command(*arguments)
    call_command("delete_project", "demo", "--yes")
    assert not Project.objects.exists()


def test_a_copy_keeps_its_key_rules_and_patterns_of_environments(api, exported, make_token):
    def upload(to, number):
        case = {"bench": {"wall_time": 1.0, "params": {"pid": number}}}
        to.post_run(run(number, case, environment=f"runner-{number}"))

    for number in (1, 2, 3):
        upload(api, number)
    api.send("environment-merges/", {"environment": "runner-*", "into": "ci"})
    api.send("key-rules/", {"suite": "suite", "param": "pid"})
    copy = Api("copy", make_token(import_project(exported(), "copy")[0], "admin"))
    upload(copy, 4)
    assert len(copy.history()) == 4
