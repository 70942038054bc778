"""What experiments have shown, as the API, the pages and the mail tell it. All of it is public."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from perfdb.alerts.models import Alert, Experiment, Proof
from perfdb.alerts.proof.job_data import finding_of, spec_of, with_jobs
from perfdb.alerts.proof.planning import measuring_job
from perfdb.alerts.proof.repro_command import command_for, command_for_alert
from perfdb.measure.display import format_value
from perfdb.measure.experiments import Bisection, Finding, OpChange, Row
from perfdb.results.models import Run
from perfdb.results.redaction import public_text

MAX_EXPERIMENTS = 20


@dataclass
class Evidence:
    verdict: str | None
    reason: str
    rows: list[Row] = field(default_factory=list)
    bisection: Bisection | None = None
    ops: list[OpChange] = field(default_factory=list)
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
        return [
            {
                "op": each.op,
                "calls": f"{each.old_count:.4g} → {each.new_count:.4g}",
                "time": " → ".join(format_value(t, "s") for t in (each.old_time, each.new_time)),
                "source": each.source or "",
            }
            for each in self.ops
        ]


def evidence_of_alert(alert: Alert) -> Evidence:
    evidence = Evidence(alert.proof, alert.proof_reason or "no experiment was asked for")
    _fill_evidence(evidence, list(with_jobs(alert.experiments.all()).reverse()[:MAX_EXPERIMENTS]))
    if not evidence.command and (worst := alert.worst):
        job = measuring_job(worst.series, worst.first_bad_id)
        evidence.command, evidence.uploaded = command_for_alert(alert, worst, job), job is None
    return evidence


def evidence_of_run(run: Run) -> Evidence:
    experiments = list(with_jobs(run.experiments.filter(alert=None)).reverse()[:MAX_EXPERIMENTS])
    judged = next((each for each in experiments if each.settled), None)
    evidence = Evidence(judged.verdict, judged.reason) if judged else Evidence(None, "")
    _fill_evidence(evidence, experiments)
    return evidence


def culprits(alerts: Sequence[Alert]) -> dict[int | None, str]:
    """By alert, the commit that its own page names. One query serves a whole list."""
    ended = with_jobs(Experiment.objects.filter(alert__in=alerts, settled=True)).reverse()
    newest: dict[int | None, tuple[str, str]] = {}
    bisections: dict[int | None, Bisection] = {}
    for each in ended:
        order, bisection = spec_of(each), finding_of(each).bisection
        ends = (order.old, order.new)
        if newest.setdefault(each.alert_id, ends) == ends and bisection:
            bisections.setdefault(each.alert_id, bisection)
    return {pk: each.commits[0].id for pk, each in bisections.items() if each.outcome == "commit"}


def public_finding(experiment: Experiment) -> Finding:
    finding = finding_of(experiment)
    for commit in finding.bisection.commits if finding.bisection else ():
        commit.author, commit.message = (
            text and public_text(text) for text in (commit.author, commit.message)
        )
    return finding


def _fill_evidence(evidence: Evidence, experiments: list[Experiment]) -> None:
    """Each part from the newest that has it, among those on the newest one's revisions."""
    evidence.pending = [each for each in experiments if not each.settled]
    ended = [(each, spec_of(each)) for each in experiments if each.settled]
    if not ended:
        return
    evidence.latest, newest = ended[0]
    old, new, ends = newest.old, newest.new, []
    for experiment, order in ended:
        if (order.old, order.new) == (newest.old, newest.new):
            finding = public_finding(experiment)
            evidence.bisection = evidence.bisection or finding.bisection
            evidence.ops = evidence.ops or finding.ops
            ends.append((experiment.goal == "bisect", finding.rows))
    # A bisection's row is of its culprit alone, so the whole range's comes first.
    evidence.rows = next((rows for _, rows in sorted(ends, key=lambda end: end[0]) if rows), [])
    if evidence.bisection and evidence.bisection.outcome == "commit":
        culprit = evidence.bisection.commits[0]
        old, new = culprit.parents[0], culprit.id
    evidence.command = command_for(newest, old, new, releases=newest.subject.kind != "git")
