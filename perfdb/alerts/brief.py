"""A regression that is over within three runs looks like a spike, and the detector withdraws it.
Once it has been confirmed, emailed or triaged, its alert must end as fixed instead of vanishing."""

from collections.abc import Sequence

from django.db.models import Q

from perfdb.alerts.models import Alert, Change, Event, Proof
from perfdb.results.bulk import among
from perfdb.results.models import Summary

# A series is back when no more than this share of its step is left.
LEFT = 0.25


def mark_brief(withdrawn: Sequence[Change]) -> None:
    """Of changes that have just been withdrawn. The series' summaries must be up to date."""
    shifts = [c for c in withdrawn if c.counts and c.alert_id and c.kind in Change.SHIFTS]
    if not shifts:
        return
    alerts = Alert.objects.filter(among("id", {change.alert_id or 0 for change in shifts}))
    triaged = Event.objects.filter(alert__in=alerts).exclude(actor="").values("alert")
    noticed = Q(proof=Proof.CONFIRMED) | Q(messages__sent_at__isnull=False) | Q(pk__in=triaged)
    known = set(alerts.filter(noticed).values_list("id", flat=True))
    summaries = Summary.objects.filter(among("series", {change.series_id for change in shifts}))
    latest = dict(summaries.values_list("series", "latest"))
    for change in shifts:
        before, after, now = change.own_before, change.after, latest.get(change.series_id)
        if change.alert_id in known and not (before is None or after is None or now is None):
            change.brief = abs(now - before) < LEFT * abs(after - before)
