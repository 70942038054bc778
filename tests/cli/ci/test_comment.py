"""`perfdb ci` comments with the job's own token."""

import json

from tests.forges.stand_in_github import ACTIONS_BOT, GitHubStandIn
from tests.support.cost_projects import SHELL_BENCH, SHELL_SUITE, pull_request

NO_TOKEN_HERE = 'test -z "$PERFDB_FORGE_TOKEN" || exit 1\n'


def test_a_job_comments_and_keeps_its_token_from_the_benchmarks(repo, ci, tmp_path):
    base = SHELL_SUITE | {"bench.sh": NO_TOKEN_HERE + SHELL_BENCH, "cost": "2\n"}
    _, head = pull_request(repo, base, {"cost": "3\n"})
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": head}}}))

    with GitHubStandIn() as github:
        github.tokens = {"job-token": ACTIONS_BOT}
        github.set_pull(7, head)
        variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_EVENT_PATH": event,
            "GITHUB_SHA": head,
            "GITHUB_HEAD_REF": "topic",
            "GITHUB_BASE_REF": "main",
            "GITHUB_SERVER_URL": github.origin,
            "GITHUB_API_URL": f"{github.origin}/api/v3",
            "GITHUB_REPOSITORY": github.path,
            "PERFDB_FORGE_TOKEN": "job-token",
        }
        ci(code=1, **variables)
    (comment,) = github.comments()
    assert "| `work wall_time` | 2 s | 3 s | +50.0% |" in comment
