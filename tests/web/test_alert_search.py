import hashlib

import msgspec
import pytest

from perfdb.alerts.models import Alert
from perfdb.jobs.models import JobOutput
from perfdb.measure.document import Commit
from perfdb.measure.experiments import Bisection, Finding
from tests.support.experiments import add_experiment
from tests.support.forges import stored_connection
from tests.support.runs import commit, noisy, run


def sha(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def hashed(number, value, **fields):
    described = commit(number) | {"id": sha(number), "parents": [sha(number - 1)]}
    return run(number, value, commit=described, **fields)


def found(api, client, text):
    """The page and the API agree."""
    listed = [row[0].pk for row in client.get("/p/demo/alerts/", {"q": text}).context["inbox"]]
    assert [each["id"] for each in api.list(f"alerts/?q={text.replace('#', '%23')}")] == listed
    return listed


def test_an_alert_is_found_by_any_commit_of_its_range_and_by_no_other(api, admin):
    """Every tenth commit is measured, and the step lies between 200 and 210."""
    api.post_run([hashed(10 * n, value) for n, value in enumerate(noisy(1.0, 1.3), 1)])
    middle = [hashed(number, 1.0, suite="other") for number in (201, 205, 211)]
    middle[1]["commit"]["tags"] = ["V1.0"]
    api.post_run(middle)
    api.post_run(hashed(207, 1.0, branch="work"))
    (alert,) = Alert.objects.all()
    add_experiment(alert, "https://example.com/model.git")
    bisection = Bisection("range", [Commit(sha(202)), Commit(sha(203))], "they do not build")
    JobOutput.objects.update(finding=msgspec.to_builtins(Finding([], bisection)))
    for text in (sha(205), sha(205)[:7].upper(), sha(209)[:7], sha(203)[:7], sha(210)[:4], "v1.0"):
        assert found(api, admin, text) == [alert.pk], text
    for number in (199, 200, 207, 211, 219):
        assert found(api, admin, sha(number)[:7]) == [], number


def test_an_alert_is_found_by_its_number_whatever_its_state(api, admin, regression):
    pk = regression["id"]
    assert found(api, admin, str(pk)) == [pk]
    api.send(f"alerts/{pk}/", {"state": "fixed"}, "PATCH")
    assert found(api, admin, f"#{pk}") == [pk]
    assert found(api, admin, f"#{pk + 1}") == found(api, admin, "#" + "9" * 30) == []
    assert "Show 1 in other states" in admin.get("/p/demo/alerts/?q=bench").text


def test_worst_first_puts_unresolved_alerts_above_closed_ones(api, admin):
    for first, (suite, level) in enumerate({"huge": 5.0, "large": 2.0, "small": 1.3}.items()):
        api.post_history(noisy(1.0, level), first=100 * first + 1, suite=suite)
    huge, large, small = (each["id"] for each in api.alerts())
    api.send(f"alerts/{huge}/", {"state": "fixed"}, "PATCH")
    rows = admin.get("/p/demo/alerts/?state=all").context["inbox"]
    assert [row[0].pk for row in rows] == [large, small, huge]
    assert [each["id"] for each in api.list("alerts/?limit=1")] == [large, small, huge]


@pytest.mark.parametrize(
    ("path", "button"),
    [("triage/", {"state": "accepted"}), ("triage/", {"assign_to_me": ""}), ("{}/issue/", {})],
)
def test_every_button_of_an_alert_saves_the_typed_comment(
    api, admin, project, regression, path, button
):
    stored_connection(project)
    page = admin.get(regression["url"]).text.partition("<main")[2]
    assert page.count("<form") == 1 and '<textarea form="triage"' in page
    form = {"alert": regression["id"], "comment": "Worth it"} | button
    admin.post(f"/p/demo/alerts/{path.format(regression['id'])}", form)
    assert "Worth it" in [each["text"] for each in api.get(f"alerts/{regression['id']}/")["events"]]
