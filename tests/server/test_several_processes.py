"""Two web servers, two analysis workers and two beats on one PostgreSQL and Redis."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from testbed.gitlab_stand_in import GitLabStandIn
from testbed.receivers import Server
from testbed.servers import HOST, free_port, listens, wait_for
from testbed.service import Remote
from tests.conftest import ON_SERVERS
from tests.support.forges import on_main, sha
from tests.support.runs import commit, noisy

pytestmark = pytest.mark.skipif(not ON_SERVERS, reason="SQLite is for one of each")

SUITES = 4
LEVELS = noisy(100, 130, each=15)
QUEUES = r"(?m)^perfdb_\w+_backlog (.*)"


@pytest.fixture
def servers():
    """They outlast their project's turn, as a later sweep may still ask its forge about commits."""
    with ExitStack() as stack:
        yield stack


def commit_of(suite, number):
    """Each suite has commits of its own, so that its alert is not grouped with another's."""
    return 100 * suite + number


def upload_suite(apis, suite):
    """Each run goes to every web server at once, as a retry after a timeout may."""
    with ThreadPoolExecutor(len(apis)) as pool:

        def upload(document):
            assert len(set(pool.map(lambda api: api.send("runs/", document)["id"], apis))) == 1

        for number, value in enumerate(LEVELS, 1):
            upload(on_main(commit_of(suite, number), {"a": value, "b": 1.0}, suite=f"s{suite}"))
        head, base = commit_of(suite, 50), sha(commit_of(suite, len(LEVELS)))
        candidate = on_main(head, {"a": 200, "b": 1.0}, suite=f"s{suite}", base=base)
        upload(candidate | {"commit": commit(head) | {"id": sha(head)}, "pull_request": suite})


def outcome(service, servers, smtp, slug, token, urls):
    """The alerts, and how often each channel was told of each."""
    apis = [Remote(f"{url}/api/v1/projects/{slug}/", token) for url in urls]
    api = apis[0]
    webhook, chat = (servers.enter_context(closing(Server())) for _ in range(2))
    forge = servers.enter_context(GitLabStandIn())
    api.send("subscriptions/", {"email": f"{slug}@example.com"})
    api.send("channels/", {"kind": "webhook", "url": webhook.url})
    api.send("channels/", {"kind": "chat", "url": f"mmost://{chat.address}/token"})
    forge.connect(api, open_issues="all")
    for suite in range(1, SUITES + 1):
        forge.set_pull(suite, sha(commit_of(suite, 50)))
    with ThreadPoolExecutor(SUITES) as pool:
        list(pool.map(lambda suite: upload_suite(apis, suite), range(1, SUITES + 1)))

    def is_idle():
        return set(re.findall(QUEUES, api.get(f"{service.url}/metrics").text)) == {"0.0"}

    def texts():
        mail = [each for each in smtp.messages if each["To"] == f"{slug}@example.com"]
        return {
            "mail": [each.get_body(["plain"]).get_content() for each in mail],
            "webhook": [each.body.decode() for each in webhook.asked],
            "chat": [each.body.decode() for each in chat.asked],
            "issue": [each.body for each in forge.issues],
        }

    wait_for(lambda: min(map(len, texts().values())) >= SUITES and is_idle(), "the deliveries")
    alerts = {
        (alert["last_good"], alert["first_bad"], alert["state"], len(alert["changes"])): {
            name: sum(alert["url"] in text for text in sent) for name, sent in texts().items()
        }
        for alert in api.list("alerts/")
    }
    failures = Counter(each.commit for each in forge.statuses if each.state == "failure")
    pulls = [(len(forge.comments(n)), pull.head in failures) for n, pull in forge.pulls.items()]
    return alerts, pulls, [len(sent) for sent in texts().values()]


def test_two_of_each_give_the_alerts_of_one_and_deliver_each_once(service, servers, smtp):
    service.variables |= {"PERFDB_OUTBOUND_ALLOW": f"{HOST}/32", "no_proxy": "*"}
    tokens = {slug: service.new_project(slug, "admin")[0] for slug in ("two", "one")}
    port = free_port()
    service.start("web-2", "serve", "web", f"--bind={HOST}:{port}", "--processes=1")
    service.start("analysis-2", "serve", "analysis")
    service.start("beat-2", "serve", "beat")
    service.start_server()
    wait_for(lambda: listens(port), "the second web server")
    urls = [service.url, f"http://{HOST}:{port}"]
    two = outcome(service, servers, smtp, "two", tokens["two"], urls)
    for name in ("web-2", "analysis-2", "beat-2"):
        service.kill(name)
    one = outcome(service, servers, smtp, "one", tokens["one"], [service.url])

    once = dict.fromkeys(("mail", "webhook", "chat", "issue"), 1)
    steps = [commit_of(suite, 16) for suite in range(1, SUITES + 1)]
    planted = {(sha(step - 1), sha(step), "open", 1): once for step in steps}
    assert two == one == (planted, [(1, True)] * SUITES, [SUITES] * len(once))
    logs = "".join(service.log(name) for name in service.commands)
    assert not re.findall(r".*(?:ERROR|unavailable).*", logs)
