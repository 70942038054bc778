from datetime import UTC, datetime

import pytest
from django.test import Client

from perfdb.notify.models import Subscription
from perfdb.projects.models import Project
from tests.support.runs import Api, analyze, noisy

SETTINGS = "/p/demo/settings/"


def submit(client, path, **changed):
    """Send the page's form as a browser would, with these fields changed."""
    form = client.get(path).context["form"]
    shown = {field.name: field.value() for field in form}
    sent = {name: v for name, v in (shown | changed).items() if v is not None and v is not False}
    return client.post(path, sent)


def errors(response):
    return {name: " ".join(texts) for name, texts in response.context["form"].errors.items()}


def test_only_a_superuser_creates_a_project(admin, django_user_model):
    assert admin.post("/new/", {"slug": "fresh"}).status_code == 403
    django_user_model.objects.update(is_superuser=True)
    assert list(errors(admin.post("/new/", {"slug": "Not a slug"}))) == ["slug"]
    assert admin.post("/new/", {"slug": "fresh"}).url == "/p/fresh/"
    assert not Project.objects.get(slug="fresh").public


def test_the_settings_form_holds_every_editable_field(project, admin):
    editable = {field.name for field in Project._meta.fields if field.editable} - {
        "id",
        "slug",
        "created_at",
    }
    assert set(admin.get(SETTINGS).context["form"].fields) == editable
    assert submit(admin, SETTINGS, tracked_branches="main; release/*,", public="on").url == SETTINGS
    project.refresh_from_db()
    assert (project.tracked_branches, project.public) == (["main", "release/*"], True)


def test_a_token_is_shown_once_and_works_until_revoked(project, admin):
    secret = submit(admin, f"{SETTINGS}tokens/", scope="read").context["secret"]
    assert secret not in admin.get(f"{SETTINGS}tokens/").text
    assert Api("demo", secret).request("GET", "runs/").status_code == 200
    admin.post(f"{SETTINGS}tokens/{project.tokens.get().pk}/revoke/")
    assert Api("demo", secret).request("GET", "runs/").status_code == 401


def test_a_removed_member_loses_the_project(project, admin, member):
    viewer = member("viewer")
    assert "No such user" in errors(submit(admin, f"{SETTINGS}members/", user="nobody"))["user"]
    admin.post(f"{SETTINGS}members/{project.members.get(role='viewer').pk}/remove/")
    assert viewer.get("/p/demo/").status_code == 404


def test_a_floor_withdraws_the_alert_until_it_is_deleted(project, api, admin, regression):
    path = f"{SETTINGS}rules/"
    assert "reason" in errors(submit(admin, path, pattern="b*", mute="on"))
    submit(admin, path, pattern="b*", relative_floor="50", expires_at="2099-01-01T05:30+05:30")
    rule = project.rules.get()
    assert (rule.relative_floor, rule.expires_at) == (0.5, datetime(2099, 1, 1, tzinfo=UTC))
    analyze()
    assert api.alerts() == []
    admin.post(f"{path}{rule.pk}/remove/")
    analyze()
    assert len(api.alerts()) == 1


def test_an_exclusion_can_be_undone(project, api, admin):
    api.post_history([1.0, 2.0, 3.0])
    path, second = f"{SETTINGS}exclusions/", api.history()[1]["run"]
    assert "hostname" in errors(submit(admin, path, hostname="unknown"))
    assert "run_ids" in errors(submit(admin, path, run_ids="1, two"))
    submit(admin, f"{path}?run={second}")
    assert [point["value"] for point in api.history()] == [1.0, 3.0]
    admin.post(f"{path}{project.exclusions.get().pk}/undo/")
    assert len(api.history()) == 3


