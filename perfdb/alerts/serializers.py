"""An alert as JSON, the same in the API and in webhooks."""

from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from perfdb.alerts import queries
from perfdb.alerts.coinciding import coinciding
from perfdb.alerts.models import Alert, Change
from perfdb.projects.links import page_url
from perfdb.results.annotations import Marker

MAX_CHANGES = 200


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


class MarkerSerializer(serializers.Serializer[Marker]):
    kind = serializers.ChoiceField(["note", "tag"])
    text = serializers.CharField()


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
    commit_time = serializers.DateTimeField(allow_null=True, help_text="Of `first_bad`.")
    annotations = serializers.SerializerMethodField(help_text="The notes and tags in its range.")
    changes = serializers.SerializerMethodField(
        help_text=f"The worst {MAX_CHANGES}. `alerts/ID/changes/` pages through all of them."
    )
    change_count = serializers.SerializerMethodField(help_text="Also those not in `changes`.")

    class Meta:
        model = Alert
        fields = [
            *("id", "url", "title", "kind", "state", "proof", "proof_reason"),
            *("last_good", "first_bad", "commit_time", "annotations"),
            *("last_good_run", "first_bad_run", "same_revision"),
            *("size", "present_size", "breadth", "recovered"),
            *("assignee", "link", "withdrawn", "merged_into", "created_at"),
            *("change_count", "changes"),
        ]

    def get_url(self, alert: Alert) -> str:
        return page_url("alert", alert.project.slug, alert.pk)

    def get_title(self, alert: Alert) -> str:
        return queries.title(alert)

    def get_present_size(self, alert: Alert) -> float | None:
        return queries.present_size(alert)

    def get_last_good(self, alert: Alert) -> str | None:
        return (alert.last_good.commit or None) if alert.last_good else None

    def get_first_bad(self, alert: Alert) -> str | None:
        return alert.first_bad.commit or None

    @extend_schema_field(MarkerSerializer(many=True))
    def get_annotations(self, alert: Alert) -> Any:
        return MarkerSerializer(self._markers[alert.pk], many=True).data  # type: ignore[arg-type]

    @cached_property
    def _alerts(self) -> list[Alert]:
        """A whole page of alerts is read at once."""
        given: Any = self.root.instance
        return [given] if isinstance(given, Alert) else list(given)

    @cached_property
    def _markers(self) -> dict[int, list[Marker]]:
        return coinciding(self._alerts[0].project, self._alerts)

    @cached_property
    def _changes(self) -> dict[int, tuple[list[Change], int]]:
        return queries.first_changes(self._alerts, MAX_CHANGES)

    def get_change_count(self, alert: Alert) -> int:
        return self._changes.get(alert.pk, ([], 0))[1]

    @extend_schema_field(ChangeSerializer(many=True))
    def get_changes(self, alert: Alert) -> Any:
        return ChangeSerializer(self._changes.get(alert.pk, ([], 0))[0], many=True).data
