"""Once the service has caught up, compares what it holds and has sent with what it was asked."""

import contextlib
import re
from collections import Counter

from benchmarks.drill.cut_deliveries import QUEUES
from benchmarks.drill.uploaders import CASES
from testbed.servers import wait_for

WAITING = [*(f"{queue}_backlog" for queue in QUEUES), "reanalysis_backlog"]
WAITING += ["jobs_queued", "jobs_running", "backfills_running"]


def run(work, interruptions, patience):
    """What went wrong, if anything."""

    def waiting():
        gauges = work.deployment.gauges()
        return {name: gauges.get(name) for name in WAITING if gauges.get(name) != 0}

    def caught_up():
        # Twice, as work may move to a queue that was counted a moment before.
        return not (waiting() or waiting())

    with contextlib.suppress(TimeoutError):
        wait_for(caught_up, "the service to catch up", patience)
    problems = [f"still waiting: {left}"] if (left := waiting()) else []
    runs, alerts = work.api.list("runs/"), work.api.list("alerts/")
    for checks in (
        _uploads(work, runs),
        _alerts(work, alerts),
        _deliveries(work.deployment, alerts, interruptions),
        _issues(work, alerts),
        _pull_requests(work),
        _jobs(work, runs),
    ):
        problems += [problem for holds, problem in checks if not holds]
    return problems


def _uploads(work, runs):
    posted = sorted(pair for client in work.clients for pair in client.acknowledged.items())
    uploads = [run for run in runs if run["suite"].startswith("client-")]
    stored = sorted((run["commit"], run["id"]) for run in uploads)
    print(summary := f"{len(posted)} runs acknowledged, {len(stored)} stored")
    yield stored == posted, summary
    yield all(run["result_count"] == CASES for run in uploads), "a run is incomplete"
    yield all(run["analyzed"] for run in runs), "a run was not analysed"
    for client in work.clients:
        points = [series["points"] for series in work.api.list("series/", suite=client.suite)]
        yield points == [len(client.acknowledged)] * CASES, f"{client.suite} has points {points}"
    outcomes = {attempt.outcome for attempt in work.attempts(0)}
    yield outcomes <= {"stored", "no answer", "503"}, f"uploads got {outcomes}"


def _alerts(work, alerts):
    planted = Counter(commit for client in work.clients for commit in client.regressions())
    found = Counter(alert["first_bad"] for alert in alerts)
    print(f"{planted.total()} regressions planted, {len(alerts)} alerts")
    yield found == planted, f"alerts missing {planted - found}, extra {found - planted}"


def _deliveries(deployment, alerts, interruptions):
    """A sender that is cut off before it notes a message as sent must send it again. So each
    interruption may repeat one message of a channel, under the same id where there are ids."""
    mail = [
        (m["Message-ID"], m.get_body(["plain"]).get_content()) for m in deployment.smtp.messages
    ]
    channels = {
        "emails": mail,
        "webhooks": [(m.headers["webhook-id"], m.body.decode()) for m in deployment.webhook.taken],
        "chat messages": [(m.body, m.body.decode()) for m in deployment.chat.taken],
    }
    for name, messages in channels.items():
        distinct = dict(messages)
        repeats = len(messages) - len(distinct)
        print(summary := f"{len(distinct)} {name}, and {repeats} repeated by a sender that was cut")
        yield repeats <= interruptions, summary
        yield _each_once(name, alerts, distinct.values())


def _each_once(name, alerts, texts):
    told = Counter(int(n) for text in texts for n in set(re.findall(r"/alerts/(\d+)/", text)))
    expected = Counter(alert["id"] for alert in alerts)
    return told == expected, f"{name}: missing {expected - told}, extra {told - expected}"


def _issues(work, alerts):
    forge = work.deployment.forge
    print(f"{len(forge.issues)} issues")
    yield _each_once("issues", alerts, [issue.body for issue in forge.issues])
    for issue in forge.issues:
        found, accepted = (issue.closed, len(forge.comments(issue.number))), work.accepted
        expected = (True, 1) if issue.number in accepted else (False, 0)
        yield found == expected, f"issue {issue.number}: closed, comments = {found}"


def _pull_requests(work):
    forge, experiments = work.deployment.forge, work.api.list("experiments/")
    print(summary := f"{len(work.pulls)} pull requests, {len(experiments)} experiments")
    yield len(experiments) == len(work.pulls), summary
    for pull in work.pulls:
        states, comments = forge.states(pull.commit), forge.comments(pull.number)
        verdict, state = ("regression", "failure") if pull.is_slower else ("pass", "success")
        yield states[-1:] == [state], f"pull request {pull.number} has statuses {states}"
        # A pass has a comment only if one was made before its experiment ended.
        right = [each for each in comments if f"Performance: {verdict}" in each]
        is_told = right == comments and len(comments) in (1, int(pull.is_slower))
        yield is_told, f"pull request {pull.number}: {len(comments)} comments, {len(right)} right"
        rows = work.api.get(f"runs/{pull.run}/comparison/").json()["rows"]
        yield all(row["proven"] for row in rows), f"pull request {pull.number} is unproven"


def _jobs(work, runs):
    jobs, backfills = work.api.list("jobs/"), work.api.list("backfills/")
    ends = Counter((job["kind"], job["state"], len(job["runs"])) for job in jobs)
    expected = {("suite", "done", 1), ("experiment", "done", 0), ("listing", "done", 0)}
    retried = sum(job["attempts"] > 1 for job in jobs)
    print(f"{len(jobs)} jobs, of which {retried} were run again; {len(backfills)} backfills")
    yield set(ends) <= expected, f"jobs by kind, state and runs: {dict(ends)}"
    measured = [run for run in runs if run["suite"] in ("slow", "past")]
    yield len(measured) == ends["suite", "done", 1], "a job's run was stored twice"
    states = {each["id"]: each["state"] for each in backfills}
    yield states == dict.fromkeys(work.backfills, "done"), f"backfills are {states}"
    asked = Counter(commit for commits in work.backfills.values() for commit in commits)
    found = Counter(run["commit"] for run in measured if run["suite"] == "past")
    yield not asked - found and set(found.values()) <= {1}, f"backfills measured {dict(found)}"
