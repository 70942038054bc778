"""An alert in Markdown, for a comment or an issue."""

from perfdb.alerts import queries
from perfdb.alerts.culprits import known_suspects
from perfdb.alerts.models import Alert, Change, Proof
from perfdb.client.forges.base import GIT_HASH
from perfdb.client.markdown import code_span, link_to, one_line, plain_text, without_references
from perfdb.forges.remote import Remote
from perfdb.measure.display import format_value, short_commit
from perfdb.projects.links import page_url

MAX_CHANGES = 20
MAX_TITLE_CHARS = 150
TABLE_HEAD = (
    "| Benchmark | Suite | Environment | Before | After | Change |\n|:--|:--|:--|--:|--:|--:|"
)


def load_alert(remote: Remote, pk: str) -> Alert | None:
    return queries.with_changes(queries.all_alerts(remote.project)).filter(pk=int(pk)).first()


def alert_marker(remote: Remote, alert: Alert) -> str:
    """A hidden first line, by which a post is found again."""
    return f"<!-- perfdb alert project={remote.project.slug} {alert.pk} -->"


def alert_title(remote: Remote, alert: Alert) -> str:
    """It is no Markdown, but it can mention people."""
    label = "Benchmark failure" if alert.kind == Alert.Kind.FAILURE else "Performance regression"
    if not remote.may_post_results:
        return f"{label} (alert {alert.pk})"
    return f"{label}: {without_references(one_line(queries.title(alert), MAX_TITLE_CHARS))}"


def alert_markdown(remote: Remote, alert: Alert) -> str:
    link = link_to("See the alert", page_url("alert", remote.project.slug, alert.pk))
    if not remote.may_post_results:
        return link
    sentences = [_where(alert)]
    if alert.proof == Proof.CONFIRMED:
        reason = plain_text(remote.public(alert.proof_reason, "proof_reason")).rstrip(".")
        sentences.append(f"An experiment confirmed it: {reason}.")
    changes = queries.worst_changes(alert)
    rows = [_row(remote, change) for change in changes[:MAX_CHANGES]]
    blocks = [" ".join([*sentences, link]), "\n".join([TABLE_HEAD, *rows]) if rows else ""]
    if len(changes) > len(rows):
        blocks.append(f"{len(changes) - len(rows):,} more are in the alert.")
    return "\n\n".join(filter(None, blocks))


def _where(alert: Alert) -> str:
    branch, good = code_span(alert.first_bad.track.branch), alert.last_good
    if len(suspects := known_suspects(alert)) == 1:
        return f"It began on {branch} with {_commit(suspects[0].id)}."
    if not alert.first_bad.commit:
        return f"It is on {branch}."
    since = f", after {_commit(good.commit)}" if good and good.commit else ""
    return f"It was first seen on {branch} at {_commit(alert.first_bad.commit)}{since}."


def _commit(commit: str) -> str:
    """Each forge makes a link of a bare hash."""
    return short_commit(commit) if GIT_HASH.fullmatch(commit) else code_span(commit)


def _row(remote: Remote, change: Change) -> str:
    series = change.series
    names = map(code_span, (str(series), series.track.suite, series.track.environment))
    values = [
        "" if value is None else plain_text(format_value(value, series.unit))
        for value in (change.before, change.after)
    ]
    size = link_to(plain_text(change.size_text), page_url("series", remote.project.slug, series.pk))
    return f"| {' | '.join([*names, *values, size])} |"
