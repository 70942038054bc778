"""Chat through Apprise. Its real services post to servers that these tests start."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.receivers import deliver_all
from tests.support.runs import noisy

pytestmark = pytest.mark.usefixtures("transactional_db")

SLACK = "https://hooks.slack.com/services/T0000/B0000/secretpath"
DISCORD = f"https://discord.com/api/webhooks/{'1' * 18}/{'a' * 68}"
TEAMS = (
    "https://prod-1.westus.logic.azure.com:443/workflows/abc123/triggers/manual/paths/invoke"
    "?api-version=2016-06-01&sig=abc"
)
GOOGLE = "https://chat.googleapis.com/v1/spaces/AAAA/messages?key=abc&token=def"


def connect(api, url, **fields):
    return api.send("channels/", {"kind": "chat", "url": url} | fields)


def test_a_room_hears_of_its_own_series_and_of_their_recovery(api, serve):
    server = serve()
    assert connect(api, f"mmost://{server.address}/token", pattern="small")["secret"] is None
    values = zip(noisy(100, 200, each=12), noisy(100, 130, each=12, seed=1), strict=True)
    api.post_history([{"big": big, "small": small} for big, small in values])
    deliver_all()
    api.post_history([{"big": 100, "small": 100}] * 6, 25)
    deliver_all()
    opened, fixed = (each.json["text"] for each in server.taken)
    assert "[demo] Regression: small wall_time +30" in opened and "big" not in opened
    assert "Last good: c12, first bad: c13" in opened and opened.endswith(api.alerts()[0]["url"])
    assert "[demo] Fixed: small" in fixed and "has recovered" in fixed


def test_a_benchmarks_name_mentions_nobody(api, serve, monkeypatch):
    from apprise.plugins.discord import NotifyDiscord
    from apprise.plugins.slack import NotifySlack

    server = serve()
    monkeypatch.setattr(NotifySlack, "webhook_url", server.url)
    monkeypatch.setattr(NotifyDiscord, "notify_url", server.url)
    for url in (SLACK, DISCORD, f"{DISCORD}?format=markdown", f"mmost://{server.address}/token"):
        connect(api, url)
    name = "@everyone <!channel> <@123> <at>ada</at> &#64;all [a](b)"
    api.post_history([{name: value} for value in noisy(100, 130, each=12)])
    deliver_all()
    assert [each["state"] for each in api.list("deliveries/")] == ["sent"] * 4
    for request in server.taken:
        text = json.dumps(request.json, ensure_ascii=False)
        assert "everyone" in text and api.alerts()[0]["url"] in text
        assert not re.findall(r"@\w|<[!@a]|&#64|\]\(b", text)


def test_a_failure_is_retried_and_names_its_status_but_no_secret(api, serve, settings, caplog):
    server = serve()
    channel = connect(api, f"mmost://{server.address}/secretpath")
    server.status = 403
    api.post_history(noisy(100, 130, each=12))
    deliver_all()
    (failed,) = api.list("deliveries/")
    assert (failed["state"], failed["error"]) == ("retrying", "it answered 403")

    asked, settings.PERFDB_OUTBOUND_ALLOW = len(server.asked), []
    api.send(f"channels/{channel['id']}/test/")
    deliver_all()
    assert "127.0.0.1 is not a public address" in api.list("deliveries/")[0]["error"]
    assert len(server.asked) == asked
    assert "secretpath" not in str([api.list("channels/"), api.list("deliveries/")])
    assert not [r for r in caplog.records if r.name.startswith("perfdb") and "secret" in r.message]


def test_a_services_redirect_to_a_private_address_is_refused(api, serve):
    first, second = serve(), serve("127.0.0.2")
    first.status, first.extra_headers = 307, {"Location": second.url}
    api.send(f"channels/{connect(api, f'json://{first.address}/')['id']}/test/")
    deliver_all()
    assert "127.0.0.2 is not a public" in api.list("deliveries/")[0]["error"] and not second.asked


def test_the_urls_that_the_page_describes_are_understood(api):
    urls = [SLACK, DISCORD, TEAMS, GOOGLE, "matrixs://bot:pw@example.com/#perf"]
    urls += ["mmosts://example.com/key", "tgram://123456789:abcdefg/123"]
    names = [connect(api, url, paused=True)["name"] for url in urls]
    assert "Teams" in names.pop(2)
    assert names == ["Slack", "Discord", "Google Chat", "Matrix", "Mattermost", "Telegram"]


def test_urls_that_reach_for_the_server_itself_are_refused(api, tmp_path):
    (file := tmp_path / "own.json").write_text("{}")
    local = ["syslog://", "dbus://", "gnome://", "macosx://", "windows://", "cups://example.com/a"]
    reasons = {
        **dict.fromkeys([*local, "mailto://a:b@example.com"], "over HTTP"),
        f"{SLACK}?template={file}": "option template",
        f"{DISCORD}?%54emplate={file}": "option template",
        f"fcm://project/device?keyfile={file}": "option keyfile",
        f"ntfys://example.com/topic?attach={file}": "option attach",
        f"{SLACK}?optional=yes": "option optional",
        "json://localhost/": "not a public address",
        "matrixs://bot:pw@10.0.0.1/#perf": "not a public address",
        "https://example.com/secretpath": "no chat URL",
        "secretpath": "no chat URL",
        "discord://secretpath": "missing or wrong",
    }
    for url, reason in reasons.items():
        answer = api.request("POST", "channels/", {"kind": "chat", "url": url}).json()
        assert reason in answer.get("detail", "") and "secretpath" not in answer["detail"], url
    assert api.list("channels/") == []


def test_apprise_is_loaded_only_when_needed_and_its_warnings_are_not_logged():
    script = (
        "import sys, django; django.setup(); import perfdb.server.urls, perfdb.server.celery\n"
        "print('apprise' in sys.modules)\n"
        "import apprise; apprise.logger.error('secretpath')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False\n", "")
