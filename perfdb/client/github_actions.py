"""What GitHub Actions says about a job.

For many events GITHUB_REF and GITHUB_SHA name the default branch, whatever the event is about. Only
the payload tells those from a push.
"""

import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from perfdb.client.ci_job import CiJob, EarlierJob, Variables
from perfdb.measure.document import Commit
from perfdb.measure.errors import InvalidInput
from perfdb.measure.times import parse_time

# Workflows started by these are listed under the default branch, but often run a pull request.
INDIRECT_EVENTS = ("issue_comment", "workflow_run", "check_run", "check_suite", "status")


def github_job(variables: Variables) -> CiJob:
    try:
        event = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_bytes())
    except (KeyError, OSError, ValueError):
        event = {}
    name, ref = variables.get("GITHUB_EVENT_NAME"), variables.get("GITHUB_REF", "")
    job = CiJob(
        variables.get("GITHUB_SHA"),
        # A tag becomes the branch tags/NAME.
        ref.removeprefix("refs/heads/").removeprefix("refs/") or variables.get("GITHUB_REF_NAME"),
        target=_text(event, "repository", "default_branch"),
        base=_text(event, "merge_group", "base_sha"),
    )
    if _text(event, "workflow_run", "head_sha"):
        return _after_workflow(job, event)
    if _lookup(event, "issue", "pull_request") is not None:
        return _indirect(job, _text(event, "issue", "number"))
    # Bots that turn a comment into a repository_dispatch pass the pull request on.
    if isinstance(pull := _lookup(event, "client_payload", "pull_request"), dict):
        return _indirect(job, _text(pull, "number"), pull)
    pull = _lookup(event, "pull_request")
    number = ref.split("/")[2] if ref.startswith("refs/pull/") else _text(pull, "number")
    if number or "GITHUB_HEAD_REF" in variables:
        branch = variables.get("GITHUB_HEAD_REF") or _text(pull, "head", "ref")
        target = variables.get("GITHUB_BASE_REF") or _text(pull, "base", "ref")
        number, head = number or branch, _text(pull, "head", "sha")
        job = CiJob(job.commit, branch, number, target, head, knows_target=bool(target))
        # Once it is merged, the default branch does hold the pull request's code.
        if name == "pull_request_target" and not _lookup(pull, "merged"):
            return replace(job, commit=head, default_checkout=job.commit)
        return job
    if name in INDIRECT_EVENTS and not _is_about_default_branch(job, event):
        return replace(job, source_unknown=True)
    return job


def _is_about_default_branch(job: CiJob, event: Any) -> bool:
    checked = _text(event, "check_run", "head_sha") or _text(event, "check_suite", "head_sha")
    return bool(_lookup(event, "issue")) or (checked or _text(event, "sha")) == job.commit


def _indirect(job: CiJob, number: str | None, pull: Any = None) -> CiJob:
    """A job about a pull request that starts with the default branch checked out."""
    head, target = _text(pull, "head", "sha"), _text(pull, "base", "ref")
    return CiJob(
        head,
        _text(pull, "head", "ref"),
        number,
        target or job.target,
        head,
        knows_target=bool(target),
        default_checkout=job.commit,
        source_unknown=not number,
    )


def _after_workflow(job: CiJob, event: Any) -> CiJob:
    run = event["workflow_run"]
    cause, commit = _text(run, "event") or "", str(run["head_sha"])
    branch, source = _text(run, "head_branch"), _text(run, "head_repository", "full_name")
    from_fork = source and source != (_text(event, "repository", "full_name") or source)
    pull = None
    found = CiJob(commit, branch, target=job.target, default_checkout=job.commit)
    if from_fork or cause.startswith("pull_request"):
        # The list is empty for a fork. For a push it holds pull requests from the pushed branch.
        pull = _own_pull_request(event)
        label = f"{(source or '').partition('/')[0]}:{branch}" if from_fork else branch
        found = _indirect(job, _text(pull, "number") or label, pull)
        found = replace(found, commit=commit, head=commit, branch=branch)
    elif cause in INDIRECT_EVENTS:
        found = replace(found, source_unknown=True)
    described = Commit(
        commit,
        time=_time(run, "head_commit", "timestamp"),
        author=_text(run, "head_commit", "author", "name"),
        message=(_text(run, "head_commit", "message") or "").partition("\n")[0] or None,
    )
    earlier = EarlierJob(described, _text(pull, "base", "sha"), _time(run, "updated_at"))
    return replace(found, earlier=earlier)


def _own_pull_request(event: Any) -> Any:
    """A branch can also be the head of pull requests to other repositories."""
    listed = _lookup(event, "workflow_run", "pull_requests")
    ours = _lookup(event, "repository", "id")
    pulls = listed if isinstance(listed, list) else []
    return next((p for p in pulls if _lookup(p, "base", "repo", "id") in (ours, None)), None)


def _lookup(event: Any, *keys: str) -> Any:
    for key in keys:
        event = event.get(key) if isinstance(event, dict) else None
    return event


def _text(event: Any, *keys: str) -> str | None:
    found = _lookup(event, *keys)
    return str(found) if found else None


def _time(event: Any, *keys: str) -> datetime | None:
    try:
        return parse_time(_text(event, *keys) or "", keys[-1])
    except InvalidInput:
        return None
