from datetime import timedelta

import pytest
from django.utils import timezone

from perfdb.notify.models import Delivery
from perfdb.notify.outbox import deliver
from tests.support.runs import noisy, run


@pytest.fixture
def subscribed(api):
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    return api


def let_time_pass():
    Delivery.objects.exclude(due_at=None).update(due_at=timezone.now() - timedelta(seconds=1))


def test_an_alert_is_emailed_once_with_its_chart_and_its_recovery_in_the_thread(subscribed, mail):
    subscribed.send("subscriptions/", {"email": "Sheriff@example.com", "pattern": "a"})
    for number, value in enumerate(noisy(100, 130, 100, each=14), 1):
        subscribed.post_run(run(number, {"a": value, "b": value}))
        deliver()

    news, recovery = mail.messages
    assert news["Subject"].startswith("[demo] Regression at c15: ")
    assert subscribed.alerts()[0]["url"] in news.get_body(["plain"]).get_content()
    (image,) = (part for part in news.walk() if part.get_content_type() == "image/png")
    assert f"cid:{image['Content-ID'].strip('<>')}" in news.get_body(["html"]).get_content()
    assert image.get_content().startswith(b"\x89PNG")
    assert news["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert recovery["In-Reply-To"] == news["Message-ID"]


def post_and_deliver(api, values, first):
    for number, value in enumerate(values, first):
        api.post_run(run(number, value))
        deliver()


def first_lines(mail):
    return [each.get_body(["plain"]).get_content().splitlines()[0] for each in mail.messages]


def test_a_regression_that_is_soon_reverted_is_followed_up_in_its_thread(subscribed, mail):
    subscribed.post_history(noisy(100))
    post_and_deliver(subscribed, noisy(130, each=2) + noisy(100, each=4), 21)
    news, recovery = mail.messages
    assert first_lines(mail)[1].startswith("Recovered: bench wall_time +30")
    assert recovery["In-Reply-To"] == news["Message-ID"]
    (alert,) = subscribed.alerts()
    assert (alert["state"], alert["first_bad"], len(alert["changes"])) == ("fixed", "c21", 1)
    assert subscribed.request("GET", alert["url"]).status_code == 200

    subscribed.send("exclusions/", {"run_ids": [p["run"] for p in subscribed.history()[20:22]]})
    post_and_deliver(subscribed, [100], 27)
    assert subscribed.alerts() == []


def test_a_spike_that_nobody_was_told_of_leaves_no_alert(api):
    api.post_history(noisy(100))
    api.post_each(noisy(130, each=2), first=21)
    assert len(api.alerts()) == 1
    api.post_each(noisy(100, each=4), first=23)
    assert api.alerts() == []


def test_a_later_regression_does_not_hide_in_a_brief_ones_alert(subscribed, mail):
    subscribed.post_history(noisy(100))
    post_and_deliver(subscribed, noisy(130, each=2) + noisy(100, each=8) + noisy(130, each=6), 21)
    states = {alert["first_bad"]: alert["state"] for alert in subscribed.alerts()}
    assert (states, len(mail.messages)) == ({"c21": "fixed", "c31": "open"}, 3)


def test_an_alert_whose_runs_are_excluded_is_not_called_recovered(subscribed, mail):
    subscribed.post_history(noisy(100))
    post_and_deliver(subscribed, noisy(130, each=3), 21)
    subscribed.send("exclusions/", {"run_ids": [p["run"] for p in subscribed.history()[20:]]})
    post_and_deliver(subscribed, [100], 24)
    assert (subscribed.alerts(), len(mail.messages)) == ([], 1)


def test_a_recovery_that_proves_false_is_taken_back(subscribed, mail):
    subscribed.post_history(noisy(100, 130))
    deliver()
    post_and_deliver(subscribed, noisy(100, each=2), 41)
    subscribed.send("exclusions/", {"run_ids": [p["run"] for p in subscribed.history()[40:]]})
    post_and_deliver(subscribed, noisy(130, each=4), 43)
    assert [alert["state"] for alert in subscribed.alerts()] == ["open"]
    assert [line.partition(":")[0] for line in first_lines(mail)[1:]] == [
        "Recovered",
        "Not recovered after all",
    ]


def test_an_old_step_in_an_imported_history_is_shown_and_nobody_is_emailed(subscribed, mail):
    subscribed.post_history(noisy(100, 130, 130), query="import=true")
    subscribed.post_each(noisy(130, each=3, seed=1), first=61)
    deliver()
    assert (len(subscribed.alerts()), mail.messages) == (1, [])
    subscribed.post_each(noisy(200, each=3), first=64)
    deliver()
    assert len(mail.messages) == 1


def test_subscriptions_choose_by_pattern_and_size(api, mail):
    wishes = {"all": {}, "named": {"pattern": "BEN*"}, "other": {"pattern": "x*"}}
    wishes |= {"small": {"min_size": 0.2}, "large": {"min_size": 0.5}}
    for name, wish in wishes.items():
        api.send("subscriptions/", {"email": f"{name}@example.com"} | wish)
    api.post_history(noisy(100, 130))
    deliver()
    assert {each["To"].partition("@")[0] for each in mail.messages} == {"all", "named", "small"}


def test_a_members_subscription_ends_with_the_membership(api, mail):
    member = api.send("members/", {"user": "ada@example.com", "role": "viewer"})
    for email in ("Ada@example.com", "team@example.com"):
        api.send("subscriptions/", {"email": email})
    api.send(f"members/{member['id']}/", method="DELETE")
    api.post_history(noisy(100, 130))
    deliver()
    (message,) = mail.messages
    assert message["To"] == "team@example.com"
    assert "if the repository has a perfdb.toml" in message.get_body(["plain"]).get_content()


def test_a_digest_gathers_the_days_alerts(api, mail):
    api.send("subscriptions/", {"email": "daily@example.com", "digest": True})
    api.post_history(noisy(100, 130, 170))
    deliver()
    assert mail.messages == []
    let_time_pass()
    deliver()
    (digest,) = mail.messages
    text = digest.get_body(["plain"]).get_content()
    assert all(alert["url"] in text for alert in api.alerts()) and "2 items" in digest["Subject"]


def test_an_smtp_outage_delays_mail_and_loses_none(subscribed, mail):
    mail.kill()
    subscribed.post_history(noisy(100, 130, 170))
    for _ in range(3):
        deliver()
        let_time_pass()
    mail.start()
    deliver()
    let_time_pass()
    deliver()
    assert len(mail.messages) == 2


def test_a_hostile_name_stays_text(subscribed, mail):
    name = "<script>a$x_$b</script>\r\nBcc: other@example.com 名前" + "x" * 500
    subscribed.post_history([{name: value} for value in noisy(100, 130)])
    deliver()
    (message,) = mail.messages
    assert message["Bcc"] is None and "名前" in message["Subject"]
    assert "<script>" not in message.get_body(["html"]).get_content()


def test_a_live_regression_that_joins_an_imported_alert_is_emailed(subscribed, mail):
    subscribed.post_history(noisy(100, 130), query="import=true")
    subscribed.post_history(noisy(100, 200), suite="live")
    deliver()
    assert (len(subscribed.alerts()), len(mail.messages)) == (1, 1)


@pytest.mark.parametrize(("told_before", "emails"), [(True, 1), (False, 2)])
def test_an_alert_that_splits_off_is_emailed_unless_it_was_told(
    subscribed, mail, told_before, emails
):
    for numbers in (range(10, 400, 10), range(201, 210)):
        for suite, step in [("early", 202), ("late", 208)]:
            subscribed.post_run([run(n, 1.3 if n >= step else 1, suite=suite) for n in numbers])
        if told_before:
            deliver()
    deliver()
    assert (len(subscribed.alerts()), len(mail.messages)) == (2, emails)
