"""Writes deliveries out as email, in text and HTML, with the worst series charted inline."""

from email.mime.image import MIMEImage
from typing import Any

from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string

from perfdb.alerts import queries
from perfdb.alerts.coinciding import coinciding
from perfdb.alerts.history_chart import history_chart
from perfdb.alerts.models import Alert, Change
from perfdb.alerts.proof.evidence import evidence_of_alert
from perfdb.charts.history import draw
from perfdb.measure.display import format_value, short_commit
from perfdb.notify.backfill_summary import backfill_summary
from perfdb.notify.interests import changes_for, narrowed
from perfdb.notify.models import Delivery
from perfdb.notify.password_emails import account_email
from perfdb.notify.subscriptions import link_for
from perfdb.notify.weekly_reports import weekly_report
from perfdb.projects.links import commit_url, page_url, range_url
from perfdb.projects.models import Project
from perfdb.results.redaction import public_text

MAX_CHANGES = 10
MAX_CHARTS = 3
MAX_SUSPECTS = 10
TITLE_CHARS = 140

Kind = Delivery.Kind
WITH_CHART = (Kind.ALERT, Kind.ASSIGNED)
SUBJECT_STARTS: dict[str, str] = {Kind.ASSIGNED: "Assigned to you: ", Kind.MENTIONED: "Mentioned: "}
REPLY_TAGS: dict[str, str] = {
    Kind.RECOVERY: "Recovered",
    Kind.RELAPSE: "Not recovered",
    Kind.NOTICE_CLOSED: "Resumed",
}


def compose(deliveries: list[Delivery]) -> EmailMultiAlternatives:
    """One email from one delivery, or from all that make up a digest."""
    first = deliveries[0]
    headers = {"Message-ID": first.message_id, "Auto-Submitted": "auto-generated"}
    if first.kind == Delivery.Kind.PASSWORD and (user := first.user):
        subject, text = account_email(first, user)
        return EmailMultiAlternatives(subject, text, to=[first.address], headers=headers)
    assert first.project
    items = [_email_context(first.project, delivery) for delivery in deliveries]
    charted = [item for item in items if item["kind"] in WITH_CHART and item["alert"].worst][
        :MAX_CHARTS
    ]
    images = [_attach_chart(item) for item in charted]
    link = first.subscription or link_for(first.project.pk, first.address)
    unsubscribe = page_url("unsubscribe", link.secret)
    context = {"project": first.project, "items": items, "unsubscribe": unsubscribe}
    context["reason"] = first.get_reason_display()

    headers |= {
        "List-Unsubscribe": f"<{unsubscribe}>",
        "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
    }
    subject = f"[{first.project.slug}] {_one_line(items[0]['subject'])}"
    if first.digest:
        subject = f"[{first.project.slug}] Daily digest: {len(items)} item{'s' * (len(items) > 1)}"
    elif first.reply_to_id:
        subject = _reply_subject(first, subject)
        headers |= {"In-Reply-To": first.reply_to_id, "References": first.reply_to_id}
    else:
        Delivery.objects.filter(pk=first.pk).update(subject=subject)
    text = render_to_string("mail/email.txt", context)
    email = EmailMultiAlternatives(subject, text, to=[first.address], headers=headers)
    email.attach_alternative(render_to_string("mail/email.html", context), "text/html")
    email.mixed_subtype = "related"  # type: ignore[attr-defined]
    for image in images:
        email.attach(image)
    return email


def _reply_subject(reply: Delivery, present: str) -> str:
    """The thread's own subject. Threading by subject (RFC 5256) skips a leading tag in brackets."""
    about = {"project": reply.project_id, "message_id": reply.reply_to_id}
    sent = Delivery.objects.filter(**about).values_list("subject", flat=True).first()
    return f"Re: [{REPLY_TAGS[reply.kind]}] {sent or present}"


def _email_context(project: Project, delivery: Delivery) -> dict[str, Any]:
    slug = project.slug
    if delivery.backfill_id:
        return backfill_summary(project, delivery)
    if delivery.week:
        return weekly_report(project, delivery)
    if delivery.notice:
        return {
            "kind": delivery.kind,
            "subject": f"Missed runs: {delivery.notice.schedule}",
            "notice": delivery.notice,
            "url": page_url("fleet", slug),
        }
    alert = queries.with_changes(queries.all_alerts(project)).get(pk=delivery.alert_id or 0)
    changes = changes_for(delivery, alert)
    alert = narrowed(alert, changes)
    suspects = queries.suspect_revisions(alert)
    good, bad = alert.last_good.commit if alert.last_good else "", alert.first_bad.commit
    label = "Failure" if alert.kind == Alert.Kind.FAILURE else "Regression"
    evidence = evidence_of_alert(alert)
    found = evidence.bisection if evidence.bisection and evidence.bisection.commits else None
    blamed = found.commits[0].id if found and found.outcome == "commit" else bad
    at = f" at {short_commit(blamed)}" if blamed else ""
    verdict = f" ({evidence.label.lower()})"
    title = _one_line(queries.title(alert), TITLE_CHARS - len(f"{label}{at}: {verdict}"))
    return {
        "kind": delivery.kind,
        "subject": f"{SUBJECT_STARTS.get(delivery.kind, '')}{label}{at}: {title}{verdict}",
        "entry": delivery.entry,
        "evidence": evidence,
        "culprits": [
            {"commit": each, "id": short_commit(each.id), "url": commit_url(project, each.id)}
            for each in (found.commits[-MAX_SUSPECTS:] if found else ())
        ],
        "title": queries.title(alert),
        "alert": alert,
        "url": page_url("alert", slug, alert.pk),
        "changes": [_describe(slug, change) for change in changes[:MAX_CHANGES]],
        "more_changes": max(len(changes) - MAX_CHANGES, 0),
        "good": good,
        "bad": bad,
        "range_url": range_url(project, good, bad) if good and bad != good else None,
        "suspects": [
            {
                "revision": revision,
                "author": public_text(revision.author),
                "url": commit_url(project, revision.commit),
            }
            for revision in suspects[-MAX_SUSPECTS:]
        ],
        "more_suspects": max(len(suspects) - MAX_SUSPECTS, 0),
        "annotations": coinciding(project, [alert])[alert.pk][:MAX_CHANGES],
        "differences": queries.system_differences(alert)[:MAX_CHANGES],
    }


def _describe(slug: str, change: Change) -> dict[str, Any]:
    unit = change.series.unit
    detail = change.reason
    if change.kind in Change.SHIFTS and change.before is not None and change.after is not None:
        detail = f"{format_value(change.before, unit)} → {format_value(change.after, unit)}"
    return {"change": change, "detail": detail, "url": page_url("series", slug, change.series_id)}


def _attach_chart(item: dict[str, Any]) -> MIMEImage:
    alert: Alert = item["alert"]
    assert alert.worst is not None
    item["chart"] = name = f"alert-{alert.pk}.png"
    # On varying hosts, the measured values would hide the step that the alert is about.
    chart = history_chart(alert.worst.series, adjusted=True)
    image = MIMEImage(draw(chart, "png"), "png")
    image.add_header("Content-ID", f"<{name}>")
    image.add_header("Content-Disposition", "inline", filename=name)
    return image


def _one_line(text: str, max_chars: int = TITLE_CHARS) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    # A name must not pass for an encoded word, which a mail reader would decode.
    line = line.replace("=?", "= ?")
    return line if len(line) <= max_chars else line[: max(max_chars - 1, 0)] + "…"
