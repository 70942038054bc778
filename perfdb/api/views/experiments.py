"""Experiments: starting one, and what it found."""

from typing import Annotated, Any

import msgspec
from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from msgspec import Meta, Struct
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.alerts.models import Experiment
from perfdb.alerts.proof import ci_claims
from perfdb.alerts.proof.evidence import public_finding
from perfdb.alerts.proof.start_experiment import needed_for, start_for_alert, start_for_run
from perfdb.alerts.queries import with_jobs
from perfdb.api.views.base import ProjectViewSet, authorize
from perfdb.measure.codec import convert
from perfdb.measure.errors import InvalidInput
from perfdb.measure.experiments import BisectionStep, ClaimedExperiment, Finding
from perfdb.projects.access import Can

MAX_ID = 2**63 - 1


class ExperimentSerializer(serializers.ModelSerializer[Experiment]):
    state = serializers.CharField(source="job.state")
    run = serializers.IntegerField(source="new_run_id")
    old = serializers.CharField(source="job.order.old")
    new = serializers.CharField(source="job.order.new")
    created_at = serializers.DateTimeField(source="job.created_at")
    finding = serializers.SerializerMethodField(
        help_text="`rows`, `bisection`, `suite_rows`, `ops` and `profile`."
    )

    class Meta:
        model = Experiment
        fields = [
            *("id", "goal", "alert", "run", "series", "job", "state", "old", "new"),
            *("verdict", "reason", "finding", "created_at"),
        ]

    @extend_schema_field(OpenApiTypes.OBJECT)
    def get_finding(self, experiment: Experiment) -> Any:
        finding = public_finding(experiment)
        parts = ("rows", "bisection", "suite_rows", "ops", "profile")
        return msgspec.to_builtins({part: getattr(finding, part) for part in parts})


class ExperimentFilter(serializers.Serializer[Any]):
    alert = serializers.IntegerField(min_value=1, max_value=MAX_ID, required=False)
    run = serializers.IntegerField(source="new_run", min_value=1, max_value=MAX_ID, required=False)


class StartSerializer(ExperimentFilter):
    goal = serializers.ChoiceField(Experiment.Goal.choices, default=Experiment.Goal.CONFIRM)


class CiClaimSerializer(serializers.Serializer[Any]):
    run = serializers.IntegerField(min_value=1, max_value=MAX_ID)
    seconds = serializers.FloatField(min_value=0, help_text="The most that the job can spend.")


class PostedFinding(Struct):
    finding: Finding
    steps: Annotated[list[BisectionStep], Meta(max_length=2_000)] = []


class Experiments(ProjectViewSet, mixins.ListModelMixin, mixins.RetrieveModelMixin):
    """Interleaved comparisons of two revisions. Cancel one through its job."""

    queryset = Experiment.objects.none()
    serializer_class = ExperimentSerializer
    queries = {"list": ExperimentFilter}
    needs = {"list": Can.VIEW, "retrieve": Can.VIEW, "create": Can.MAINTAIN}
    needs |= {"claim": Can.UPLOAD, "finding": Can.UPLOAD}
    takes_runs = {"finding"}

    def get_queryset(self) -> QuerySet[Experiment]:
        return with_jobs(self.project.experiments.all())

    @extend_schema(request=StartSerializer, responses={201: ExperimentSerializer})
    def create(self, request: Request, slug: str) -> Response:
        """Start one for an `alert`, or for the doubtful rows of a `run`'s comparison.

        For a candidate run this builds and runs its commit, so it needs the scope admin. A 409
        says why it cannot be run."""
        asked = self.validated_body(StartSerializer)
        if ("alert" in asked) == ("new_run" in asked):
            raise InvalidInput("give either an alert or a run", "alert")
        if alert := self.project.alerts.filter(pk=asked.get("alert", 0)).first():
            experiment = start_for_alert(self.access, alert, asked["goal"])
        elif run := self.project.runs.filter(pk=asked.get("new_run", 0)).first():
            access = authorize(request, slug, needed_for(run))
            experiment = start_for_run(access, run, asked["goal"])
        else:
            field = "alert" if "alert" in asked else "run"
            raise InvalidInput(f"the project has no such {field}", field)
        return Response(self.get_serializer(experiment).data, status=201)

    @extend_schema(request=CiClaimSerializer, responses={200: ClaimedExperiment, 204: None})
    @action(detail=False, methods=["post"])
    def claim(self, request: Request, slug: str) -> Response:
        """For a CI job: take up an open alert of the run's history. A 204 says there is none."""
        asked = self.validated_body(CiClaimSerializer)
        if (run := self.project.runs.filter(pk=asked["run"]).first()) is None:
            raise InvalidInput("the project has no such run", "run")
        claimed = ci_claims.claim(run, asked["seconds"], self.access.actor)
        return Response(claimed, 200 if claimed else 204)

    @extend_schema(request=PostedFinding, responses={204: None})
    @action(detail=True, methods=["post"])
    def finding(self, request: Request, slug: str, pk: str) -> Response:
        """Post what a claimed experiment found. Posting twice is harmless."""
        experiment, posted = self.get_object(), convert(request.data, PostedFinding)
        ci_claims.post_finding(experiment, posted.finding, posted.steps)
        return Response(status=204)
