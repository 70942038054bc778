"""From an alert or a comparison to an experiment spec, or to the reason why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from perfdb.alerts.models import Alert, Change
from perfdb.alerts.proof.suite_sources import Source, named_source, named_suites
from perfdb.jobs.models import Job
from perfdb.measure.codec import convert
from perfdb.measure.comparison import Comparison, Failed, Row
from perfdb.measure.display import relative_change
from perfdb.measure.errors import Conflict
from perfdb.measure.experiments import FAILS, FULL_HASH, ExperimentSpec, Goal, TargetSeries
from perfdb.measure.job_specs import Subject, SuiteSpec
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.models import Result, Run, Series
from perfdb.results.packing import case_key

MAX_ROWS = 500
# A worker calls a row the same once it has ruled out a third of its step. One run's step may be
# mostly noise, and must not loosen that.
MAX_CANDIDATE_STEP = 0.15
NO_WORKER_MEASURES = "its results are uploaded, and no worker has measured this series"


@dataclass
class Plan:
    spec: ExperimentSpec
    series: Series
    old_run: Run | None
    new_run: Run
    tags: list[str]
    environment: str
    preferred_worker: int | None = None


def plan_for_alert(alert: Alert, goal: Goal) -> Plan:
    """Raises Conflict, with words that anyone may be shown, if it cannot be re-run."""
    change = alert.worst
    if change is None or alert.withdrawn:
        raise Conflict("the alert is withdrawn")
    series, job = change.series, measuring_job(change.series, change.first_bad_id)
    source = Source.of_job(job, series.track) if job else _named_source(alert.project, series)
    if alert.last_good is None:
        raise Conflict("no good run comes before it")
    if job is None and alert.same_revision:
        raise Conflict("both runs are of one commit, and no worker saw the step between them")
    runs = alert.last_good, alert.first_bad
    spec = _spec(alert.project, goal, source, runs[0].commit, runs[1].commit, [target_of(change)])
    if source.suite.subject.kind != "git":
        spec.old_subject, spec.subject = (_release(r, same=spec.old == spec.new) for r in runs)
    worker = Job.objects.filter(runs=change.first_bad_id).values_list("worker", flat=True).first()
    return Plan(spec, series, *runs, source.tags, source.environment, worker)


def plan_for_run(
    run: Run, comparison: Comparison, goal: Goal, cases: Sequence[Row | Failed]
) -> Plan:
    """For these cases of its comparison, worst first."""
    series, targets = _targets(run, cases[:MAX_ROWS])
    if comparison.base is None or series is None:
        raise Conflict("its comparison has no row that is worse or in doubt")
    base = Run.objects.filter(pk__in=comparison.base.runs[:1]).first()
    job = measuring_job(series, base.pk if base else 0)
    source = Source.of_job(job, run.track) if job else None
    # Once its schedule is deleted, an old job no longer speaks for an admin.
    if not (job and job.slot_id and source and source.suite.subject.kind == "git"):
        source = named_source(run.project, run.track, series.params)
    if source is None:
        raise Conflict("no schedule or named repository can build its suite")
    # The merge base, even if it was never measured, leaves only the candidate's own commits.
    old = run.base if FULL_HASH.fullmatch(run.base) else comparison.base.commit or ""
    if old == run.commit and not run.track.has_history:
        raise Conflict("it is compared with its own commit, so a worker cannot build its changes")
    spec = _spec(run.project, goal, source, old, run.commit, targets)
    return Plan(spec, series, base, run, source.tags, source.environment)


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


def goals_for_run(run: Run, comparison: Comparison) -> list[Goal]:
    if comparison.base is None or not questionable(comparison):
        return []
    buildable = run.track.suite in named_suites(run.project)
    return ["confirm", "bisect", "explain"] if buildable else []


def questionable(comparison: Comparison) -> list[Row | Failed]:
    """The cases that newly fail, and then the rows that are worse or in doubt."""
    failing = [each for each in comparison.failed if each.newly and each.metric is None]
    rows = comparison.rows
    kept = [r for r in rows if r.better and (r.doubtful or r.verdict in ("worse", "inconclusive"))]
    return [*failing, *kept]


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


def _named_source(project: Project, series: Series) -> Source:
    if source := named_source(project, series.track, series.params):
        return source
    raise Conflict(NO_WORKER_MEASURES)


def _targets(run: Run, cases: Sequence[Row | Failed]) -> tuple[Series | None, list[TargetSeries]]:
    """And the series of the first. A case that failed has its metrics measured, should it work."""
    failing = [each for each in cases if isinstance(each, Failed)]
    rows = [each for each in cases if isinstance(each, Row)]
    tracks = run.project.tracks.filter(suite=run.track.suite, environment=run.track.environment)
    series = Series.objects.filter(track__in=tracks).select_related("track").order_by("id")
    keys = among("case_key", {case_key(each.name, each.params) for each in failing})
    lost = list(series.filter(keys, archived=False).exclude(track__branch="")) if failing else []
    targets = [TargetSeries(each.name, each.params, FAILS) for each in failing]
    for row in rows:
        step = _step(row.before, row.after)
        step = step and min(step, MAX_CANDIDATE_STEP)
        targets.append(TargetSeries(row.name, row.params, row.metric, step))
    metrics = {(each.case_key, each.metric): each for each in lost}
    targets += [TargetSeries(each.name, each.params, each.metric) for each in metrics.values()]
    first = next((row.series for row in rows if row.series), 0)
    return lost[0] if lost else series.filter(pk=first).first(), targets


def _spec(
    project: Project, goal: Goal, source: Source, old: str, new: str, targets: list[TargetSeries]
) -> ExperimentSpec:
    suite = source.suite
    spec = ExperimentSpec(goal, suite.suite, suite.subject, old, new, targets)
    spec.size, spec.device = suite.size, suite.device
    spec.command, spec.build = source.command, source.build
    if goal == "bisect" and (old == new or suite.subject.kind != "git"):
        raise Conflict("there is no range of commits to bisect")
    if suite.subject.kind == "git":
        if not (FULL_HASH.fullmatch(old) and FULL_HASH.fullmatch(new)):
            raise Conflict("its revisions are not full commit ids")
        spec.branches = [*project.tracked_branches, *filter(None, [project.default_branch])]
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
