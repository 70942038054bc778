"""Writes events out for chat: a title, a few lines and a link."""

import re
from typing import NamedTuple

from perfdb.alerts.models import Alert, Change
from perfdb.alerts.proof.evidence import evidence_of_alert
from perfdb.alerts.queries import title
from perfdb.jobs.models import Notice
from perfdb.measure.display import short_commit
from perfdb.notify.interests import narrowed
from perfdb.notify.models import EventType
from perfdb.projects.links import page_url
from perfdb.projects.models import Project

# Teams and Rocket.Chat take 1,000 characters, and the link comes last.
MAX_CHANGES = 3
LINE_CHARS = 140
# What starts a mention in some service: @name, <!here>, <at>, an entity, or a link with a label.
MARKUP = re.compile(r"[@<&]|\](?=\()")
ZERO_WIDTH_SPACE = "\u200b"


class Message(NamedTuple):
    title: str
    body: str


def about_alert(event_type: str, alert: Alert, changes: list[Change]) -> Message:
    """`changes` are those that the channel's filter matches, worst first."""
    label = event_type.removeprefix("alert.").replace("_", " ").capitalize()
    lines = []
    if event_type == EventType.OPENED:
        label = "Failure" if alert.kind == Alert.Kind.FAILURE else "Regression"
        lines = [_change_line(change) for change in changes[:MAX_CHANGES]]
        if more := changes[MAX_CHANGES:]:
            lines.append(f"and {len(more):,} more")
        lines += _cause_lines(alert)
    elif event_type == EventType.FIXED and alert.outcome == Alert.State.FIXED:
        lines = ["Every series has recovered."]
    url = page_url("alert", alert.project.slug, alert.pk)
    return _message(alert.project, f"{label}: {title(narrowed(alert, changes))}", lines, url)


def about_notice(event_type: str, project: Project, notice: Notice) -> Message:
    url = page_url("fleet", project.slug)
    if event_type == EventType.MISSED:
        return _message(project, f"Missed runs: {notice.schedule}", [notice.reason], url)
    label = "No longer expected" if notice.schedule.deleted else "Runs resumed"
    return _message(project, f"{label}: {notice.schedule}", [], url)


def about_test(project: Project) -> Message:
    url = page_url("overview", project.slug)
    return _message(project, "A test from perfdb", ["This channel works."], url)


def as_markdown(body: str) -> str:
    """Its last line is the link. Lines become paragraphs, as Markdown would join them."""
    *lines, url = body.split("\n")
    return "\n\n".join([*map(escape_markdown, lines), f"[Open in perfdb]({url})"])


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_~\[\]]", r"\\\g<0>", text)


def _message(project: Project, heading: str, lines: list[str], url: str) -> Message:
    return Message(_inert(f"[{project.slug}] {heading}"), "\n".join([*map(_inert, lines), url]))


def _change_line(change: Change) -> str:
    track = change.series.track
    return f"{change.size_text} {change.series} ({track.suite}, {track.environment})"


def _cause_lines(alert: Alert) -> list[str]:
    evidence = evidence_of_alert(alert)
    good, bad = alert.last_good.commit if alert.last_good else "", alert.first_bad.commit
    lines = [f"Evidence: {evidence.label.lower()}"]
    if (found := evidence.bisection) and found.outcome == "commit" and found.commits:
        culprit = found.commits[0]
        lines.append(f"Culprit: {short_commit(culprit.id)} {culprit.message or ''}")
    elif alert.same_revision:
        lines.append(f"The revision did not change: {short_commit(bad)}")
    elif bad:
        lines.append(f"Last good: {short_commit(good) or 'none'}, first bad: {short_commit(bad)}")
    if alert.assignee:
        lines.append(f"Assigned to {alert.assignee.username}")
    return lines


def _inert(text: str) -> str:
    """One short line that looks the same, but mentions nobody."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    line = MARKUP.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", line)
    return line if len(line) <= LINE_CHARS else line[: LINE_CHARS - 1] + "…"
