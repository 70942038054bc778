"""Subscribers, owners, authors and people who are named, and how they stop the mail."""

import pytest
from django.test import Client

from tests.support.people import join, take_mail
from tests.support.runs import noisy, run

pytestmark = pytest.mark.usefixtures("charted")


def regress(api, first=1, levels=((100, 200), (100, 130))):
    """The series `big` doubles, and `small` rises by 30%."""
    values = zip(noisy(*levels[0], each=12), noisy(*levels[1], each=12, seed=1), strict=True)
    api.post_history([{"big": big, "small": small} for big, small in values], first)
    return f"alerts/{api.alerts()[0]['id']}/"


def unsubscribe_link(message):
    return message.extra_headers["List-Unsubscribe"].strip("<>")


def test_a_subscribers_mail_is_about_their_own_series(api, mailoutbox, charted):
    api.send("subscriptions/", {"email": "ada@example.com", "pattern": "small"})
    api.send("subscriptions/", {"email": "gpu@example.com", "environment": "gpu*"})
    regress(api)
    (message,) = take_mail(mailoutbox).values()
    assert "small wall_time +30" in message.subject and charted == ["small wall_time"]
    assert "big" not in message.subject + message.body + message.alternatives[0].content


def test_a_recovery_repeats_its_threads_subject_and_says_that_it_recovered(api, mailoutbox):
    api.send("subscriptions/", {"email": "ada@example.com"})
    regress(api)
    news = take_mail(mailoutbox)["ada"]
    api.post_history([{"big": 100, "small": 130}] * 6, 25)
    api.post_history([{"big": 100, "small": 100}] * 6, 31)
    reply = take_mail(mailoutbox)["ada"]
    assert reply.subject == f"Re: [Recovered] {news.subject}"
    assert reply.body.startswith("Recovered: ") and "Recovered" in reply.alternatives[0].content


def test_one_link_stops_all_of_an_addresses_mail_and_a_cut_one_says_that_it_failed(api, project):
    for wish in ({}, {}, {"pattern": "b*"}, {"email": "ADA@example.com", "digest": True}):
        api.send("subscriptions/", {"email": "ada@example.com"} | wish)
    api.send("subscriptions/", {"email": "bob@example.com"})
    first, *rest = project.subscriptions.order_by("id")
    assert len(rest) == 3
    for answer in (m(f"/unsubscribe/{first.secret[:-3]}/") for m in (Client().get, Client().post)):
        assert answer.status_code == 404 and "You are unsubscribed" not in answer.text

    # An old message's link outlives its own subscription.
    api.send(f"subscriptions/{first.pk}/", method="DELETE")
    assert "You are unsubscribed" not in Client().get(f"/unsubscribe/{first.secret}/").text
    assert "You are unsubscribed" in Client().post(f"/unsubscribe/{first.secret}/").text
    assert [each["email"] for each in api.list("subscriptions/")] == ["bob@example.com"]


def test_owners_are_assigned_and_each_is_told_of_their_own_series_once(api, project, mailoutbox):
    ada, bob, cy = (join(project, name) for name in ("ada", "bob", "cy"))
    owners = [("big", "", "ada"), ("*", "", "bob"), ("suite/big", "h100", "cy")]
    for pattern, environment, user in owners:
        api.send("owners/", {"pattern": pattern, "environment": environment, "user": user})
    api.send("subscriptions/", {"email": "ada@example.com", "pattern": "big"})
    path = regress(api)
    assert api.get(path)["assignee"] == "ada"
    mail = take_mail(mailoutbox)
    assert {name: each.subject.split()[4] for name, each in mail.items()} == {
        "ada": "big",
        "bob": "small",
    }
    listed = [len(each.get("/mine/").context["page"]) for each in (ada, bob, cy)]
    assert listed == [1, 1, 0]

    api.send(path, {"assignee": None}, "PATCH")
    api.send("owners/", {"pattern": "suite/*", "user": "cy"})
    assert api.get(path)["assignee"] is None
    refused = api.request("POST", "owners/", {"pattern": "*", "user": "nobody"})
    assert refused.json()["field"] == "user"


def test_whoever_is_assigned_or_mentioned_is_told_unless_they_did_it(api, project, mailoutbox):
    ada, _, _ = (join(project, name) for name in ("ada", "bob", "cy"))
    api.post_history(noisy(100, 130, each=12), query="import=true")
    triage = {"alert": api.alerts()[0]["id"]}
    ada.post("/p/demo/alerts/triage/", triage | {"assignee": "ada"})
    assert take_mail(mailoutbox) == {}
    comment = "@Cy. Not me@bob.example, @stranger or @ada. <b>"
    ada.post("/p/demo/alerts/triage/", triage | {"assignee": "bob", "comment": comment})
    mail = take_mail(mailoutbox)
    assert mail.keys() == {"bob", "cy"} and "ada assigned this to you" in mail["bob"].body
    assert comment in mail["cy"].body and "&lt;b&gt;" in mail["cy"].alternatives[0].content

    Client().post(unsubscribe_link(mail["cy"]))
    ada.post("/p/demo/alerts/triage/", triage | {"comment": "@cy @bob"})
    assert take_mail(mailoutbox).keys() == {"bob"}


@pytest.mark.parametrize(
    ("author", "parents", "told"),
    [
        ({"author_email": "Ada@example.com"}, ["c12"], {"ada"}),
        ({"author": "Ada L <ada@example.com>"}, ["c12"], {"ada"}),
        ({"author_email": "ada@example.com"}, ["not measured"], set()),
        ({"author": "ada", "author_email": "stranger@example.com"}, ["c12"], set()),
    ],
)
def test_the_culprits_author_is_told_if_a_member(api, project, mailoutbox, author, parents, told):
    join(project, "ada", "viewer")
    runs = [run(number, value) for number, value in enumerate(noisy(100, 130, each=12), 1)]
    runs[12]["commit"] |= author | {"parents": parents}
    api.post_run(runs)
    assert take_mail(mailoutbox).keys() == told
