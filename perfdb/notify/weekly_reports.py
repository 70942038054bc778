"""The weekly digest: last week's report, narrowed to the series that its reader asked for."""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef
from django.db.models.functions import Lower
from django.utils import timezone

from perfdb.alerts.models import Change
from perfdb.alerts.report import build_report
from perfdb.alerts.report_periods import period_of, week_title
from perfdb.notify.interests import wants
from perfdb.notify.models import Delivery, Subscription
from perfdb.notify.recipients import DIGEST_TIME
from perfdb.notify.subscriptions import of_address
from perfdb.projects.models import Project
from perfdb.results.date_spans import span_around
from perfdb.results.models import Series
from perfdb.results.patterns import SeriesName, matches

MAX_STEPS = 15
AFTER_MIDNIGHT = timedelta(hours=DIGEST_TIME.hour)


def sweep() -> None:
    """Queue one for each address, from Monday morning on. A week that was missed is not made up."""
    now = timezone.now()
    monday = span_around(now - AFTER_MIDNIGHT, "week").start
    week = monday - timedelta(weeks=1)
    wanting = Subscription.objects.filter(weekly=True, created_at__lt=monday + AFTER_MIDNIGHT)
    wanting = wanting.exclude(member__user__is_active=False).annotate(address=Lower("email"))
    queued = Delivery.objects.filter(
        project=OuterRef("project"), address=OuterRef("address"), week=week
    )
    deliveries = [
        Delivery(
            project_id=each.project_id,
            subscription=each,
            address=each.email.lower(),
            kind=Delivery.Kind.REPORT,
            week=week,
            due_at=now,
        )
        for each in wanting.exclude(Exists(queued))
    ]
    Delivery.objects.bulk_create(deliveries, ignore_conflicts=True)


def weekly_report(project: Project, delivery: Delivery) -> dict[str, Any]:
    assert delivery.week
    subscriptions = list(of_address(project.pk, delivery.address).filter(weekly=True))

    def wanted(series: Series, change: Change | None) -> bool:
        if change:
            return any(wants(each, change) for each in subscriptions)
        return any(matches(each, SeriesName.of(series)) for each in subscriptions)

    week = span_around(delivery.week, "week")
    report = build_report(project, period_of(week, week_title(week)), wanted=wanted)
    totals = report.totals
    lists = {"Improvements": report.improvements, "Regressions": report.regressions}
    return {
        "kind": delivery.kind,
        "subject": f"{report.title}: {totals.better:,} series better, {totals.worse:,} worse",
        "report": report,
        "sections": [
            {"title": title, "steps": steps[:MAX_STEPS], "more": max(len(steps) - MAX_STEPS, 0)}
            for title, steps in lists.items()
            if steps
        ],
        "url": report.url,
    }
