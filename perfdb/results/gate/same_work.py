"""Whether a run is a later push of accepted work, where only a branch's name connects the two.

Anyone's fork may have a `patch-1`, and a name is used again once its branch is merged.
"""

from perfdb.results.gate.pull_requests import pull_request_of
from perfdb.results.models import Acceptance, Run

MAX_PUSHES = 500


def continues(run: Run, acceptance: Acceptance) -> bool:
    """It is built on the accepted commit, or on a rewritten form of that."""
    if run.branch != acceptance.branch:
        return False
    pushes = Run.objects.filter(track=run.track_id, branch=run.branch).select_related("revision")
    # What a tracked branch holds is merged, and is an ancestor of everyone's work.
    unmerged = pushes.exclude(revision__runs__track__branch__gt="")
    recent = list(unmerged.order_by("-id")[:MAX_PUSHES])
    accepted = next((each for each in recent if each.pk == acceptance.run_id), None)
    by_commit = {each.commit: each for each in recent}
    line = [run]
    for push in line:
        parents = set(push.revision.parents if push.revision else ()) - {run.base}
        if accepted and accepted.commit in parents:
            return True
        line += [by_commit.pop(parent) for parent in parents if parent in by_commit]
    return accepted is not None and any(_is_rewritten(accepted, push) for push in line)


def _is_rewritten(old: Run, new: Run) -> bool:
    """Amended or added to, on the same base; or rebased, with the same message."""
    (author, message, start), now = _facts(old), _facts(new)
    if author != now[0] or (pull_request_of(new) and not author):
        return False
    return start == now[2] or (bool(message) and message == now[1])


def _facts(run: Run) -> tuple[str, str, list[str]]:
    """Its author, its message, and what it was built on."""
    if (revision := run.revision) is None:
        return "", "", [run.base]
    return revision.author, revision.message, [run.base] if run.base else revision.parents[:1]
