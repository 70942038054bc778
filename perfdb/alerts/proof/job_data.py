"""An experiment's spec and result, which its job keeps as JSON."""

from django.db.models import QuerySet

from perfdb.alerts.models import Experiment
from perfdb.measure.codec import convert
from perfdb.measure.experiments import ExperimentSpec, Finding


def with_jobs(experiments: QuerySet[Experiment]) -> QuerySet[Experiment]:
    """Oldest first, and ready for `spec_of` and `finding_of`."""
    unused = (f"job__output__{field}" for field in ("log", "trace"))
    return experiments.select_related("job__output", "series").defer(*unused).order_by("id")


def spec_of(experiment: Experiment) -> ExperimentSpec:
    return convert(experiment.job.order, ExperimentSpec)


def finding_of(experiment: Experiment) -> Finding:
    return convert(experiment.job.output.finding or {}, Finding)
