"""What a CI system's environment says about the job."""

from dataclasses import replace

from perfdb.client.ci_job import CiJob, Variables, with_merge_queue
from perfdb.client.github_actions import github_job


def detect_job(environment: Variables) -> CiJob:
    """The job of GitHub Actions, GitLab CI, Buildkite or Jenkins. Elsewhere it is empty."""
    variables = {name: value for name, value in environment.items() if value}
    if "GITHUB_ACTIONS" in variables:
        return with_merge_queue(github_job(variables))
    if "GITLAB_CI" in variables:
        job = _gitlab(variables)
    elif "BUILDKITE" in variables:
        job = _buildkite(variables)
    elif "JENKINS_URL" in variables or "JENKINS_HOME" in variables:
        job = _jenkins(variables)
    else:
        return CiJob()
    return with_merge_queue(replace(job, reuses_clone=True))


def _gitlab(variables: Variables) -> CiJob:
    commit = variables.get("CI_COMMIT_SHA")
    for kind in ("CI_MERGE_REQUEST", "CI_EXTERNAL_PULL_REQUEST"):
        if number := variables.get(f"{kind}_IID"):
            # Only merged results and merge trains have this: the commit that they were built on,
            # which in a train is the previous car. DIFF_BASE_SHA is where the source branch forked.
            built_on = variables.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
            event = variables.get("CI_MERGE_REQUEST_EVENT_TYPE")
            merged = bool(built_on) or event in ("merged_result", "merge_train")
            return CiJob(
                commit,
                variables.get(f"{kind}_SOURCE_BRANCH_NAME"),
                number,
                variables.get(f"{kind}_TARGET_BRANCH_NAME"),
                variables.get(f"{kind}_SOURCE_BRANCH_SHA"),
                built_on if merged else variables.get(f"{kind}_DIFF_BASE_SHA"),
                knows_target=f"{kind}_TARGET_BRANCH_NAME" in variables,
                merged=merged,
                queued=event == "merge_train",
                squashed=variables.get("CI_MERGE_REQUEST_SQUASH_ON_MERGE") == "true",
            )
    branch = _tag(variables.get("CI_COMMIT_TAG")) or variables.get("CI_COMMIT_BRANCH")
    branch = branch or variables.get("CI_COMMIT_REF_NAME")
    return CiJob(commit, branch, target=variables.get("CI_DEFAULT_BRANCH"))


def _buildkite(variables: Variables) -> CiJob:
    number, commit = variables.get("BUILDKITE_PULL_REQUEST"), variables.get("BUILDKITE_COMMIT")
    target = variables.get("BUILDKITE_PULL_REQUEST_BASE_BRANCH")
    return CiJob(
        None if commit == "HEAD" else commit,
        _tag(variables.get("BUILDKITE_TAG")) or variables.get("BUILDKITE_BRANCH"),
        None if number == "false" else number,
        target or variables.get("BUILDKITE_PIPELINE_DEFAULT_BRANCH"),
        knows_target=bool(target),
    )


def _jenkins(variables: Variables) -> CiJob:
    plain = variables.get("GIT_BRANCH", "").removeprefix("refs/remotes/").removeprefix("origin/")
    named = variables.get("CHANGE_BRANCH") or variables.get("BRANCH_NAME") or plain or None
    target = variables.get("CHANGE_TARGET") or variables.get("ghprbTargetBranch")
    return CiJob(
        variables.get("GIT_COMMIT"),
        _tag(variables.get("TAG_NAME")) or named,
        variables.get("CHANGE_ID") or variables.get("ghprbPullId"),
        target,
        variables.get("ghprbActualCommit"),
        knows_target=bool(target),
    )


def _tag(name: str | None) -> str | None:
    return name and f"tags/{name}"
