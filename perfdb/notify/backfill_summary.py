"""The one email about a backfill, which stands in for those of all the old steps that it found."""

from typing import Any

from django.template.defaultfilters import pluralize

from perfdb.alerts.queries import title
from perfdb.jobs.backfills import progress, with_job_counts
from perfdb.notify.models import Delivery
from perfdb.notify.recipients import wanted_alerts
from perfdb.projects.links import page_url
from perfdb.projects.models import Project

MAX_ALERTS = 30


def backfill_summary(project: Project, delivery: Delivery) -> dict[str, Any]:
    backfill = with_job_counts(project.backfills.all()).get(pk=delivery.backfill_id or 0)
    alerts = wanted_alerts(delivery.subscription, backfill) if delivery.subscription else []
    found = f"found {len(alerts) or 'no'} regression{pluralize(len(alerts))}"
    return {
        "kind": delivery.kind,
        "subject": f"Backfill of {backfill.schedule} {'failed' if backfill.error else found}",
        "backfill": backfill,
        "progress": progress(backfill),
        "alerts": [
            {
                "alert": alert,
                "title": title(alert),
                "url": page_url("alert", project.slug, alert.pk),
            }
            for alert in alerts[:MAX_ALERTS]
        ],
        "more_alerts": max(len(alerts) - MAX_ALERTS, 0),
        "url": page_url("backfill", project.slug, backfill.pk),
    }
