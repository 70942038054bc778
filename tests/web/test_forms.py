"""Forms as a browser sends them: stale copies change only what was edited, and refusals return."""

from html.parser import HTMLParser

import pytest

from perfdb.projects.models import Project
from tests.support.runs import noisy, run


class Form(HTMLParser):
    """The first form in a response that has the field `holding`."""

    def __init__(self, response, holding):
        super().__init__()
        self.client, self.path, self.forms = response.client, response.wsgi_request.path, []
        self.select = self.text_of = None
        self.feed(response.text)
        self.action, self.values = next(form for form in self.forms if holding in form[1])

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.forms.append((given.get("action", self.path), {}))
        elif tag == "select":
            self.select = given["name"]
        elif tag == "option" and self.select:
            if "selected" in given or self.select not in self.forms[-1][1]:
                self.forms[-1][1][self.select] = given.get("value")
                self.text_of = None if "value" in given else self.select
        elif tag == "textarea":
            self.text_of, self.forms[-1][1][given["name"]] = given["name"], ""
        elif tag == "input" and "name" in given:
            box = given.get("type") == "checkbox"
            if not box or "checked" in given:
                self.forms[-1][1][given["name"]] = given.get("value", "on" if box else "")

    def handle_data(self, text):
        if self.text_of:
            self.forms[-1][1][self.text_of] = text

    def handle_endtag(self, tag):
        self.text_of = None
        if tag == "select":
            self.select = None

    def submit(self, **edits):
        values = {name: text for name, text in (self.values | edits).items() if text is not None}
        return self.client.post(self.action, values)


def test_a_stale_general_form_keeps_a_project_private(project, api, admin):
    Project.objects.update(public=True)
    stale = Form(admin.get("/p/demo/settings/"), "keep_logs_days")
    api.send("", {"public": False, "tracked_branches": ["main", "next"]}, "PATCH")
    refused = stale.submit(keep_logs_days="0")
    assert Form(refused, "keep_logs_days").submit(keep_logs_days="7").status_code == 302
    project.refresh_from_db()
    assert (project.public, project.keep_logs_days) == (False, 7)
    assert project.tracked_branches == ["main", "next"]


def test_the_general_form_switches_a_project_both_ways(project, admin):
    for box in ("on", None):
        Form(admin.get("/p/demo/settings/"), "keep_logs_days").submit(public=box)
        assert Project.objects.get().public is bool(box)


def test_a_stale_schedule_form_keeps_a_colleagues_edits(api, admin):
    path = f"schedules/{api.send('schedules/', {'name': 'n', 'suites': ['cast']})['id']}/"
    stale = Form(admin.get(f"/p/demo/fleet/{path}"), "cron")
    edits = {"enabled": False, "suites": ["a"], "subject": {"kind": "git", "location": "/repo"}}
    saved = api.send(path, edits, "PATCH")
    assert stale.submit(cron="0 3 * * *").status_code == 302
    assert api.get(path) == saved | {"cron": "0 3 * * *"}


def test_saving_a_link_keeps_a_colleagues_assignment(api, admin, regression):
    path, stale = f"alerts/{regression['id']}/", Form(admin.get(regression["url"]), "link")
    api.send(path, {"assignee": "admin"}, "PATCH")
    stale.submit(link="https://example.com/1")
    assert (api.get(path)["assignee"], api.get(path)["link"]) == ("admin", "https://example.com/1")
    stale.submit(assignee="admin")
    assert api.get(path)["link"] == "https://example.com/1"
    Form(admin.get(regression["url"]), "link").submit(link="", assignee="(nobody)")
    assert (api.get(path)["assignee"], api.get(path)["link"]) == (None, "")


def test_saving_a_link_keeps_an_assignee_who_has_left(api, project, admin, member, regression):
    member("viewer")
    api.send(f"alerts/{regression['id']}/", {"assignee": "viewer"}, "PATCH")
    project.members.filter(role="viewer").delete()
    Form(admin.get(regression["url"]), "link").submit(link="https://example.com/1")
    assert [(a["assignee"], bool(a["link"])) for a in api.alerts()] == [("viewer", True)]


def test_a_stale_member_row_undoes_no_change_or_removal(project, admin, member):
    member("maintainer", "aaron")
    aaron = project.members.filter(user__username="aaron")
    stale = Form(admin.get("/p/demo/settings/members/"), "initial-role")
    aaron.update(role="viewer")
    stale.submit()
    assert aaron.get().role == "viewer"
    aaron.delete()
    assert "no longer a member" in stale.submit(role="admin").text
    assert not aaron.exists()


@pytest.mark.parametrize(
    ("field", "text", "error"),
    [("link", "ftp:/nowhere x", "valid URL"), ("comment", "long " * 2_001, "at most 10000")],
    ids=["link", "comment"],
)
def test_refused_triage_returns_to_the_alert_with_its_text(admin, regression, field, text, error):
    refused = Form(admin.get(regression["url"]), field).submit(**{field: text})
    assert refused.status_code == 400 and error in refused.text
    assert Form(refused, field).values[field] == text


def test_a_refused_acceptance_returns_with_its_reason_and_ticks(api, admin):
    api.post_history(noisy(1.0))
    url = api.post_run(run(99, 2.0, branch="work", base="c20"))["url"]
    page = admin.get(f"{url}comparison/")
    (tick,) = page.context["shown"]
    refused = Form(page, "reason").submit(reason="x" * 501, tick=tick)
    assert refused.status_code == 400 and "at most 500" in refused.text
    assert Form(refused, "reason").values["reason"] == "x" * 501
    assert f'value="{tick}" checked' in refused.text


def test_a_refused_action_returns_to_a_page(api, admin, regression):
    series = api.series()["url"]
    for path, template in (
        (f"{series}merge/", "merge"),
        (f"{regression['url']}experiment/", "alert"),
        ("/p/demo/alerts/triage/", "alerts"),
    ):
        refused = admin.post(path, {"next": "/p/demo/nowhere/"})
        assert (refused.status_code, refused.templates[0].name) == (400, f"web/{template}.html")
        assert "Nothing was changed" in refused.text
