"""Connecting a chat room or a webhook from the pages."""

import re

import pytest
from standardwebhooks import Webhook

from tests.support.receivers import deliver_all
from tests.support.runs import noisy

pytestmark = pytest.mark.usefixtures("transactional_db")

FORM = {"pattern": "*", "events": ["alert.opened", "alert.fixed"]}


def link(page, label):
    return re.search(rf'href="([^"]+)"[^>]*>{label}<', page.text)[1]


def press(client, page, label):
    forms = re.findall(r"<form.*?</form>", page.text, re.DOTALL)
    (form,) = (each for each in forms if f">{label}<" in each)
    hidden = dict(re.findall(r'name="(\w+)" value="([^"]*)"', form))
    return client.post(re.search(r'action="([^"]+)"', form)[1], hidden, follow=True)


def test_a_new_user_connects_a_room_tests_it_and_retries_a_failure(api, admin, serve):
    server = serve()
    channels = admin.get(link(admin.get("/p/demo/settings/"), "Channels"))
    form = link(channels, "Connect a chat room")
    refused = admin.post(form, FORM | {"url": "https://example.com/secretpath"})
    assert "no chat URL" in refused.text and "secretpath" not in refused.text
    page = admin.post(form, FORM | {"url": f"mmost://{server.address}/secretpath"}, follow=True)
    page = press(admin, page, "Send a test")
    assert page["Refresh"] == "2"
    deliver_all()
    page = admin.get(path := page.request["PATH_INFO"])
    assert ">Sent<" in page.text and "Refresh" not in page
    assert "This channel works" in server.taken[0].json["text"]

    server.status = 500
    api.post_history(noisy(100, 130, each=12))
    deliver_all()
    assert ">Failing<" in admin.get(link(admin.get("/p/demo/"), "See the channels")).text
    page, server.status = admin.get(path), 200
    assert "it answered 500" in page.text and "secretpath" not in page.text
    press(admin, page, "Retry now")
    deliver_all()
    assert admin.get(path).text.count(">Sent<") == len(server.taken) == 2
    assert "None yet" in press(admin, page, "Delete").text


def test_a_webhooks_secret_is_shown_once_and_an_edit_keeps_it_and_the_url(api, admin, serve):
    server = serve()
    posted = ("/p/demo/settings/channels/new/webhook/", FORM | {"url": server.url, "min_size": 5})
    page = admin.post(*posted)
    secret = re.search(r"whsec_[\w+/=]+", page.text)[0]
    assert "whsec_" not in admin.post(*posted, follow=True).text

    edit = admin.get(link(page, "Edit"))
    assert 'name="min_size" value="5"' in edit.text and "secret-path" not in edit.text
    renamed = {"name": "Pager", "min_size": 5, "initial-min_size": 5}
    page = admin.post(link(page, "Edit"), FORM | renamed, follow=True)
    assert [(each["name"], each["min_size"]) for each in api.list("channels/")] == [("Pager", 0.05)]
    press(admin, page, "Send a test")
    deliver_all()
    assert Webhook(secret).verify(server.taken[0].body, server.taken[0].headers)
    assert re.search(r"whsec_[\w+/=]+", press(admin, page, "Replace the secret").text)[0] != secret
