"""How often `perfdb ci` catches planted slowdowns on a loaded machine, and fails identical code.

    python -m benchmarks.ci_trials [--trials 20] [--jobs N]

The suite is `ci_suite.py`, run by pytest-benchmark with its default settings. Each trial slows one
benchmark by 10% and another by 5%, and then changes only a comment. The same commits are also run
once each, in sequence, as a script that compares two result files would. The load is the trials
themselves: more of them run at once than there are cores.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import ci_suite
from testbed.repos import Repo
from testbed.service import PERFDB

PYTEST = [str(Path(PERFDB[0]).with_name("pytest")), "-q", "-p", "pytest_benchmark.plugin"]
# perfdb's own pytest plugins would only slow each start.
VARIABLES = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PERFDB_PROJECT": ""}
THRESHOLDS = (0.025, 0.05, 0.10, 0.25)


def run(command, repo):
    return subprocess.run(
        command, cwd=repo.path, env=os.environ | VARIABLES, capture_output=True, text=True
    )


def side_by_side(repo, commit):
    repo.git("checkout", "--quiet", commit)
    began = time.monotonic()
    command = [*PERFDB, "ci", "--json", "--", *PYTEST, "--benchmark-json", "{output}"]
    done = run(command, repo)
    assert done.returncode != 2, done.stderr
    answer = json.loads(done.stdout)
    worse = [case_of(row["name"]) for row in answer["rows"] if row["verdict"] == "worse"]
    return {"verdict": answer["verdict"], "worse": worse, "seconds": time.monotonic() - began}


def medians(repo, commit):
    repo.git("checkout", "--quiet", commit)
    output = repo.path.with_name("results.json")
    run([*PYTEST, "--benchmark-json", output], repo).check_returncode()
    benchmarks = json.loads(output.read_text())["benchmarks"]
    return {case_of(each["name"]): each["stats"]["median"] for each in benchmarks}


def case_of(name):
    return name.rpartition("[")[2].rstrip("]")


def trial(seed):
    ten, five = random.Random(seed).sample(list(ci_suite.WORK), 2)
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo(Path(folder, "repo"))
        files = ci_suite.files({}) | {".gitignore": "__pycache__\n.*\n"}
        base = repo.commit(files)
        repo.git("checkout", "--quiet", "--detach")
        identical = repo.commit({"library.py": f"{files['library.py']}# Trial {seed}\n"})
        slowed = repo.commit(ci_suite.files({ten: 0.10, five: 0.05}))
        outcome = {"ten": ten, "five": five, "load": os.getloadavg()[0]}
        outcome["slowed"] = side_by_side(repo, slowed)
        outcome["identical"] = side_by_side(repo, identical)
        # The base is in the middle, so that it is next to both.
        first, old, last = (medians(repo, commit) for commit in (slowed, base, identical))
    outcome["slowed"]["changes"] = {name: first[name] / old[name] - 1 for name in old}
    outcome["identical"]["changes"] = {name: last[name] / old[name] - 1 for name in old}
    print(json.dumps(outcome), flush=True)
    return outcome


def report(trials):
    def score(method, worse):
        counts = [
            sum(each["ten"] in worse(each["slowed"]) for each in trials),
            sum(each["five"] in worse(each["slowed"]) for each in trials),
            sum(bool(worse(each["identical"])) for each in trials),
        ]
        print(f"| {method} | {' | '.join(f'{count} of {len(trials)}' for count in counts)} |")

    print("| Method | Catches 10% | Catches 5% | Fails identical code |\n|---|---|---|---|")
    score("perfdb ci", lambda run: run["worse"])
    for limit in THRESHOLDS:
        score(
            f"in sequence, failing at +{limit:.1%}",
            lambda run, limit=limit: [n for n, change in run["changes"].items() if change > limit],
        )
    undecided = sum(each["identical"]["verdict"] == "inconclusive" for each in trials)
    others = sum(len(set(t["slowed"]["worse"]) - {t["ten"], t["five"]}) for t in trials)
    seconds = [each[kind]["seconds"] for each in trials for kind in ("slowed", "identical")]
    print(f"Identical code was inconclusive {undecided} times; {others} other rows were worse.")
    print(f"perfdb ci took {statistics.median(seconds):.0f} s, and at most {max(seconds):.0f} s.")
    load = statistics.median(each["load"] for each in trials)
    print(f"The load average was {load:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=os.cpu_count() + 1)
    arguments = parser.parse_args()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        report(list(pool.map(trial, range(arguments.trials))))
