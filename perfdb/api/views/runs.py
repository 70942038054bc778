"""Posting runs, reading them, and comparing them."""

from typing import Any, Literal

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from msgspec import Struct, to_builtins
from msgspec.structs import asdict
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.alerts.proof.evidence import posted_explanation
from perfdb.alerts.proof.prove_candidates import judge_and_prove
from perfdb.api.errors import Error
from perfdb.api.uploads import (
    PARAMETERS,
    SideBySideUpload,
    read_side_by_side,
    receive_upload,
    unknown_parameters,
)
from perfdb.api.validation import PeriodFilter, pop_period, text_filter
from perfdb.api.views.base import ProjectViewSet
from perfdb.measure.comparison import Comparison, Row
from perfdb.measure.document import RunDocument
from perfdb.projects.access import Can
from perfdb.projects.links import page_url
from perfdb.projects.priority import urgent
from perfdb.results.commit_search import revisions_starting
from perfdb.results.gate.acceptance import accept, blocking
from perfdb.results.gate.compare import compare_chosen, compare_run
from perfdb.results.ingest import ingest
from perfdb.results.models import Failure, Run
from perfdb.results.public_fields import visible
from perfdb.results.run_dates import DATED_BY
from perfdb.results.run_to_document import to_document
from perfdb.results.suggestions import Suggestions, suggest

SIDE = "give a branch, tag, date, commit, run, environment or param=value"
IDEMPOTENCY_KEY = OpenApiParameter("Idempotency-Key", str, "header", description="Marks retries.")


class Stored(Struct):
    id: int
    url: str
    kind: Literal["history", "candidate"]


class Receipt(Stored, omit_defaults=True):
    """Of the first run. `runs` is there when the file held several."""

    results: int
    failures: int
    warnings: list[str]
    runs: list[Stored] = []


class RunSerializer(serializers.ModelSerializer[Run]):
    url = serializers.SerializerMethodField()
    suite = serializers.CharField(source="track.suite")
    environment = serializers.CharField(source="track.environment")
    kind = serializers.ChoiceField(["history", "candidate"])
    excluded = serializers.SerializerMethodField()
    verdict = serializers.SerializerMethodField(help_text="A candidate's, once it is judged.")
    commit_time = serializers.DateTimeField(allow_null=True)
    hostname = serializers.CharField(allow_null=True, help_text="Null for the public.")

    class Meta:
        model = Run
        fields = [
            *(
                "id",
                "url",
                "kind",
                "suite",
                "environment",
                "branch",
                "commit",
                "commit_time",
                "base",
            ),
            *("pull_request", "hostname", "hardware", "host_factor", "started_at", "received_at"),
            *("result_count", "failure_count", "imported", "excluded", "analyzed", "verdict"),
        ]

    def get_url(self, run: Run) -> str:
        return page_url("run", self.context["access"].project.slug, run.pk)

    def get_verdict(self, run: Run) -> str | None:
        return (run.verdict.verdict or None) if hasattr(run, "verdict") else None

    def get_excluded(self, run: Run) -> bool:
        return run.exclusion_id is not None


class FailureSerializer(serializers.ModelSerializer[Failure]):
    class Meta:
        model = Failure
        fields = ["kind", "name", "params", "metric", "reason"]


class RunDetailSerializer(RunSerializer):
    system = serializers.DictField(source="detail.system")
    failures = FailureSerializer(many=True)
    explanation = serializers.SerializerMethodField(
        help_text="`ops` and `profile`, by `perfdb ci`."
    )

    class Meta(RunSerializer.Meta):
        fields = [*RunSerializer.Meta.fields, "system", "failures", "explanation"]

    @extend_schema_field(OpenApiTypes.OBJECT)
    def get_explanation(self, run: Run) -> Any:
        return to_builtins(posted_explanation(run))


class AcceptSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField(max_length=500)
    series = serializers.ListField(
        child=serializers.IntegerField(),
        required=False,
        allow_empty=False,
        help_text="By default, all that fail.",
    )


class RunFilter(PeriodFilter):
    suite = text_filter("track__suite")
    environment = text_filter("track__environment")
    branch = text_filter()
    commit = text_filter(help_text="An id, or its start.")
    by = serializers.ChoiceField(
        DATED_BY, default="commit", help_text="The date that `since` and `until` apply to."
    )


