"""Comments on a CI job's pull request, with a token from the job's own variables."""

import random
import time
from typing import NamedTuple

import tenacity

from perfdb.client.ci_job import Variables
from perfdb.client.forges.addresses import CLIENTS, find_address
from perfdb.client.forges.base import Forge
from perfdb.client.forges.http import ForgeDown, ForgeRefused, Http, TokenRefused
from perfdb.client.forges.verdict_comment import VerdictComment, is_quiet, part_of
from perfdb.measure.comparison import Comparison

TOKEN_VARIABLE = "PERFDB_FORGE_TOKEN"
ATTEMPTS = 3
MAX_WAIT_SECONDS = 60.0
MAX_WRITES = 4
SETTLE_SECONDS = 1.0


class JobForge(NamedTuple):
    forge: Forge
    bot: str
    """The name under which the job's own token writes, as it may not ask who it is."""


def forge_of_job(variables: Variables) -> JobForge | None:
    """None outside GitHub Actions, Gitea Actions and GitLab CI, or with no token."""
    if variables.get("GITHUB_ACTIONS"):
        kind = "gitea" if variables.get("GITEA_ACTIONS") else "github"
        server = variables.get("GITHUB_SERVER_URL", "").rstrip("/")
        url = f"{server}/{variables.get('GITHUB_REPOSITORY', '')}"
        api_url, names = variables.get("GITHUB_API_URL"), [f"{kind.upper()}_TOKEN", "GITHUB_TOKEN"]
    elif variables.get("GITLAB_CI"):
        # CI_JOB_TOKEN cannot write notes. For a fork, CI_PROJECT_URL is not where the request is.
        kind, url = "gitlab", variables.get("CI_MERGE_REQUEST_PROJECT_URL", "")
        api_url, names = variables.get("CI_API_V4_URL"), ["GITLAB_TOKEN"]
    else:
        return None
    tokens = (variables.get(name, "").strip() for name in (TOKEN_VARIABLE, *names))
    # Some CI systems leave a secret that they withhold as the reference to it.
    if not (token := next((each for each in tokens if each and each[0] != "$"), None)):
        return None
    address = find_address(kind, url, api_url or "")
    bot = {"github": "github-actions[bot]", "gitea": "gitea-actions"}.get(kind, "")
    return JobForge(CLIENTS[kind](Http(address.api_url, token), address.path), bot)


def _may_pass(error: BaseException) -> bool:
    is_down = isinstance(error, ForgeDown) and error.seconds <= MAX_WAIT_SECONDS
    return is_down and not isinstance(error, TokenRefused)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(error.seconds if isinstance(error, ForgeDown) else 0, state.attempt_number)


@tenacity.retry(
    retry=tenacity.retry_if_exception(_may_pass),
    stop=tenacity.stop_after_attempt(ATTEMPTS),
    wait=_wait,
    reraise=True,
)
def comment_from_job(job: JobForge, pull: int, commit: str, compared: list[Comparison]) -> None:
    try:
        account = job.forge.account()
    except (ForgeRefused, TokenRefused):
        account = job.bot
    comment = VerdictComment(job.forge, account, "ci", pull, commit)
    parts = [part_of(each) for each in compared]
    # No forge can edit a comment only if it is unchanged. So read it back, in case another job
    # wrote at the same moment.
    for _ in range(MAX_WRITES):
        if not comment.post(parts, quiet=is_quiet(compared), keep_others=True):
            return
        time.sleep(SETTLE_SECONDS * random.uniform(0.5, 1.5))
