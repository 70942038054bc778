"""Opens an alert's issue, and tells each of them what becomes of the other."""

from datetime import timedelta
from typing import NamedTuple

from django.db.models import Exists, Subquery

from perfdb.alerts.models import Alert, TrailEntry
from perfdb.alerts.state import transition
from perfdb.client.forges.base import Issue
from perfdb.client.markdown import link_to
from perfdb.forges.alert_text import alert_markdown, alert_marker, alert_title, load_alert
from perfdb.forges.models import AlertIssue, Connection, ForgeTask
from perfdb.forges.remote import Remote
from perfdb.projects.links import page_url
from perfdb.projects.locks import locked

# The forge is asked, since it may have no way to reach perfdb.
POLL = timedelta(minutes=15)
LINK_TEXT = "The alert"
ENDINGS: dict[str, str] = {
    Alert.State.FIXED: "is fixed",
    Alert.State.ACCEPTED: "was accepted",
    Alert.State.FALSE_ALARM: "was a false alarm",
}


class IssueState(NamedTuple):
    forge: str
    asked: bool
    number: int | None
    url: str | None
    closed: bool | None
    error: str | None


def issue_state(alert: Alert) -> IssueState | None:
    """In one query. None if the project has no forge."""
    issue = AlertIssue.objects.filter(alert=alert)
    task = ForgeTask.objects.filter(
        connection__project=alert.project_id, kind=ForgeTask.Kind.ISSUE, subject=str(alert.pk)
    )
    facts = [Subquery(issue.values(name)) for name in ("number", "url", "closed")]
    connection = Connection.objects.filter(project=alert.project_id)
    row = connection.values_list("kind", Exists(issue), *facts, Subquery(task.values("error")))
    found = row.first()
    return IssueState(str(Connection.Kind(found[0]).label), *found[1:]) if found else None


def sync_issue(remote: Remote, task: ForgeTask) -> timedelta | None:
    alert = load_alert(remote, task.subject)
    stored = alert and remote.connection.issues.filter(alert=alert).first()
    if not (alert and stored):
        return None
    issue = remote.forge.issue(stored.number) if stored.number else _open(remote, alert, stored)
    resolved = not alert.is_unresolved
    if resolved != stored.resolved:
        # This first, as it is safe to repeat if the comment then fails.
        if issue.closed != resolved:
            remote.forge.set_issue_closed(issue.number, resolved)
        _comment_once(remote, issue, _news(remote, alert))
        stored.closed = stored.resolved = resolved
    elif issue.closed != stored.closed:
        _tell_alert(alert, issue)
        stored.closed = issue.closed
    stored.save(update_fields=["closed", "resolved"])
    task.outcome = f"Issue {issue.number} is {'closed' if stored.closed else 'open'}"
    return None if resolved else POLL


def _open(remote: Remote, alert: Alert, stored: AlertIssue) -> Issue:
    marker = alert_marker(remote, alert)
    # An earlier try may have been written, and its answer lost.
    own = (i for i in remote.forge.newest_issues() if i.author == remote.connection.account)
    issue = next((each for each in own if each.body.startswith(marker)), None)
    if issue is None:
        body = f"{marker}\n{alert_markdown(remote, alert)}"
        issue = remote.forge.open_issue(alert_title(remote, alert), body)
    # It becomes a link on a page, so an answer that is no web address is not kept.
    is_link = issue.url.startswith(("https://", "http://")) and len(issue.url) <= 500
    stored.number, stored.url = issue.number, issue.url if is_link else remote.connection.url
    may_link = remote.may_show_repository
    with locked(alert.project_id):
        stored.save(update_fields=["number", "url"])
        fresh = Alert.objects.get(pk=alert.pk)
        if may_link and not fresh.link:
            fresh.link = stored.url
            transition(fresh, [(TrailEntry.Kind.LINK, stored.url)], quiet=True)
    return issue


def _comment_once(remote: Remote, issue: Issue, news: str) -> None:
    """An earlier try may have been written, and its answer lost."""
    comments = sorted(remote.forge.issue_comments(issue.number))
    # GitLab lists its own notes, such as "closed", among the account's comments.
    own = [c.body.strip() for c in comments if c.author == remote.connection.account]
    if [body for body in own if body.startswith(f"[{LINK_TEXT}]")][-1:] != [news]:
        remote.forge.comment_on_issue(issue.number, news)


def _news(remote: Remote, alert: Alert) -> str:
    slug = remote.project.slug
    link = link_to(LINK_TEXT, page_url("alert", slug, alert.pk))
    if alert.merged_into_id:
        other = link_to("another", page_url("alert", slug, alert.merged_into_id))
        return f"{link} was merged into {other}."
    if alert.withdrawn:
        return f"{link} was withdrawn."
    return f"{link} {ENDINGS.get(alert.state, 'is open again')}."


def _tell_alert(alert: Alert, issue: Issue) -> None:
    """A closed issue shows that someone has dealt with it, but only results show a recovery."""
    words = f"Issue {issue.number} was {'closed' if issue.closed else 'reopened'}."
    with locked(alert.project_id):
        fresh, lines = Alert.objects.get(pk=alert.pk), [(TrailEntry.Kind.COMMENT, words)]
        if issue.closed and fresh.state == Alert.State.OPEN:
            transition(fresh, lines, decision=Alert.State.ACKNOWLEDGED)
        else:
            transition(fresh, lines)
