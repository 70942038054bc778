"""What a CI system's environment says about the job."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Variables = Mapping[str, str]


@dataclass(frozen=True)
class CiJob:
    commit: str | None = None
    """What the system checked out. For a pull request this may be a test merge."""
    branch: str | None = None
    pull_request: str | None = None
    target: str | None = None
    """The branch that the change is meant for."""
    head: str | None = None
    """The pull request's own newest commit."""
    base: str | None = None
    """The merge base, where the system states it."""


def detect_job(environment: Variables) -> CiJob:
    """The job of GitHub Actions, GitLab CI, Buildkite or Jenkins. Elsewhere it is empty."""
    variables = {name: value for name, value in environment.items() if value}
    if "GITHUB_ACTIONS" in variables:
        return _github(variables)
    if "GITLAB_CI" in variables:
        return _gitlab(variables)
    if "BUILDKITE" in variables:
        return _buildkite(variables)
    if "JENKINS_URL" in variables or "JENKINS_HOME" in variables:
        return _jenkins(variables)
    return CiJob()


def _github(variables: Variables) -> CiJob:
    try:
        event = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_bytes())
    except (KeyError, OSError, ValueError):
        event = {}
    ref, commit = variables.get("GITHUB_REF", ""), variables.get("GITHUB_SHA")
    number = ref.split("/")[2] if ref.startswith("refs/pull/") else None
    number = number or _dig(event, "pull_request", "number")
    if number or "GITHUB_HEAD_REF" in variables:
        branch = variables.get("GITHUB_HEAD_REF") or _dig(event, "pull_request", "head", "ref")
        target = variables.get("GITHUB_BASE_REF") or _dig(event, "pull_request", "base", "ref")
        head = _dig(event, "pull_request", "head", "sha")
        return CiJob(commit, branch, number or branch, target, head)
    return CiJob(
        commit,
        # A tag becomes the branch tags/NAME.
        ref.removeprefix("refs/heads/").removeprefix("refs/") or variables.get("GITHUB_REF_NAME"),
        target=_dig(event, "repository", "default_branch"),
        base=_dig(event, "merge_group", "base_sha"),
    )


def _gitlab(variables: Variables) -> CiJob:
    commit = variables.get("CI_COMMIT_SHA")
    for kind in ("CI_MERGE_REQUEST", "CI_EXTERNAL_PULL_REQUEST"):
        if number := variables.get(f"{kind}_IID"):
            return CiJob(
                commit,
                variables.get(f"{kind}_SOURCE_BRANCH_NAME"),
                number,
                variables.get(f"{kind}_TARGET_BRANCH_NAME"),
                variables.get(f"{kind}_SOURCE_BRANCH_SHA"),
                variables.get(f"{kind}_DIFF_BASE_SHA"),
            )
    branch = _tag(variables.get("CI_COMMIT_TAG")) or variables.get("CI_COMMIT_BRANCH")
    branch = branch or variables.get("CI_COMMIT_REF_NAME")
    return CiJob(commit, branch, target=variables.get("CI_DEFAULT_BRANCH"))


def _buildkite(variables: Variables) -> CiJob:
    number, commit = variables.get("BUILDKITE_PULL_REQUEST"), variables.get("BUILDKITE_COMMIT")
    return CiJob(
        None if commit == "HEAD" else commit,
        _tag(variables.get("BUILDKITE_TAG")) or variables.get("BUILDKITE_BRANCH"),
        None if number == "false" else number,
        variables.get("BUILDKITE_PULL_REQUEST_BASE_BRANCH")
        or variables.get("BUILDKITE_PIPELINE_DEFAULT_BRANCH"),
    )


def _jenkins(variables: Variables) -> CiJob:
    plain = variables.get("GIT_BRANCH", "").removeprefix("refs/remotes/").removeprefix("origin/")
    named = variables.get("CHANGE_BRANCH") or variables.get("BRANCH_NAME") or plain or None
    return CiJob(
        variables.get("GIT_COMMIT"),
        _tag(variables.get("TAG_NAME")) or named,
        variables.get("CHANGE_ID") or variables.get("ghprbPullId"),
        variables.get("CHANGE_TARGET") or variables.get("ghprbTargetBranch"),
        variables.get("ghprbActualCommit"),
    )


def _tag(name: str | None) -> str | None:
    return name and f"tags/{name}"


def _dig(event: Any, *keys: str) -> str | None:
    for key in keys:
        event = event.get(key) if isinstance(event, dict) else None
    return str(event) if event else None