def test_series_are_merged_archived_and_restored(api, admin):
    api.post_history([{"old": value} for value in noisy(1.0, each=3)] + [{"new": 1.0}])
    old, new = api.series("old"), api.series("new")
    assert [each.pk for each in admin.get(f"{old['url']}merge/").context["page"]] == [new["id"]]
    admin.post(f"{old['url']}merge/", {"into": new["id"]})
    assert len(api.history("new")) == 4
    assert new["url"].endswith(admin.get(old["url"]).url)
    for archived, left in (("true", 0), ("false", 1)):
        admin.post(f"{new['url']}archive/", {"archived": archived})
        assert len(api.list("series/")) == left


def test_members_subscribe_only_themselves(admin, member):
    viewer, path = member("viewer"), f"{SETTINGS}subscriptions/"
    submit(viewer, path, email="someone@example.com", min_size="5")
    submit(admin, path, email="team@example.com")
    own, team = Subscription.objects.order_by("pk")
    assert (own.email, own.member.role, own.min_size) == ("viewer@example.com", "viewer", 0.05)
    assert (team.email, team.member) == ("team@example.com", None)
    assert "team@" not in viewer.get(path).text
    assert viewer.post(f"{path}{team.pk}/remove/").status_code == 404
    viewer.post(f"{path}{own.pk}/remove/")
    assert Subscription.objects.get() == team


def test_unsubscribing_takes_one_post_and_no_cookie(project):
    secret = project.subscriptions.create(email="a@example.com").secret
    mail_program = Client(enforce_csrf_checks=True)
    mail_program.get(f"/unsubscribe/{secret}/")
    assert project.subscriptions.exists()
    for _ in range(2):
        answer = mail_program.post(f"/unsubscribe/{secret}/", {"List-Unsubscribe": "One-Click"})
        assert answer.status_code == 200
    assert not project.subscriptions.exists()


NEW_SCHEDULE = "/p/demo/fleet/schedules/new/"
SCHEDULE = {"name": "nightly", "suites": "cast, rnn", "subject_kind": "installed"}


def test_a_schedule_is_written_edited_fired_and_cancelled(project, admin):
    submit(admin, NEW_SCHEDULE, **SCHEDULE | {"subject_kind": "pip", "subject_location": "torch"})
    path = f"/p/demo/fleet/schedules/{project.schedules.get().pk}/"
    submit(admin, path, time_zone="Asia/Kolkata")
    assert project.schedules.get().subject == {"kind": "pip", "location": "torch"}
    assert "02:00 IST" in admin.get("/p/demo/fleet/").text
    admin.post(f"{path}run/")
    admin.post(f"/p/demo/fleet/jobs/{project.jobs.order_by('pk').first().pk}/cancel/")
    assert [job.state for job in project.jobs.order_by("pk")] == ["cancelled", "queued"]
    admin.post(f"{path}remove/")
    assert not project.schedules.exists()
    assert len(admin.get("/p/demo/fleet/").context["page"].rows) == 2


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"cron": "nightly"}, "cron"),
        ({"time_zone": "Mars"}, "time_zone"),
        ({"suites": "unknown"}, "suites"),
        ({"subject_kind": "git"}, "subject_location"),
    ],
)
def test_a_schedules_fault_is_shown_beside_its_field(project, admin, change, field):
    assert list(errors(submit(admin, NEW_SCHEDULE, **SCHEDULE | change))) == [field]
    assert not project.schedules.exists()


def test_an_admin_names_edits_and_removes_a_repository(admin, member, project):
    page = "/p/demo/settings/repositories/"
    fields = {"suite": "parser", "location": "parser.git", "size": "smoke", "device": "cpu"}
    assert member("maintainer").post(page, fields).status_code == 403
    assert "It goes with a command" in admin.post(page, fields | {"build": "make"}).text
    admin.post(page, fields)
    own = f"{page}{project.repositories.get().pk}/"
    admin.post(own, fields | {"command": "./bench", "tags": "quiet, big"})
    assert list(project.repositories.values_list("command", "tags")) == [
        ("./bench", ["quiet", "big"])
    ]
    admin.post(f"{own}remove/")
    assert not project.repositories.exists()
