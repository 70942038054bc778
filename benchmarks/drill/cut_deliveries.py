"""Kills the sender at the worst moment: the other end has taken a message, and not yet said so."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from testbed.servers import wait_for


class Cut(NamedTuple):
    name: str
    trigger: Callable
    forge_path: str
    """Matches the end of the path whose POST is left unanswered."""
    channels: bool = False
    """Mail, the webhook and the chat room get a message too."""


def _open_an_alert(work):
    work.add_client()
    work.clients[-1].finishing = True


CUTS = [
    Cut("sending a new alert", _open_an_alert, "/issues", channels=True),
    Cut("sending an issue's comment", lambda work: work.accept_an_alert(), "/notes"),
    Cut("sending a verdict", lambda work: work.open_pull_request(is_slower=True), "/notes"),
]
QUEUES = ("analysis", "verdict", "experiment", "event", "mail", "channel", "forge")


def run(work, cuts):
    deployment = work.deployment

    def is_quiet():
        gauges = deployment.gauges()
        return gauges and not any(gauges[f"{queue}_backlog"] for queue in QUEUES)

    for cut in cuts:
        wait_for(is_quiet, "the queues to empty", 300)
        _cut(work, cut)
        work.finish_uploads()
        print(f"killed while {cut.name}")


def _cut(work, cut):
    deployment, posted, killed = work.deployment, threading.Event(), threading.Event()
    smtp, receivers = deployment.smtp, [deployment.webhook, deployment.chat]

    def hold_answer(request):
        if request.method == "POST" and request.path.endswith(cut.forge_path):
            posted.set()
            killed.wait(60)

    def counts():
        return [len(smtp.messages), *(len(each.asked) for each in receivers)]

    def all_have_theirs():
        channels_have = all(now > then for now, then in zip(counts(), before, strict=True))
        return posted.is_set() and (channels_have or not cut.channels)

    before, deployment.forge.after = counts(), hold_answer
    for server in (smtp, *receivers):
        server.may_answer.clear()
    try:
        cut.trigger(work)
        wait_for(all_have_theirs, cut.name)
        deployment.service.kill(deployment.sender)
    finally:
        killed.set()
        for server in (smtp, *receivers):
            server.may_answer.set()
    deployment.service.start(deployment.sender)
    deployment.service.wait_for_web()
