"""The forms of a dashboard and of a panel, and the range and environment in a page's address."""

from collections.abc import Iterable
from typing import Any

import msgspec
from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, QueryDict
from django.utils.text import Truncator

from perfdb.dashboards.histories import MAX_SERIES, matching_series
from perfdb.dashboards.panels import (
    KINDS,
    MAX_DAYS,
    MAX_SEARCH_CHARS,
    MAX_TITLE_CHARS,
    SCALES,
    Panel,
    View,
)
from perfdb.dashboards.scaling_panel import numeric_params
from perfdb.measure.display import param_order
from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.series_search import MAX_PARAMS, ordered_metrics, param_values, read_info
from perfdb.web import query_params
from perfdb.web.forms import EditForm, require_valid

RANGES = {"7": "7 days", "30": "30 days", "90": "90 days", "365": "1 year", "all": "All"}
ANY_ENVIRONMENT = "*"
MAX_CHOICES = 500
MAX_PARAM_CHOICES = 60
OPTIONS = {
    "history": ("geomean", "relative", "scale"),
    "scaling": ("x", "scale"),
    "grid": ("heat_map", "x", "y"),
}
BASELINE_HELP = {
    "history": "Values are relative to this date, tag or commit.",
    "scaling": "The values at this date, tag or commit are drawn too.",
    "grid": "Change is measured from this date, tag or commit, or from the start of the range.",
}


def read_view(request: HttpRequest, default: View) -> View:
    days, environment = (query_params.text(request, name) for name in ("days", "environment"))
    dates = query_params.date_range(request)
    since, until = (moment and moment.date() for moment in (dates.since, dates.until))
    view = default._replace(since=since, until=until)
    if days == "all" or view.since or (view.until and not days):
        view = view._replace(days=None)
    elif days:
        view = view._replace(days=query_params.numbers(request.GET, "days")[-1])
        if not 1 <= (view.days or 0) <= MAX_DAYS:
            raise InvalidInput(f"give from 1 to {MAX_DAYS:,}, or all", "days")
    if environment:
        view = view._replace(environment="" if environment == ANY_ENVIRONMENT else environment)
    return view


def panel_query(panel: Panel) -> QueryDict:
    """What `PanelForm` reads back."""
    query = QueryDict(mutable=True)
    for name, value in msgspec.to_builtins(panel).items():
        if name == "params":
            query.setlist("param", list(value))
        elif name != "id":
            query[name] = "on" if value is True else value
    return query


def _choices(values: Iterable[str], chosen: Iterable[str], blank: str = "") -> list[Any]:
    listed = dict.fromkeys(filter(None, [*list(values)[:MAX_CHOICES], *chosen]))
    return [("", blank)] * bool(blank) + [(text, Truncator(text).chars(60)) for text in listed]


def _select(label: str) -> forms.CharField:
    """Any text is taken, as a search may name what has not been measured yet."""
    return forms.CharField(
        label=label, required=False, max_length=MAX_SEARCH_CHARS, widget=forms.Select
    )


class ParamsField(forms.Field):
    widget = forms.CheckboxSelectMultiple

    def to_python(self, value: list[str] | None) -> tuple[str, ...]:
        params = tuple(dict.fromkeys(filter(None, value or ())))
        if len(params) > MAX_PARAMS or any(len(each) > MAX_SEARCH_CHARS for each in params):
            raise ValidationError(f"Choose at most {MAX_PARAMS}.")
        if any("=" not in each or "\0" in each for each in params):
            raise ValidationError("Write it like dtype=float32.")
        return params


