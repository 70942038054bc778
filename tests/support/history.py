"""A small project that has something of everything, and all that the API says about a project."""

import re

from django.contrib.auth.models import User

from perfdb.alerts.models import Alert
from perfdb.jobs.models import Notice
from perfdb.notify.outbox import deliver
from tests.support.experiments import add_experiment
from tests.support.runs import analyze, metric, noisy, run
from tests.support.side_by_side import measured, post_in_turns

LISTS = ("runs", "series", "alerts", "jobs", "schedules", "notices", "workers", "members")
LISTS += ("experiments", "rules", "exclusions", "subscriptions")
LISTS += ("acceptances", "repositories", "backfills", "annotations", "dashboards", "tags", "tokens")
IDS = re.compile(
    r"(.*_)?(ids?|url|runs?|series|alert|job|slot|backfill|schedule|worker|into|revoked_at)"
)


def fill(api):
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    api.send("members/", {"user": "sheriff@example.com", "role": "maintainer"})
    sheriff = User.objects.get(username="sheriff")
    sheriff.set_password("correct horse")
    sheriff.save()
    panels = [{"kind": "scaling", "q": "cast", "params": ["to=é"]}]
    api.send("dashboards/", {"title": "Casts", "panels": panels, "days": 30})
    api.send("rules/", {"pattern": "quiet*", "relative_floor": 0.5, "reason": "Noisy"})
    api.send("annotations/", {"text": "Driver 580", "commit": "c16"})
    cases = [
        {
            "cast": {"params": {"to": "é"}, "samples": [value, value * 0.99, value * 1.01]},
            "old name" if number < 5 else "new name": metric(3, "KiB", "memory"),
        }
        for number, value in enumerate(noisy(100, 130, each=15))
    ]
    system = {"hostname": "gpu-7", "software": {"torch": "2.13.0"}, "memory": {"total": 2**70}}
    api.post_history(cases, system=system, log="measured")
    api.send("tags/", {"name": "v1.0", "commit": "c10"})
    old, new = api.series("old name"), api.series("new name")
    api.send(f"series/{old['id']}/merge/", {"into": new["id"]})
    api.send("exclusions/", {"run_ids": [api.history("cast")[2]["run"]], "reason": "Hot day"})
    slow = {"cast": {"params": {"to": "é"}, "wall_time": 200, "extras": {"elements": 64}}}
    candidate = api.post_run(run(31, slow | {"rnn": {"error": "out of memory"}}, base="c30"))
    api.send(f"runs/{candidate['id']}/accept/", {"reason": "Worth it"})
    api.send("repositories/", {"suite": "named", "location": "https://example.com/named.git"})
    post_in_turns(api, [measured("cast", 1.5, params={"to": "é"})], "pr", base="c29")
    deliver()
    (alert,) = api.alerts()
    steps = {"state": "acknowledged", "assignee": "sheriff", "comment": "Looking into it"}
    api.send(f"alerts/{alert['id']}/", steps, "PATCH")
    _work(api)
    add_experiment(Alert.objects.get(pk=alert["id"]), "https://example.com/model.git")
    analyze()


def _work(api):
    schedule = api.send("schedules/", {"name": "nightly", "suites": ["rnn"], "enabled": False})
    worker = api.send("workers/", {"name": "gpu-7", "devices": [{"id": "cpu", "kind": "cpu"}]})
    (job,) = api.send(f"schedules/{schedule['id']}/run/")["jobs"]
    attempt = {"worker": worker["id"], "attempt": 1}
    api.send(f"jobs/{job}/claim/", attempt)
    report = {"runs": [run(30, 1.0, suite="rnn")], "log": "built", "trace": "AAEC"}
    api.send(f"jobs/{job}/report/", attempt | report)
    Notice.objects.create(schedule_id=schedule["id"], reason="No worker")
    api.send("backfills/", {"schedule": schedule["id"], "range": "2.12.0"})


def read_all(api):
    told = {name: api.list(f"{name}/") for name in LISTS}
    details = {
        "runs": ("", "document/", "comparison/"),
        "series": ("history/", "changes/"),
        "alerts": ("",),
        "jobs": ("log/", "trace/"),
    }
    for name, paths in details.items():
        for row in told[name]:
            for path in paths if row.get("kind") != "experiment" else ():
                answer = api.request("GET", f"{name}/{row['id']}/{path}")
                assert answer.status_code == 200, answer.content
                is_json = answer["Content-Type"] == "application/json"
                row[f"GET {path}"] = answer.json() if is_json else answer.content
    for worker in told["workers"]:
        del worker["online"]
    return list(told.values())


def without_ids(value):
    """Less what differs between a project and its copy in the same database."""
    if isinstance(value, list):
        return [without_ids(each) for each in value]
    if isinstance(value, dict):
        return {key: without_ids(each) for key, each in value.items() if not IDS.fullmatch(key)}
    return value
