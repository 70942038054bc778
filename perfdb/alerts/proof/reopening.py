"""An alert that was not reproduced reopens if its series stay bad all the same."""

from perfdb.alerts.models import Alert, Change, Proof
from perfdb.alerts.recovery import is_back
from perfdb.results.models import NEWEST_FIRST, Result, Run

LATER_RUNS = 3
MAX_CHANGES = 20


def why_reopen(alert: Alert) -> str | None:
    cleared = alert.experiments.filter(verdict=Proof.NOT_REPRODUCED).order_by("-id")
    since = cleared.values_list("job__ended_at", flat=True).first() or alert.created_at
    later = Run.objects.filter(
        received_at__gt=since, position__gte=alert.first_bad.position, exclusion=None, analyzed=True
    ).order_by(*NEWEST_FIRST)
    left = alert.changes.filter(is_regression=True, recovered=False).select_related("series")
    # The experiment tried one series. Those that joined the alert since are checked first.
    for change in left.order_by("-id")[:MAX_CHANGES]:
        runs = later.filter(track=change.series.track_id).values_list("id", flat=True)
        if _stayed_bad(change, list(runs[: 10 * LATER_RUNS])):
            return f"an experiment did not reproduce it, but the last {LATER_RUNS} runs are as bad"
    return None


def _stayed_bad(change: Change, runs: list[int]) -> bool:
    before, after = change.before, change.after
    if change.kind not in Change.SHIFTS or before is None or after is None:
        return len(runs) >= LATER_RUNS
    results = Result.objects.filter(series=change.series_id, run__in=runs)
    found = dict(results.values_list("run", "value"))
    values = [found[run] for run in runs if run in found][:LATER_RUNS]
    return len(values) == LATER_RUNS and not any(is_back(v, before, after) for v in values)