class PanelForm(forms.Form):
    kind = forms.ChoiceField(choices=list(KINDS.items()), required=False)
    title = forms.CharField(required=False, max_length=MAX_TITLE_CHARS)
    q = forms.CharField(label="Search", required=False, max_length=MAX_SEARCH_CHARS)
    suite = _select("Suite")
    name = _select("Benchmark")
    metric = _select("Metric")
    environment = _select("Environment")
    branch = _select("Branch")
    param = ParamsField(label="Only these params", required=False)
    geomean = forms.BooleanField(label="Geometric mean", required=False)
    relative = forms.BooleanField(label="Relative to the start, or the baseline", required=False)
    heat_map = forms.BooleanField(label="Heat map of change", required=False)
    x = _select("Param across")
    y = _select("Param down")
    scale = forms.ChoiceField(choices=[(s, s.capitalize()) for s in SCALES], required=False)
    baseline = forms.CharField(
        required=False,
        max_length=MAX_TITLE_CHARS,
        widget=forms.TextInput({"list": "baselines", "placeholder": "2026-01-31"}),
    )

    def panel(self) -> Panel:
        """Without the options of other kinds."""
        given = {name: value for name, value in self.cleaned_data.items() if value}
        kind = given.pop("kind", "history")
        unused = _unused_options(kind, heat_map="heat_map" in given)
        params = given.pop("param", ())
        return Panel(kind, params=params, **{k: v for k, v in given.items() if k not in unused})

    def offer_choices(self, project: Project) -> None:
        """Each list has what the fields before it leave, so that no pattern need be typed."""
        panel = self.panel()
        tracks = list(project.tracks.exclude(branch=""))
        wide = panel.search("")._replace(metric="", params=())
        series = read_info(matching_series(project, wide), MAX_SERIES)
        names = matching_series(project, wide._replace(name="")).values_list("name", flat=True)
        values = param_values(series)
        varying = [key for key in values if len(values[key]) > 1]
        offered = {
            "name": (sorted(names.distinct()[:MAX_CHOICES], key=param_order), "Any"),
            "metric": (ordered_metrics(series), "The main one"),
            "x": (numeric_params(series) if panel.kind == "scaling" else varying, "Automatic"),
            "y": (varying, "Automatic"),
        }
        for name, blank in (
            ("suite", "Any"),
            ("environment", "The dashboard's"),
            ("branch", "Any"),
        ):
            offered[name] = sorted({getattr(track, name) for track in tracks}), blank
        for name, (listed, blank) in offered.items():
            self.fields[name].widget.choices = _choices(listed, [getattr(panel, name)], blank)
        params = [f"{key}={text}" for key in varying for text in values[key]][:MAX_PARAM_CHOICES]
        self.fields["param"].widget.choices = _choices(params, panel.params)
        self.fields["baseline"].help_text = BASELINE_HELP[panel.kind]
        unused = _unused_options(panel.kind, heat_map=panel.heat_map)
        unused |= set() if params or panel.params else {"param"}
        unused |= set() if len(offered["branch"][0]) > 1 or panel.branch else {"branch"}
        for name in unused:
            del self.fields[name]


def _unused_options(kind: str, *, heat_map: bool) -> set[str]:
    used = ("heat_map",) if kind == "grid" and not heat_map else OPTIONS[kind]
    return {name for names in OPTIONS.values() for name in names} - set(used)


def read_panel(request: HttpRequest) -> Panel:
    return require_valid(PanelForm(request.GET)).panel()


class DashboardForm(EditForm, forms.Form):
    title = forms.CharField(max_length=MAX_TITLE_CHARS)
    days = forms.IntegerField(
        label="Time range", required=False, min_value=1, max_value=MAX_DAYS, widget=forms.Select
    )
    environment = forms.CharField(required=False, max_length=200, widget=forms.Select)
    front_page = forms.BooleanField(label="Open the project with this dashboard", required=False)

    def __init__(self, project: Project, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        days = {int(key) for key in RANGES if key != "all"} | {self.initial.get("days") or 7}
        ranges = [(count, f"The last {count:,} days") for count in sorted(days)]
        self.fields["days"].widget.choices = [("", "The whole history"), *ranges]
        chosen = [self.initial.get("environment", "")]
        self.fields["environment"].widget.choices = _choices(environments(project), chosen, "All")


def environments(project: Project) -> list[str]:
    names = project.tracks.exclude(branch="").values_list("environment", flat=True)
    return sorted(names.distinct())
