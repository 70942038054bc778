"""Comments on the pull request that caused a confirmed alert, once."""

from datetime import timedelta

from perfdb.alerts.culprits import known_suspects
from perfdb.alerts.models import Alert, Proof
from perfdb.client.forges.base import GIT_HASH
from perfdb.forges.alert_text import alert_markdown, alert_marker, load_alert
from perfdb.forges.models import ForgeTask
from perfdb.forges.queue import is_news
from perfdb.forges.remote import Remote

MAX_SUSPECTS = 10
HEADING = "## This change caused a performance regression"


def comment_on_culprit(remote: Remote, task: ForgeTask) -> timedelta | None:
    alert = load_alert(remote, task.subject)
    if task.posted or not (alert and is_news(alert) and alert.proof == Proof.CONFIRMED):
        return None
    if not (pull := _culprit_pull(remote, alert)):
        return None
    marker = alert_marker(remote, alert)
    # An earlier try may have been written, and its answer lost.
    own = (c for c in remote.forge.comments(pull) if c.author == remote.connection.account)
    if not any(each.body.startswith(marker) for each in own):
        remote.forge.add_comment(pull, f"{marker}\n{HEADING}\n\n{alert_markdown(remote, alert)}")
    task.posted, task.outcome = str(pull), f"Commented on pull request {pull}"
    return None


def _culprit_pull(remote: Remote, alert: Alert) -> int | None:
    """Only if every suspect came with it. Nobody is blamed on a guess."""
    suspects = [each.id for each in known_suspects(alert)]
    if len(suspects) > MAX_SUSPECTS or not all(map(GIT_HASH.fullmatch, suspects)):
        return None
    numbers = {_pull_of(remote, commit) for commit in suspects}
    return numbers.pop() if len(numbers) == 1 else None


def _pull_of(remote: Remote, commit: str) -> int | None:
    pull = remote.forge.merged_pull(commit)
    return pull.number if pull else None
