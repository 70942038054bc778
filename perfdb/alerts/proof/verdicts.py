"""What an experiment's finding means for an alert, or for a run's comparison. An alert that was not
reproduced reopens if its series stay bad all the same."""

from perfdb.alerts.models import Alert, Change, Experiment, Proof
from perfdb.alerts.recovery import is_back
from perfdb.jobs.experiments import BUDGET_SPENT
from perfdb.jobs.models import Job
from perfdb.measure.experiments import FAILS, ExperimentRow, Percentiles
from perfdb.results.models import NEWEST_FIRST, Result, Run

ProofOutcome = tuple[Proof | None, str]

# Beyond these, a side is at neither level. The old level is at 0, and the new one at 1.
MIN_POSITION, MAX_POSITION = -0.5, 3.0
LATER_RUNS = 3
MAX_CHANGES = 20


def judge(experiment: Experiment) -> ProofOutcome:
    """Its job has ended. There is no verdict if it never ran. Anyone may be shown the reason."""
    job, finding = experiment.job, experiment.finding
    if job.state == Job.State.CANCELLED:
        return None, "the experiment was cancelled"
    if job.state == Job.State.MISSED and not job.attempts:
        return None, BUDGET_SPENT if job.error == BUDGET_SPENT else "no worker took the experiment"
    if job.in_ci and job.state == Job.State.FAILED:
        return Proof.UNPROVEN, job.error
    if not finding.rows:
        return Proof.UNPROVEN, finding.problem or "the experiment broke off"
    if experiment.alert is None:
        return _of_comparison(finding.rows)
    changes = experiment.alert.changes.filter(series=experiment.series_id)
    return _of_alert(experiment, finding.rows[0], changes.order_by("-is_regression", "id").first())


def _of_comparison(rows: list[ExperimentRow]) -> ProofOutcome:
    worse, unsure = (sum(row.verdict == v for row in rows) for v in ("worse", "inconclusive"))
    if worse:
        return Proof.CONFIRMED, f"{worse} of {len(rows)} series came out worse, side by side"
    if unsure:
        return Proof.UNPROVEN, f"{unsure} of {len(rows)} series could not be settled"
    return Proof.NOT_REPRODUCED, "no series is worse, side by side"


def _of_alert(experiment: Experiment, row: ExperimentRow, change: Change | None) -> ProofOutcome:
    spec = experiment.spec
    one_revision, step = spec.old == spec.new, spec.target_series[0].step
    worse = row.verdict == "worse" and not one_revision
    old, new = _places(row, change)
    # Absolute times are comparable only on the worker that measured the regression.
    job = experiment.job
    same_worker = job.worker_id and job.worker_id == job.preferred_worker_id
    slight = step is not None and row.slowdown is not None and row.slowdown.high < step / 3
    alike = one_revision or slight or row.verdict == "same" or (row.metric == FAILS and not worse)
    if same_worker and alike and old == "new" and row.slowdown:
        state = "fails too" if row.metric == FAILS else "is just as bad"
        subject = "measured again, the same revision" if one_revision else "now the old revision"
        return Proof.ENVIRONMENT, f"{subject} {state}"
    if worse:
        return Proof.CONFIRMED, "the new revision is worse than the old one, side by side"
    if same_worker and alike and old == new == "old" and row.slowdown:
        return Proof.NOT_REPRODUCED, "measured again, both sides are back at the old level"
    if alike and row.slowdown:
        why = "the level is not clearly old or new" if same_worker else "another host saw the step"
        return Proof.UNPROVEN, f"the two sides do not differ as the history does, but {why}"
    if row.verdict == "better":
        return Proof.UNPROVEN, "side by side, the new revision is the better one"
    return Proof.UNPROVEN, f"the experiment was inconclusive: {row.reason}"


def _places(row: ExperimentRow, change: Change | None) -> tuple[str | None, str | None]:
    """For each side, whether it is clearly at the history's `old` level or at its `new` one."""
    before, after = (change.before, change.after) if change else (None, None)
    if row.metric == FAILS:
        before, after = 0.0, 1.0

    def place(level: Percentiles | None) -> str | None:
        if level is None or before is None or after is None or before == after:
            return None
        low, high = sorted((end - before) / (after - before) for end in (level.low, level.high))
        if low < MIN_POSITION or high > MAX_POSITION:
            return None
        return "old" if is_back(high, 0, 1) else "new" if is_back(low, 1, 0) else None

    return place(row.old), place(row.new)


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
