"""What experiments have shown, as the API, the pages and the mail tell it. All of it is public."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from perfdb.alerts.models import Alert, Change, Experiment, Proof
from perfdb.alerts.proof.culprit_rows import also_worse
from perfdb.alerts.proof.planning import measuring_job, target_of
from perfdb.alerts.queries import experiments_on, with_jobs
from perfdb.jobs.models import Job
from perfdb.measure.codec import convert
from perfdb.measure.experiments import (
    Bisection,
    ExperimentRow,
    ExperimentSpec,
    Explanation,
    Finding,
    OpChange,
)
from perfdb.measure.job_specs import SuiteSpec
from perfdb.measure.profiles import ProfileDiff
from perfdb.results.models import Run
from perfdb.results.redaction import public_text

MAX_EXPERIMENTS = 20


@dataclass
class Evidence:
    verdict: str | None
    reason: str
    rows: list[ExperimentRow] = field(default_factory=list)
    bisection: Bisection | None = None
    ops: list[OpChange] = field(default_factory=list)
    profile: ProfileDiff | None = None
    also_worse: list[ExperimentRow] = field(default_factory=list)
    """The other rows of the suite that the culprit made worse, worst first."""
    command: str = ""
    uploaded: bool = False
    """No worker has measured it, so `command` needs a perfdb.toml that may not exist."""
    pending: list[Experiment] = field(default_factory=list)
    latest: Experiment | None = None
    """The last that has ended."""

    @property
    def label(self) -> str:
        return str(Proof(self.verdict or Proof.UNPROVEN).label)

    @property
    def statistical(self) -> bool:
        return self.verdict in (None, Proof.UNPROVEN)

    @property
    def op_lines(self) -> list[dict[str, str]]:
        return [each.cells() for each in self.ops]


def evidence_of_alert(alert: Alert) -> Evidence:
    evidence = Evidence(alert.proof, alert.proof_reason or "no experiment was asked for")
    _fill_evidence(evidence, list(with_jobs(alert.experiments.all()).reverse()[:MAX_EXPERIMENTS]))
    if not evidence.command and (worst := alert.worst):
        job = measuring_job(worst.series, worst.first_bad_id)
        evidence.command, evidence.uploaded = command_for_alert(alert, worst, job), job is None
    elif latest := evidence.latest:
        evidence.uploaded = latest.job.in_ci or bool(latest.spec.command)
    return evidence


def evidence_of_run(run: Run) -> Evidence:
    experiments = list(with_jobs(experiments_on(run)).reverse()[:MAX_EXPERIMENTS])
    judged = next((each for each in experiments if each.settled), None)
    evidence = Evidence(judged.verdict, judged.reason) if judged else Evidence(None, "")
    _fill_evidence(evidence, experiments)
    if not (evidence.ops or evidence.profile):
        posted = posted_explanation(run)
        evidence.ops, evidence.profile = posted.ops, posted.profile
    return evidence


def posted_explanation(run: Run) -> Explanation:
    """What `perfdb ci` found of the run's worst row. Its other rows are left in the database."""
    keys = ("side_by_side__ops", "side_by_side__profile")
    ops, profile = run.outcomes.filter(uploaded=True).values_list(*keys).last() or (None, None)
    return convert({"ops": ops or [], "profile": profile}, Explanation)


def culprits(alerts: Sequence[Alert]) -> dict[int | None, str]:
    """By alert, the commit that its own page names. One query serves a whole list."""
    found = bisections_of(alerts)
    return {pk: each.commits[0].id for pk, each in found.items() if each.outcome == "commit"}


def bisection_of(alert: Alert) -> Bisection | None:
    """Unlike the one in its evidence, it has its authors' addresses, and is not for the public."""
    return bisections_of([alert]).get(alert.pk)


