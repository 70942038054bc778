"""A regression that is over within three runs looks like a spike, and the detector withdraws it.
Once it has been confirmed, emailed or triaged, its alert must end as fixed instead of vanishing."""

from collections.abc import Sequence

from django.db.models import Q

from perfdb.alerts.models import Alert, Change, Proof, TrailEntry
from perfdb.results.bulk import among


def mark_brief(reverted: Sequence[Change]) -> None:
    """Of changes that have just been withdrawn, and whose series went back to their old level."""
    shifts = [change for change in reverted if change.counts and change.alert_id]
    if not shifts:
        return
    alerts = Alert.objects.filter(among("id", {change.alert_id or 0 for change in shifts}))
    triaged = TrailEntry.objects.filter(alert__in=alerts).exclude(actor="").values("alert")
    noticed = Q(proof=Proof.CONFIRMED) | Q(messages__sent_at__isnull=False) | Q(pk__in=triaged)
    known = set(alerts.filter(noticed).values_list("id", flat=True))
    for change in shifts:
        change.brief = change.alert_id in known
