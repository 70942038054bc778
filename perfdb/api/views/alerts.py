"""Alerts and their triage."""

from typing import Any

import msgspec
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.alerts import queries
from perfdb.alerts.models import Alert, TrailEntry
from perfdb.alerts.proof.evidence import evidence_of_alert
from perfdb.alerts.search import search_alerts
from perfdb.alerts.serializers import AlertSerializer, ChangeSerializer
from perfdb.alerts.triage import triage
from perfdb.api.validation import PeriodFilter, pop_period, text_filter
from perfdb.api.views.base import ProjectViewSet
from perfdb.projects.access import Can
from perfdb.results.system_info import Difference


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


class AlertFilter(PeriodFilter):
    q = text_filter(help_text="Words: a benchmark, suite, environment, suspect commit, tag or #ID.")
    state = serializers.ChoiceField(Alert.State.choices, required=False)
    kind = serializers.ChoiceField(
        Alert.Kind.choices,
        required=False,
        help_text="By default, failures are listed only while they last.",
    )


class Alerts(ProjectViewSet, mixins.ListModelMixin, mixins.RetrieveModelMixin):
    """The unresolved first, and then by size and breadth."""

    queryset = Alert.objects.none()
    ordering = ("-priority", "-id")
    queries = {"list": AlertFilter}
    needs = dict.fromkeys(("list", "retrieve", "changes"), Can.VIEW)
    needs |= {"partial_update": Can.MAINTAIN}

    def get_serializer_class(self) -> type[AlertSerializer]:
        return AlertSerializer if self.action == "list" else AlertDetailSerializer

    def get_queryset(self) -> QuerySet[Alert]:
        alerts = queries.all_alerts(self.project)
        if self.action == "list":
            of_kind = alerts.filter(withdrawn=False)
            alerts = of_kind if "kind" in self.query else queries.listed_alerts(self.project)
            alerts = search_alerts(self.project, alerts, self.query.pop("q", ""))
            alerts = (
                pop_period(self.query)
                .narrow(alerts, "first_bad__")
                .annotate(priority=queries.PRIORITY)
            )
        return alerts

    @extend_schema(responses=ChangeSerializer(many=True))
    @action(detail=True, ordering=("place",))
    def changes(self, request: Request, slug: str, pk: str) -> Response:
        """All of the alert's changes, worst first."""
        changes = queries.worst_first(self.get_object().changes.all())
        page = self.paginate_queryset(changes.prefetch_related("series__track", "series__summary"))
        return self.get_paginated_response(ChangeSerializer(page, many=True).data)

    @extend_schema(request=TriageSerializer)
    def partial_update(self, request: Request, slug: str, pk: str) -> Response:
        """Triage: set any of the state, assignee and link, and add a comment."""
        triage(self.get_object(), self.access.actor, self.validated_body(TriageSerializer))
        return self.retrieve(request)
