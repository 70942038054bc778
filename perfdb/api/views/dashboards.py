"""Dashboards."""

from functools import cached_property
from typing import Any

import msgspec
from rest_framework import mixins, serializers

from perfdb.api.views.base import Collection
from perfdb.dashboards.editing import change_dashboard, create_dashboard
from perfdb.dashboards.models import Dashboard
from perfdb.dashboards.panels import (
    KINDS,
    MAX_DAYS,
    MAX_PANELS,
    MAX_SEARCH_CHARS,
    MAX_TITLE_CHARS,
    SCALES,
    Panel,
)
from perfdb.measure.errors import InvalidInput
from perfdb.projects.access import Can
from perfdb.projects.links import page_url
from perfdb.results.public_fields import PublicFilter
from perfdb.results.series_search import MAX_PARAMS


def _text(help_text: str, length: int = MAX_SEARCH_CHARS) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_blank=True, max_length=length, help_text=help_text
    )


def _flag(help_text: str) -> serializers.BooleanField:
    return serializers.BooleanField(required=False, help_text=help_text)


class PanelSerializer(serializers.Serializer[Panel]):
    id = serializers.IntegerField(required=False, help_text="Send it back to keep its links.")
    kind = serializers.ChoiceField(list(KINDS))
    title = _text("By default, its benchmark or its search.", MAX_TITLE_CHARS)
    q = _text("Words to find in the name, params, metric, suite or environment.")
    suite = _text("Only this suite.")
    name = _text("Only the benchmark of this name.")
    metric = _text("By default, each benchmark's main metric among those that match.")
    params = serializers.ListField(
        child=serializers.CharField(max_length=MAX_SEARCH_CHARS),
        max_length=MAX_PARAMS,
        required=False,
        help_text="Each is `key=value`. Several values of one key mean any of them.",
    )
    environment = _text("Only this one, whichever the dashboard shows.")
    branch = _text("Only this tracked branch.")
    geomean = _flag("For `history`: the geometric mean of the series.")
    relative = _flag("For `history`: relative to `baseline`, or to the start of the range.")
    heat_map = _flag("For `grid`: change over the params `x` and `y`.")
    x = _text("For `scaling` and a heat map: the param across. By default, one that fits.")
    y = _text("For a heat map: the param down.")
    scale = serializers.ChoiceField(SCALES, required=False)
    baseline = _text("A date, a tag or a commit to compare with.", MAX_TITLE_CHARS)


class DashboardSerializer(serializers.ModelSerializer[Dashboard]):
    url = serializers.SerializerMethodField()
    panels = serializers.ListField(
        child=PanelSerializer(), max_length=MAX_PANELS, required=False, source="panel_list"
    )
    days = serializers.IntegerField(
        min_value=1,
        max_value=MAX_DAYS,
        allow_null=True,
        required=False,
        help_text="The time range that it opens with. Null for the whole history.",
    )

    class Meta:
        model = Dashboard
        fields = ["id", "url", "title", "panels", "environment", "days", "front_page", "created_at"]
        read_only_fields = ["created_at"]

    def get_url(self, dashboard: Dashboard) -> str:
        return page_url("dashboard", self.context["access"].project.slug, dashboard.pk)

    def to_representation(self, dashboard: Dashboard) -> dict[str, Any]:
        shown = super().to_representation(dashboard)
        # Elsewhere, fields of these names are perfdb's own or a series'. Here they were typed.
        for record in (shown, *shown["panels"]):
            for name in record.keys() - {"url", "panels", "kind", "scale", "created_at"}:
                record[name] = self._public.apply(record[name], "text")
        return shown

    @cached_property
    def _public(self) -> PublicFilter:
        return PublicFilter(self.context["access"])

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if "panel_list" in data:
            for place, panel in enumerate(data["panel_list"]):
                # In a PATCH, no field is required at any depth.
                if "kind" not in panel:
                    raise InvalidInput("This field is required.", f"panels[{place}].kind")
            data["panels"] = msgspec.convert(data.pop("panel_list"), list[Panel])
        return data

    def create(self, data: dict[str, Any]) -> Dashboard:
        return create_dashboard(**data)

    def update(self, dashboard: Dashboard, data: dict[str, Any]) -> Dashboard:
        return change_dashboard(dashboard, **data)


class Dashboards(Collection, mixins.RetrieveModelMixin, mixins.UpdateModelMixin):
    """Saved pages of charts. In a PATCH, `panels` replaces the whole list."""

    queryset = Dashboard.objects.all()
    serializer_class = DashboardSerializer
    ordering = ("id",)
    needs = dict.fromkeys(("list", "retrieve"), Can.VIEW)
    needs |= dict.fromkeys(("create", "partial_update", "destroy"), Can.MAINTAIN)