def bisections_of(alerts: Sequence[Alert]) -> dict[int | None, Bisection]:
    ended = with_jobs(Experiment.objects.filter(alert__in=alerts, settled=True)).reverse()
    newest: dict[int | None, tuple[str, str]] = {}
    bisections: dict[int | None, Bisection] = {}
    for each in ended:
        spec, bisection = each.spec, each.finding.bisection
        ends = (spec.old, spec.new)
        if newest.setdefault(each.alert_id, ends) == ends and bisection:
            bisections.setdefault(each.alert_id, bisection)
    return bisections


def public_finding(experiment: Experiment) -> Finding:
    finding = experiment.finding
    for commit in finding.bisection.commits if finding.bisection else ():
        commit.author_email = None
        commit.author, commit.message = (
            text and public_text(text) for text in (commit.author, commit.message)
        )
    return finding


def _fill_evidence(evidence: Evidence, experiments: list[Experiment]) -> None:
    """Each part from the newest that has it, among those on the newest one's revisions."""
    evidence.pending = [each for each in experiments if not each.settled]
    ended = [(each, each.spec) for each in experiments if each.settled]
    if not ended:
        return
    evidence.latest, newest = ended[0]
    old, new, ends = newest.old, newest.new, []
    for experiment, spec in ended:
        if (spec.old, spec.new) == (newest.old, newest.new):
            finding = public_finding(experiment)
            evidence.bisection = evidence.bisection or finding.bisection
            evidence.also_worse = evidence.also_worse or also_worse(finding, evidence.bisection)
            if not (evidence.ops or evidence.profile):
                evidence.ops, evidence.profile = finding.ops, finding.profile
            ends.append((experiment.goal == "bisect", finding.rows))
    # A bisection's row is of its culprit alone, so the whole range's comes first.
    evidence.rows = next((rows for _, rows in sorted(ends, key=lambda end: end[0]) if rows), [])
    if evidence.bisection and evidence.bisection.outcome == "commit":
        culprit = evidence.bisection.commits[0]
        old, new = culprit.parents[0], culprit.id
    evidence.command = command_for(newest, old, new, releases=newest.subject.kind != "git")


def command_for_alert(alert: Alert, worst: Change, job: Job | None) -> str:
    """For an alert that has no experiment. `job` measured its worst series, if any has."""
    series, new = worst.series, alert.first_bad.commit
    old = (alert.last_good and alert.last_good.commit) or new
    suite = convert(job.order, SuiteSpec) if job else SuiteSpec(series.track.suite)
    spec = ExperimentSpec("confirm", suite.suite, suite.subject, old, new, [target_of(worst)])
    spec.size, spec.device = suite.size, suite.device
    return command_for(spec, old, new, releases=job is not None and suite.subject.kind != "git")


def command_for(spec: ExperimentSpec, old: str, new: str, *, releases: bool) -> str:
    """It repeats an experiment on a laptop. It names no repository: run it in a clone."""
    flags = [f"--case={name}" for name in dict.fromkeys(each.name for each in spec.target_series)]
    placed = {"size": spec.size, "device": spec.device}
    if len(spec.target_series) == 1:
        params = spec.target_series[0].params.items()
        flags += [f"--param={key}={value}" for key, value in params if placed.get(key) != value]
    flags += [f"--{key}={value}" for key, value in placed.items() if value not in ("smoke", "cpu")]
    if old == new or not new:
        command, operands = "bench", [spec.suite]
    else:
        flags.insert(0, f"--suite={spec.suite}")
        command, operands = "ab", [".", old, new]
        if releases:
            # An index names a release without its build, such as +cu130.
            versions = (each.partition("@")[0].partition("+")[0] for each in (old, new))
            flags, operands = ["--pip", *flags], [f"torch=={version}" for version in versions]
    ending = ["--"] * any(operand.startswith("-") for operand in operands)
    words = ["perfdb", command, *flags, *ending, *operands]
    # A control character could act on the terminal that it is pasted into.
    return shlex.join("".join(c if c.isprintable() else "?" for c in word) for word in words)
