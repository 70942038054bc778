"""From an alert or a comparison to an experiment spec, or to the reason why there is none."""

from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from perfdb.alerts.models import Alert, Change
from perfdb.jobs.models import Job
from perfdb.measure.codec import convert
from perfdb.measure.comparison import Comparison, Row
from perfdb.measure.display import relative_change
from perfdb.measure.errors import Conflict
from perfdb.measure.experiments import FAILS, FULL_HASH, ExperimentSpec, Goal, TargetSeries
from perfdb.measure.job_specs import Subject, SuiteSpec
from perfdb.projects.models import Project
from perfdb.results.gate.compare import compare_run
from perfdb.results.models import Result, Run, Series

MAX_ROWS = 20
NO_WORKER_MEASURES = "its results are uploaded, and no worker has measured this series"


@dataclass
class Plan:
    spec: ExperimentSpec
    series: Series
    old_run: Run
    new_run: Run
    tags: list[str]
    preferred_worker: int | None


def plan_for_alert(alert: Alert, goal: Goal) -> Plan:
    """Raises Conflict, with words that anyone may be shown, if it cannot be re-run."""
    change = alert.worst
    if change is None or alert.withdrawn:
        raise Conflict("the alert is withdrawn")
    origin = measuring_job(change.series, change.first_bad_id)
    if origin is None:
        raise Conflict(NO_WORKER_MEASURES)
    if alert.last_good is None:
        raise Conflict("no good run comes before it")
    runs = alert.last_good, alert.first_bad
    spec = _spec(alert.project, goal, origin, runs, runs[0].commit, [target_of(change)])
    worker = Job.objects.filter(runs=change.first_bad_id).values_list("worker", flat=True).first()
    return Plan(spec, change.series, *runs, origin.tags, worker)


def plan_for_run(run: Run, goal: Goal, *, approved: bool) -> Plan:
    """For the rows of its comparison that are worse or in doubt."""
    comparison = compare_run(run)
    rows = questionable_rows(comparison)
    if comparison.base is None or not rows:
        raise Conflict("its comparison has no row that is worse or in doubt")
    series = Series.objects.select_related("track").get(pk=rows[0].series)
    base = Run.objects.get(pk=comparison.base.runs[0])
    if (origin := measuring_job(series, base.pk)) is None:
        raise Conflict(NO_WORKER_MEASURES)
    if convert(origin.order, SuiteSpec).subject.kind != "git":
        raise Conflict("its suite is not built from a repository")
    targets = [
        TargetSeries(row.name, row.params, row.metric, _step(row.before, row.after)) for row in rows
    ]
    # The merge base, even if it was never measured, leaves only the candidate's own commits.
    old = run.base if FULL_HASH.fullmatch(run.base) else base.commit
    spec = _spec(run.project, goal, origin, (base, run), old, targets)
    spec.approved = approved
    return Plan(spec, series, base, run, origin.tags, None)


def goals_for_alert(alert: Alert) -> list[Goal]:
    """Those that are worth offering. Starting one may still find no worker."""
    try:
        spec = plan_for_alert(alert, "confirm").spec
    except Conflict:
        return []
    goals: list[Goal] = ["confirm"]
    if spec.old != spec.new and spec.subject.kind == "git":
        goals.append("bisect")
    if spec.old != spec.new and alert.kind != Alert.Kind.FAILURE:
        goals.append("explain")
    return goals


def goals_for_run(comparison: Comparison) -> list[Goal]:
    measured = comparison.base and Job.objects.filter(runs__in=comparison.base.runs).exists()
    return ["confirm", "bisect", "explain"] if measured and questionable_rows(comparison) else []


def questionable_rows(comparison: Comparison) -> list[Row]:
    rows = comparison.rows
    kept = [r for r in rows if r.better and (r.doubtful or r.verdict in ("worse", "inconclusive"))]
    return kept[:MAX_ROWS]


def measuring_job(series: Series, run_id: int) -> Job | None:
    """A job that measured the series: that of this run, or else the latest."""
    results = Result.objects.filter(series=series)
    jobs = Job.objects.filter(project=series.track.project_id).order_by("-id")
    own = jobs.filter(runs__in=results.filter(run=run_id).values("run"))
    return own.first() or jobs.filter(runs__in=results.values("run")).first()


def target_of(change: Change) -> TargetSeries:
    series = change.series
    if change.kind == Change.Kind.FAILURE:
        return TargetSeries(series.name, series.params, FAILS)
    step = _step(change.before, change.after) if change.kind in Change.SHIFTS else None
    return TargetSeries(series.name, series.params, series.metric, step)


def _step(before: float | None, after: float | None) -> float | None:
    if before is None or after is None:
        return None
    change = relative_change(max(before, after, key=abs), min(before, after, key=abs))
    return min(abs(change), 1.0) if change else None


def _spec(
    project: Project,
    goal: Goal,
    origin: Job,
    runs: tuple[Run, Run],
    old: str,
    targets: list[TargetSeries],
) -> ExperimentSpec:
    suite, new = convert(origin.order, SuiteSpec), runs[1].commit
    spec = ExperimentSpec(goal, suite.suite, suite.subject, old, new, targets)
    spec.size, spec.device = suite.size, suite.device
    if goal == "bisect" and (old == new or suite.subject.kind != "git"):
        raise Conflict("there is no range of commits to bisect")
    if suite.subject.kind != "git":
        spec.old_subject, spec.subject = (_release(run, same=old == new) for run in runs)
    elif FULL_HASH.fullmatch(old) and FULL_HASH.fullmatch(new):
        spec.branches = [*project.tracked_branches, *filter(None, [project.default_branch])]
    else:
        raise Conflict("its revisions are not full commit ids")
    return spec


def _release(run: Run, *, same: bool) -> Subject:
    job = run.jobs.first()
    subject = convert(job.order, SuiteSpec).subject if job else None
    if subject is None or subject.kind == "git":
        raise Conflict("no worker installed one of its two releases")
    if subject.kind == "installed" and not same:
        raise Conflict("torch was replaced on the worker, so the old build is gone")
    return _pinned(subject, run.commit) if subject.kind == "pip" else subject


def _pinned(subject: Subject, revision: str) -> Subject:
    """An admin's `torch` narrowed to the version that a worker got for it then."""
    try:
        wanted, version = Requirement(subject.location), Version(revision.partition("@")[0])
    except (InvalidRequirement, InvalidVersion):
        return subject
    exact = any(clause.operator in ("==", "===") for clause in wanted.specifier)
    if wanted.name.lower() != "torch" or wanted.url or (exact and "*" not in subject.location):
        return subject
    wanted.specifier &= SpecifierSet(f"=={version.public}")
    return Subject("pip", str(wanted), index_url=subject.index_url)
