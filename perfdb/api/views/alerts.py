"""Alerts and their triage."""

from typing import Any

import msgspec
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.alerts import queries
from perfdb.alerts.models import Alert, Change, TrailEntry
from perfdb.alerts.proof.evidence import evidence_of_alert
from perfdb.alerts.triage import triage
from perfdb.api.views.base import ProjectViewSet
from perfdb.projects.access import Can
from perfdb.projects.links import page_url
from perfdb.results.system_info import Difference


class ChangeSerializer(serializers.ModelSerializer[Change]):
    name = serializers.CharField(source="series.name")
    params = serializers.DictField(source="series.params", child=serializers.CharField())
    metric = serializers.CharField(source="series.metric")
    unit = serializers.CharField(source="series.unit")
    suite = serializers.CharField(source="series.track.suite")
    environment = serializers.CharField(source="series.track.environment")
    size = serializers.CharField(source="size_text", help_text="Such as `+8.0%`.")
    present = serializers.FloatField(allow_null=True, help_text="The series' level now.")
    eased_to = serializers.FloatField(
        source="best_level_since", allow_null=True, help_text="The best level since, if better."
    )
    present_size = serializers.CharField(
        source="present_size_text", allow_null=True, help_text="As `size`, from `before` to now."
    )
    interval = serializers.ListField(
        child=serializers.FloatField(), allow_null=True, help_text="Of `after - before`."
    )

    class Meta:
        model = Change
        fields = [
            *("series", "suite", "environment", "name", "params", "metric", "unit", "kind"),
            *("run", "before", "after", "size", "interval", "worse", "reason", "ignored"),
            *("present", "present_size", "recovered", "eased_to", "alert"),
        ]


class AlertSerializer(serializers.ModelSerializer[Alert]):
    url = serializers.SerializerMethodField()
    title = serializers.SerializerMethodField()
    last_good = serializers.SerializerMethodField()
    first_bad = serializers.SerializerMethodField()
    last_good_run = serializers.IntegerField(source="last_good_id", allow_null=True)
    first_bad_run = serializers.IntegerField(source="first_bad_id")
    same_revision = serializers.BooleanField()
    present_size = serializers.SerializerMethodField(
        help_text="As `size`, from the worst series' level now. Below 0 it is better than before."
    )
    assignee = serializers.CharField(allow_null=True)
    changes = serializers.SerializerMethodField()

    class Meta:
        model = Alert
        fields = [
            *("id", "url", "title", "kind", "state", "proof", "proof_reason"),
            *("last_good", "first_bad"),
            *("last_good_run", "first_bad_run", "same_revision"),
            *("size", "present_size", "breadth", "recovered"),
            *("assignee", "link", "withdrawn", "merged_into", "created_at", "changes"),
        ]

    def get_url(self, alert: Alert) -> str:
        return page_url("alert", self.context["access"].project.slug, alert.pk)

    def get_title(self, alert: Alert) -> str:
        return queries.title(alert)

    def get_present_size(self, alert: Alert) -> float | None:
        return queries.present_size(alert)

    def get_last_good(self, alert: Alert) -> str | None:
        return (alert.last_good.commit or None) if alert.last_good else None

    def get_first_bad(self, alert: Alert) -> str | None:
        return alert.first_bad.commit or None

    @extend_schema_field(ChangeSerializer(many=True))
    def get_changes(self, alert: Alert) -> Any:
        return ChangeSerializer(queries.worst_changes(alert), many=True).data


class EventSerializer(serializers.ModelSerializer[TrailEntry]):
    class Meta:
        model = TrailEntry
        fields = ["kind", "actor", "text", "created_at"]


class AlertDetailSerializer(AlertSerializer):
    suspects = serializers.SerializerMethodField()
    system_differences = serializers.SerializerMethodField()
    events = EventSerializer(many=True, source="trail")
    evidence = serializers.SerializerMethodField(
        help_text="From its experiments: `rows`, `bisection`, `also_worse`, `ops` and `profile`; "
        "and a `command` to repeat, which needs a perfdb.toml of your own if the results were "
        "`uploaded`."
    )

    class Meta(AlertSerializer.Meta):
        fields = [*AlertSerializer.Meta.fields, "suspects", "system_differences", "events"]
        fields += ["evidence"]

    def get_evidence(self, alert: Alert) -> dict[str, Any]:
        evidence = evidence_of_alert(alert)
        parts = ("rows", "bisection", "also_worse", "ops", "profile", "command", "uploaded")
        return {part: msgspec.to_builtins(getattr(evidence, part)) for part in parts}

    def get_suspects(self, alert: Alert) -> list[str]:
        return [revision.commit for revision in queries.suspect_revisions(alert)]

    @extend_schema_field(serializers.ListField(child=serializers.DictField()))
    def get_system_differences(self, alert: Alert) -> list[Difference]:
        return queries.system_differences(alert)


class TriageSerializer(serializers.Serializer[Any]):
    state = serializers.ChoiceField(Alert.State.choices, required=False)
    assignee = serializers.CharField(
        required=False, allow_null=True, allow_blank=True, max_length=150
    )
    link = serializers.URLField(required=False, allow_blank=True, max_length=500)
    comment = serializers.CharField(required=False, max_length=10_000)


class AlertFilter(serializers.Serializer[Any]):
    state = serializers.ChoiceField(Alert.State.choices, required=False)
    kind = serializers.ChoiceField(
        Alert.Kind.choices,
        required=False,
        help_text="By default, failures are listed only while they last.",
    )


class Alerts(ProjectViewSet, mixins.ListModelMixin, mixins.RetrieveModelMixin):
    """Ranked by size and breadth."""

    queryset = Alert.objects.none()
    ordering = ("-rank", "-id")
    queries = {"list": AlertFilter}
    needs = {"list": Can.VIEW, "retrieve": Can.VIEW, "partial_update": Can.MAINTAIN}

    def get_serializer_class(self) -> type[AlertSerializer]:
        return AlertSerializer if self.action == "list" else AlertDetailSerializer

    def get_queryset(self) -> QuerySet[Alert]:
        alerts = queries.all_alerts(self.project)
        if self.action == "list":
            of_kind = alerts.filter(withdrawn=False)
            alerts = of_kind if "kind" in self.query else queries.listed_alerts(self.project)
        return queries.with_changes(alerts)

    @extend_schema(request=TriageSerializer)
    def partial_update(self, request: Request, slug: str, pk: str) -> Response:
        """Triage: set any of the state, assignee and link, and add a comment."""
        triage(self.get_object(), self.access.actor, self.validated_body(TriageSerializer))
        return self.retrieve(request)
