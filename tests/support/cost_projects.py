"""Projects whose benchmark reports a number from their own code as its time."""

REPORT = """import json, sys
print(json.dumps({"entries": [{"name": n, "wall_time": t} for n, t in costs.items()]}))
"""
PYTHON_BENCH = f"from shop import COSTS as costs\n{REPORT}"
SHELL_BENCH = """read cost < cost
echo '{"entries": [{"name": "work", "wall_time": '$cost'}]}'
"""
SHELL_SUITE = {"perfdb.toml": '[suites.costs]\ncommand = "sh bench.sh"', "bench.sh": SHELL_BENCH}


def package(folder, **costs):
    return {f"{folder}shop/__init__.py": f"COSTS = {costs}\n"}


def pull_request(repo, base, head):
    """Main with the files of `base`, and a checked-out branch that changes those of `head`."""
    old = repo.commit(base)
    repo.git("checkout", "--quiet", "-b", "topic")
    return old, repo.commit(head)
