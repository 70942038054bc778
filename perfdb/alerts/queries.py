"""Queries that read alerts for the API, the pages and email."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Case, Count, Exists, F, OuterRef, Prefetch, Q, QuerySet, When, Window
from django.db.models.functions import RowNumber

from perfdb.alerts.models import Alert, Change, Experiment, TrailEntry
from perfdb.alerts.size_and_rank import as_fraction, change_ratio, log_ratio_in_sql
from perfdb.charts.history import Mark
from perfdb.jobs.models import Backfill
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.gate.sides import pooled_with
from perfdb.results.history import read_systems
from perfdb.results.models import Revision, Run, Series
from perfdb.results.system_info import Difference, differences

MAX_SUSPECTS = 200
# Archiving a series names a person in the trail too, but says nothing about the alert.
HANDLED_BY_A_PERSON = Exists(
    TrailEntry.objects.filter(alert=OuterRef("pk"), actor__gt="").exclude(
        kind__in=(TrailEntry.Kind.WITHDRAWN, TrailEntry.Kind.RESTORED)
    )
)
# The rank, raised for an unresolved alert by more than any rank. One number, as a cursor needs.
PRIORITY = F("rank") + Case(When(state__in=Alert.UNRESOLVED, then=1000.0), default=0.0)


def all_alerts(project: Project) -> QuerySet[Alert]:
    worst = ("worst__series__track", "worst__series__summary")
    runs = ("last_good", "first_bad__track", "first_bad__revision")
    return project.alerts.select_related("assignee", *runs, *worst)


def listed_alerts(project: Project) -> QuerySet[Alert]:
    """Regressions in any state, and failures for as long as they last."""
    over = Q(kind=Alert.Kind.FAILURE, state=Alert.State.FIXED, outcome=Alert.State.FIXED)
    return all_alerts(project).filter(withdrawn=False).exclude(over)


def backfill_alerts(backfill: Backfill) -> QuerySet[Alert]:
    """The regressions that begin or end at one of its runs, worst first."""
    runs = Run.objects.filter(jobs__backfill=backfill)
    alerts = listed_alerts(backfill.project).filter(kind=Alert.Kind.REGRESSION)
    return alerts.filter(Q(first_bad__in=runs) | Q(last_good__in=runs)).order_by(
        Case(When(state__in=Alert.UNRESOLVED, then=0), default=1), "-size", "id"
    )


def with_changes(alerts: QuerySet[Alert]) -> QuerySet[Alert]:
    related = ("series__track", "series__summary")
    changes = Change.objects.filter(is_regression=True).select_related(*related)
    return alerts.prefetch_related(Prefetch("changes", changes))


def with_jobs(experiments: QuerySet[Experiment]) -> QuerySet[Experiment]:
    """Oldest first, and with what `spec` and `finding` read."""
    unused = (f"job__output__{field}" for field in ("log", "trace"))
    return experiments.select_related("job__output", "series").defer(*unused).order_by("id")


def experiments_on(run: Run) -> QuerySet[Experiment]:
    """Those on its comparison, which a candidate shares with the other runs of its commit."""
    runs = [run] if run.track.has_history else pooled_with(run)
    return Experiment.objects.filter(alert=None, new_run__in=runs)


def worst_changes(alert: Alert) -> list[Change]:
    """Of an alert that was read `with_changes`. Those that have not recovered come first."""
    return sorted(
        alert.changes.all(),
        key=lambda change: (change.pk != alert.worst_id, change.recovered, -change_ratio(change)),
    )


def worst_first(changes: QuerySet[Change]) -> QuerySet[Any]:
    """Those that belong in their alerts, each with its `place` there, as in `worst_changes`."""
    is_worst = Case(When(alert__worst=F("pk"), then=0), default=1)
    order = [is_worst.asc(), F("recovered").asc(), log_ratio_in_sql().desc(), F("pk").asc()]
    place = Window(RowNumber(), partition_by="alert", order_by=order)
    return changes.filter(is_regression=True).annotate(place=place).order_by("place")


def first_changes(alerts: Sequence[Alert], limit: int) -> dict[int, tuple[list[Change], int]]:
    """By alert id, its worst changes and the number of all. No others are loaded."""
    ranked = worst_first(Change.objects.filter(among("alert", [alert.pk for alert in alerts])))
    ranked = ranked.annotate(total=Window(Count("pk"), partition_by="alert"))
    rows = list(ranked.filter(place__lte=limit).values_list("pk", "alert", "total", "place"))
    wanted = Change.objects.filter(among("id", [row[0] for row in rows]))
    changes = {each.pk: each for each in wanted.select_related("series__track", "series__summary")}
    found: dict[int, tuple[list[Change], int]] = {}
    for pk, alert, total, _ in rows:
        if pk in changes:
            found.setdefault(alert, ([], total))[0].append(changes[pk])
    return found


def title(alert: Alert) -> str:
    """`cast [to=float16] wall_time +31.0% and 3 more series`."""
    if alert.worst is None:
        return f"Alert {alert.pk}"
    series, others = alert.worst.series, alert.breadth - 1
    name = series.case if alert.kind == Alert.Kind.FAILURE else str(series)
    return f"{name} {alert.worst.size_text}" + (f" and {others:,} more series" if others else "")


def present_size(alert: Alert) -> float | None:
    """As `Alert.size`, but from the worst series' present level: 0 is back where it began."""
    return as_fraction(alert.worst, alert.worst.present) if alert.worst else None


def suspect_revisions(alert: Alert) -> list[Revision]:
    """The suspects that have run on the branch, oldest first, whether or not they succeeded."""
    good, bad = alert.last_good, alert.first_bad
    if bad.revision is None or alert.same_revision:
        return []
    if good is None or good.revision is None:
        return [bad.revision]
    between = Run.objects.filter(
        project=alert.project_id,
        track__branch=bad.track.branch,
        position__range=(good.position, bad.position),
    ).exclude(exclusion__rewritten=True)
    revisions = Revision.objects.filter(pk__in=between.values("revision"))
    inside = [
        revision
        for revision in revisions.order_by("position", "first_measured_at")[:MAX_SUSPECTS]
        if good.revision.order < revision.order < bad.revision.order
    ]
    return [*inside, bad.revision]


def system_differences(alert: Alert) -> list[Difference]:
    """Across the worst series' step, so that both runs are of one environment."""
    if alert.worst is None or alert.worst.last_good_id is None:
        return []
    runs = (alert.worst.last_good_id, alert.worst.first_bad_id)
    systems = read_systems(runs)
    return differences(systems[runs[0]], systems[runs[1]])


def current_changes(series: Series) -> QuerySet[Change]:
    related = ("alert", "last_good", "first_bad", "series__summary")
    changes = series.changes.filter(withdrawn=False).select_related(*related)
    return changes.order_by("run__position", "run__started_at")


def shift_marks(series: Series, places: dict[int, int]) -> list[Mark]:
    """The series' shifts, for a chart that has each run id at this place."""
    return [
        Mark(places[change.run_id], change.own_before, change.after, change.worse, change.size_text)
        for change in current_changes(series).filter(kind__in=Change.SHIFTS)
        if change.run_id in places and change.own_before is not None and change.after is not None
    ]
