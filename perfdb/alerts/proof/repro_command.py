"""The command that repeats an experiment on a laptop. It names no repository: run it in a clone."""

import shlex

from perfdb.alerts.models import Alert, Change
from perfdb.alerts.proof.planning import target_of
from perfdb.jobs.models import Job
from perfdb.measure.codec import convert
from perfdb.measure.experiments import ExperimentSpec
from perfdb.measure.job_specs import SuiteSpec


def command_for_alert(alert: Alert, worst: Change, job: Job | None) -> str:
    """For an alert that has no experiment. `job` measured its worst series, if any has."""
    series, new = worst.series, alert.first_bad.commit
    old = (alert.last_good and alert.last_good.commit) or new
    suite = convert(job.order, SuiteSpec) if job else SuiteSpec(series.track.suite)
    order = ExperimentSpec("confirm", suite.suite, suite.subject, old, new, [target_of(worst)])
    order.size, order.device = suite.size, suite.device
    return command_for(order, old, new, releases=job is not None and suite.subject.kind != "git")


def command_for(order: ExperimentSpec, old: str, new: str, *, releases: bool) -> str:
    flags = [f"--case={name}" for name in dict.fromkeys(each.name for each in order.target_series)]
    placed = {"size": order.size, "device": order.device}
    if len(order.target_series) == 1:
        params = order.target_series[0].params.items()
        flags += [f"--param={key}={value}" for key, value in params if placed.get(key) != value]
    flags += [f"--{key}={value}" for key, value in placed.items() if value not in ("smoke", "cpu")]
    if old == new or not new:
        command, operands = "bench", [order.suite]
    else:
        flags.insert(0, f"--suite={order.suite}")
        command, operands = "ab", [".", old, new]
        if releases:
            # An index names a release without its build, such as +cu130.
            versions = (each.partition("@")[0].partition("+")[0] for each in (old, new))
            flags, operands = ["--pip", *flags], [f"torch=={version}" for version in versions]
    ending = ["--"] * any(operand.startswith("-") for operand in operands)
    words = ["perfdb", command, *flags, *ending, *operands]
    # A control character could act on the terminal that it is pasted into.
    return shlex.join("".join(c if c.isprintable() else "?" for c in word) for word in words)
