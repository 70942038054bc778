"""A bisection on real workers, of which the first is killed half-way."""

import signal

from testbed.servers import wait_for
from tests.support.experiments import CostRepo


def test_a_bisection_resumes_where_its_killed_worker_stopped(service, smtp, tmp_path):
    repo = CostRepo(tmp_path)
    commits = repo.add(100, 101, 102, 150, 151)
    service.variables["PERFDB_LEASE_SECONDS"] = "8"
    admin, token = service.new_project("demo", "admin", "worker")
    api = service.api("demo", admin)
    service.start_server()
    service.start("first", "worker", "--name=first", "--environment=default", PERFDB_TOKEN=token)
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    schedule = api.send("schedules/", {"name": "n", "suites": ["costs"], "subject": repo.subject})
    api.send(f"schedules/{schedule['id']}/run/")
    wait_for(lambda: api.list("runs/"), "the nightly run")

    # The search tries commit 2, and then waits in commit 3.
    (tmp_path / "hold-3").touch()
    api.send("runs/", repo.runs(commits[0], 100, 20) + repo.runs(commits[4], 151, 5, 20))
    wait_for((tmp_path / "held").exists, "the second step")
    service.stop("first", signal.SIGKILL)
    (tmp_path / "measured").write_text("")
    (tmp_path / "hold-3").unlink()
    service.start("second", "worker", "--name=second", "--environment=default", PERFDB_TOKEN=token)

    (message,) = wait_for(lambda: smtp.messages, "the email")
    assert commits[3][:10] in message["Subject"]
    assert [job["attempts"] for job in api.list("jobs/")] == [2, 1, 1]
    measured = (tmp_path / "measured").read_text().split()
    # The ends are not compared again, and commit 2 is run only as the culprit's parent.
    assert "151" not in measured and measured.count("102") < measured.count("150")
