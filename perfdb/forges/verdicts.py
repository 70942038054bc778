"""Posts a commit's one verdict, over all its suites and shards, as a status and a comment."""

import hashlib
from datetime import timedelta

from django.utils import timezone

from perfdb.alerts.proof.prove_candidates import judge_and_prove
from perfdb.client.forges.base import Forge, Pull, State, Status
from perfdb.client.forges.http import ForgeRefused
from perfdb.client.forges.verdict_comment import Part, VerdictComment, is_quiet, part_of
from perfdb.client.markdown import link_to, one_line, plain_text
from perfdb.forges.commits import describe_candidate, history_of
from perfdb.forges.models import ForgeTask
from perfdb.forges.remote import Remote
from perfdb.measure.comparison import Comparison, worst_first
from perfdb.measure.experiments import FULL_HASH
from perfdb.projects.links import page_url
from perfdb.results.gate.pull_requests import is_queued, pull_request_of
from perfdb.results.models import Run

# Missing series may be a shard's that is still running.
SHARD_WAIT = timedelta(minutes=30)
# A shard or an experiment may end the wait and leave the verdict as it is, which raises no event.
POLL = timedelta(minutes=1)
MAX_DESCRIPTION_CHARS = 140
PROVING = "An experiment is under way."
SHARDS = "Waiting for the rest of the benchmarks."


def post_verdict(remote: Remote, task: ForgeTask) -> timedelta | None:
    if not (runs := _newest_runs(remote, task.subject)):
        return None
    if task.posted == "":
        describe_candidate(remote, runs)
    compared = worst_first([remote.public(judge_and_prove(run)) for run in runs])
    running = _still_running(runs, compared)
    absent = sorted(set(remote.connection.required_suites) - {run.track.suite for run in runs})
    state = _state(remote, compared[0], waiting=bool(running), complete=not absent)

    if remote.may_post_results:
        slug = remote.project.slug
        parts = [part_of(each, lambda pk: page_url("series", slug, pk)) for each in compared]
        note = f"Waiting for {', '.join(absent)}." if absent else running
        words = f"{compared[0].verdict.capitalize()}: {compared[0].reason}"
    else:
        parts = [Part("all", compared[0].verdict, link_to("Full comparison", compared[0].url))]
        note, words = SHARDS if absent else running, compared[0].verdict.capitalize()
    description = _description(note if state == "pending" else words)
    status = Status(remote.connection.status_name, state, description, compared[0].url)
    named = next(filter(None, map(_pull_number, runs)), None)

    digest = hashlib.sha256(repr((status, parts, note, named)).encode()).hexdigest()
    if digest != task.posted:
        if not (commit := _set_status(remote, task.subject, status)):
            task.outcome = "The repository has no such commit"
            return None
        task.outcome = f"Status: {state}"
        if not all(map(is_queued, runs)) and (pull := _find_pull(remote.forge, named, commit)):
            account, writer = remote.connection.account, f"project={remote.project.slug}"
            comment = VerdictComment(remote.forge, account, writer, pull.number, commit)
            quiet = state == "pending" or is_quiet(compared)
            comment.post(parts, quiet=quiet, keep_others=False, note=plain_text(note))
            task.outcome += f", on pull request {pull.number}"
        task.posted = digest
    return POLL if running else None


def _newest_runs(remote: Remote, commit: str) -> list[Run]:
    """One for each suite and environment. It stands for the shards that are judged with it."""
    runs = remote.project.runs.filter(revision__commit=commit, verdict__isnull=False)
    ordered = runs.select_related("track", "revision").order_by("id")
    return list({run.track_id: run for run in ordered}.values())


def _still_running(runs: list[Run], compared: list[Comparison]) -> str:
    if any(each.proving for each in compared):
        return PROVING
    is_recent = max(run.received_at for run in runs) > timezone.now() - SHARD_WAIT
    # Measured in turns, a missing series is one that the change removes.
    lacks_series = any(each.missing and each.base and each.base.runs for each in compared)
    return SHARDS if is_recent and lacks_series else ""


def _state(remote: Remote, worst: Comparison, *, waiting: bool, complete: bool) -> State:
    if worst.verdict == "regression":
        return "failure"
    if not complete or (waiting and worst.verdict == "inconclusive"):
        return "pending"
    fails = worst.verdict == "inconclusive" and remote.connection.inconclusive_fails
    return "failure" if fails else "success"


def _description(text: str) -> str:
    """GitHub refuses a longer one, and any character of four bytes."""
    return one_line("".join(c for c in text if ord(c) <= 0xFFFF), MAX_DESCRIPTION_CHARS)


def _set_status(remote: Remote, commit: str, status: Status) -> str | None:
    """The commit's full id. None if it was never pushed, as after a check on a laptop."""
    if not FULL_HASH.fullmatch(commit):
        if not (found := history_of(remote, commit)):
            return None
        commit = found[0].id
    try:
        remote.forge.set_status(commit, status)
    except ForgeRefused as error:
        # Gitea answers an unknown commit as it does a fault of its own.
        if error.status == 403 or history_of(remote, commit):
            raise
        return None
    return commit


def _pull_number(run: Run) -> int | None:
    text = pull_request_of(run)
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else None


def _find_pull(forge: Forge, named: int | None, commit: str) -> Pull | None:
    if named:
        try:
            return forge.pull(named)
        except ForgeRefused as error:
            if error.status != 404:
                raise
    return forge.open_pull(commit)
