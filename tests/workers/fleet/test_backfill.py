import random
import subprocess
from datetime import UTC, datetime, timedelta

from testbed.repos import Repo
from testbed.servers import wait_for

FIRST_DAY = datetime(2025, 1, 1, tzinfo=UTC)
CONFIG = '[suites.costs]\ncommand = "cat result.json"\n'


def write_history(repo, costs):
    """A commit a day. Only the last has a perfdb.toml, as in a repository that is new to perfdb."""
    stream = []
    for day, cost in enumerate(costs):
        time = int((FIRST_DAY + timedelta(days=day)).timestamp())
        files = {"result.json": f'{{"entries": [{{"name": "work", "wall_time": {cost}}}]}}'}
        files |= {"perfdb.toml": CONFIG} if day == len(costs) - 1 else {}
        stream.append(f"commit refs/heads/main\ncommitter A <a@example.com> {time} +0000")
        stream.append(f"data <<END\nDay {day}\nEND")
        stream += [f"M 644 inline {name}\ndata <<END\n{text}\nEND" for name, text in files.items()]
    command = ["git", "-C", repo.path, "fast-import", "--quiet"]
    subprocess.run(command, input="\n".join(stream) + "\n", text=True, check=True)
    return repo.git("rev-list", "--reverse", "main").split()


def test_two_steps_in_200_commits_are_named_within_40_jobs_and_one_email(service, smtp, tmp_path):
    repo, chance = Repo(tmp_path / "repo"), random.Random(0)
    levels = [100] * 58 + [130] * 85 + [140] * 58
    commits = write_history(repo, [level * chance.gauss(1, 0.005) for level in levels])
    admin, worker = service.new_project("demo", "admin", "worker")
    api = service.api("demo", admin)
    service.start_server()
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    schedule = api.send("schedules/", {"name": "n", "suites": ["costs"], "subject": repo.subject})

    asked = [str(schedule["id"]), "HEAD~200..HEAD", "--project=demo", "--count=20"]
    assert "is queued" in service.run("backfill", *asked, PERFDB_TOKEN=admin)
    service.run("worker", "--drain", PERFDB_TOKEN=worker)

    (backfill,), alerts, jobs = (api.list(f"{name}/") for name in ("backfills", "alerts", "jobs"))
    assert (backfill["state"], len(backfill["alerts"])) == ("done", 2)
    ranges = {(alert["last_good"], alert["first_bad"]) for alert in alerts}
    assert ranges == {(commits[57], commits[58]), (commits[142], commits[143])}
    assert len(jobs) <= 40 and {job["state"] for job in jobs} == {"done"}
    sent = "print(Event.objects.filter(dispatched=False).exists(), Delivery.objects.count())"
    wait_for(lambda: smtp.messages and service.shell(sent) == "False 1", "the summary")
    (email,) = smtp.messages
    assert email["Subject"] == "[demo] Backfill of n found 2 regressions"
    text = email.get_body(["plain"]).get_content()
    assert commits[58][:7] in text and "2025-02-28: Day 58" in text
    assert api.list("notices/") == []