class Runs(ProjectViewSet, mixins.ListModelMixin, mixins.RetrieveModelMixin):
    queryset = Run.objects.select_related("track", "project", "verdict", "revision")
    needs = dict.fromkeys(
        ("list", "retrieve", "comparison", "document", "test_results"), Can.VIEW_RUNS
    )
    needs |= {"create": Can.UPLOAD, "side_by_side": Can.UPLOAD, "accept": Can.MAINTAIN}
    takes_runs = {"create", "side_by_side"}
    queries = {"list": RunFilter}

    def get_queryset(self) -> QuerySet[Run]:
        runs = super().get_queryset()
        if self.action != "list":
            return runs
        if commit := self.query.pop("commit", ""):
            runs = runs.filter(revision__in=revisions_starting(self.project, commit))
        return pop_period(self.query).narrow(runs, by=self.query.pop("by"))

    @extend_schema(
        request={"application/json": RunDocument, "application/octet-stream": OpenApiTypes.BINARY},
        parameters=[
            *(OpenApiParameter(name, description=text) for name, text in PARAMETERS.items()),
            IDEMPOTENCY_KEY,
        ],
        responses={201: Receipt, 200: Receipt, 415: Error},
    )
    def create(self, request: Request, slug: str) -> Response:
        """Store a run document, a list of them, or a result file. A retry gets a 200."""
        outcome = receive_upload(self.project, request)
        stored = [Stored(run.pk, page_url("run", slug, run.pk), run.kind) for run in outcome.runs]
        answer = Receipt(
            **asdict(stored[0]),
            results=sum(run.result_count for run in outcome.runs),
            failures=sum(run.failure_count for run in outcome.runs),
            warnings=unknown_parameters(request) + outcome.warnings,
            runs=stored if len(stored) > 1 else [],
        )
        return Response(answer, 201 if outcome.created else 200)

    @extend_schema(
        request=SideBySideUpload,
        parameters=[IDEMPOTENCY_KEY],
        responses={201: Comparison, 200: Comparison},
    )
    @action(detail=False, methods=["post"], url_path="side-by-side")
    def side_by_side(self, request: Request, slug: str) -> Response:
        """Store a candidate that was measured in turns with its base. A retry gets a 200."""
        upload = read_side_by_side(request)
        with urgent(self.project.pk):
            stored = ingest(self.project, upload)
            return Response(judge_and_prove(stored.runs[0]), 201 if stored.created else 200)

    def get_serializer_class(self) -> type[RunSerializer]:
        return RunDetailSerializer if self.action == "retrieve" else RunSerializer

    @extend_schema(responses=RunDocument)
    @action(detail=True)
    def document(self, request: Request, slug: str, pk: str) -> Response:
        """The whole run, with its entries, samples and log, in base units."""
        return Response(to_document(self.get_object()))

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True, url_path="test-results")
    def test_results(self, request: Request, slug: str, pk: str) -> HttpResponse:
        """The run as TensorFlow's `TestResults`."""
        # Imported here, as protobuf is large and few requests need it.
        from perfdb.formats.tensorflow.export import export_json

        document = visible(self.access, to_document(self.get_object()))
        return HttpResponse(export_json(document), "application/json")

    @extend_schema(responses=Comparison)
    @action(detail=True)
    def comparison(self, request: Request, slug: str, pk: str) -> Response:
        """A candidate against its base, or a run of a history against the revision before it."""
        with urgent(self.project.pk):
            return Response(judge_and_prove(self.get_object()))

    @extend_schema(request=AcceptSerializer, responses=Comparison)
    @action(detail=True, methods=["post"])
    def accept(self, request: Request, slug: str, pk: str) -> Response:
        """Accept a candidate's regressions. That opens its gate, and carries over to the alert."""
        run, asked = self.get_object(), self.validated_body(AcceptSerializer)
        found = blocking(compare_run(run))
        if series := set(asked.get("series", ())):
            found = [each for each in found if isinstance(each, Row) and each.series in series]
        accept(run, found, self.access.actor, asked["reason"])
        return Response(judge_and_prove(run))


class CompareQuery(serializers.Serializer[Any]):
    before = serializers.CharField(help_text=SIDE, error_messages={"required": SIDE, "blank": SIDE})
    after = serializers.CharField(help_text=SIDE, error_messages={"required": SIDE, "blank": SIDE})
    suite = text_filter(help_text="Only this suite.")
    environment = text_filter(help_text="Only this environment.")
    across = text_filter(help_text="Params to pair across, besides `device`; or `none`.")


class SidesQuery(serializers.Serializer[Any]):
    q = text_filter(help_text="What has been typed so far.")
    in_time = serializers.BooleanField(required=False, help_text="Only the ends of a report.")


class Compare(ProjectViewSet):
    needs = {"compare": Can.VIEW_RUNS, "sides": Can.VIEW_RUNS}
    queries = {"compare": CompareQuery, "sides": SidesQuery}

    @extend_schema(operation_id="compare", responses=Comparison)
    def compare(self, request: Request, slug: str) -> Response:
        """Any two branches, tags, dates, commits, runs, environments or values of a param."""
        return Response(compare_chosen(self.project, **self.query))

    @extend_schema(operation_id="compare_sides", responses=Suggestions)
    def sides(self, request: Request, slug: str) -> Response:
        """What a side may be, for someone who is typing one."""
        text, in_time = self.query.get("q", ""), self.query.get("in_time", False)
        return Response(Suggestions(suggest(self.project, text, in_time=in_time)))
