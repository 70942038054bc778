"""What tests of experiments share: a stored one, and a repository whose costs are exact."""

from datetime import timedelta

import msgspec
from django.utils import timezone

from perfdb.client.git import describe_commit
from perfdb.jobs.models import Job, JobOutput
from perfdb.measure.document import Commit
from perfdb.measure.experiments import Bisection, ExperimentSpec, Finding, TargetSeries
from perfdb.measure.job_specs import Subject
from testbed.repos import Repo
from tests.support.runs import START


def add_experiment(alert, location):
    series = alert.worst.series
    target_series = [TargetSeries(series.name, series.params, series.metric)]
    order = ExperimentSpec("bisect", "suite", Subject("git", location), "a", "b", target_series)
    culprit = Commit("b", ["a"], author="Author <author@secret.example>")
    job = Job.objects.create(
        project=alert.project,
        kind="experiment",
        order=msgspec.to_builtins(order),
        device="cpu",
        state="done",
        expires_at=timezone.now(),
    )
    finding = Finding(bisection=Bisection("commit", [culprit], "it is worse than its parent"))
    JobOutput.objects.create(job=job, finding=msgspec.to_builtins(finding))
    runs = {"old_run": alert.last_good, "new_run": alert.first_bad}
    return alert.experiments.create(
        project=alert.project, job=job, goal="bisect", series=series, settled=True, **runs
    )


class CostRepo(Repo):
    """Its command reports the number in `cost` times the host's, so that no test reads a clock."""

    CONFIG = '[suites.costs]\nbuild = "test ! -e broken"\ncommand = "sh bench.sh"'
    SCRIPT = """
        read cost < cost; read host < '{folder}/host'
        echo "$cost" >> '{folder}/measured'
        while [ -e "{folder}/hold-$(cat number)" ]; do touch '{folder}/held'; sleep 0.1; done
        case $cost in
          fail) echo '{{"entries": [{{"name": "work", "error": "it crashed"}}]}}';;
          *) echo '{{"entries": [{{"name": "work", "wall_time": '$((cost * host))'}}]}}';;
        esac
    """

    def __init__(self, folder):
        super().__init__(folder / "repo")
        self.folder, self.count = folder, 0
        self.set_host(1)

    def set_host(self, factor):
        (self.folder / "host").write_text(f"{factor}\n")

    def add(self, *costs):
        """A commit for each cost. One of `broken` does not build."""
        commits = []
        for cost in costs:
            (self.path / "broken").unlink(missing_ok=True)
            script = self.SCRIPT.format(folder=self.folder)
            files = {"perfdb.toml": self.CONFIG, "bench.sh": script, "cost": f"{cost}\n"}
            files |= {"number": str(self.count)} | ({"broken": ""} if cost == "broken" else {})
            commits.append(self.commit(files, f"Change {self.count}"))
            self.count += 1
        return commits

    def runs(self, commit, cost, count, first=0, **fields):
        """Run documents, as a worker would have posted them."""
        described = msgspec.to_builtins(describe_commit(self.path, commit))
        entry = {"error": "it crashed"} if cost == "fail" else {"wall_time": cost}
        return [
            {
                "suite": "costs",
                "branch": "main",
                "commit": described,
                "started_at": (START + timedelta(hours=first + number)).isoformat(),
                "entries": [{"name": "work", **entry}],
                **fields,
            }
            for number in range(count)
        ]
