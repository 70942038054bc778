"""Turns panels into figures, as the visitor may see them."""

from collections.abc import Callable, Sequence

from perfdb.charts.panels import Chart, Figure, Flag, LineChart
from perfdb.dashboards.grid_panel import grid_chart
from perfdb.dashboards.histories import MAX_SERIES, PageData
from perfdb.dashboards.history_panel import history_chart
from perfdb.dashboards.labels import Labels
from perfdb.dashboards.panels import Panel, View
from perfdb.dashboards.scaling_panel import scaling_chart
from perfdb.results.annotations import ChartRun, chart_markers
from perfdb.results.public_fields import PublicFilter
from perfdb.results.series_search import SeriesInfo

Builder = Callable[[PageData, Panel, Sequence[SeriesInfo], list[str]], Chart | None]
BUILDERS: dict[str, Builder] = {
    "history": history_chart,
    "scaling": scaling_chart,
    "grid": grid_chart,
}
MAX_FLAGS = 60


def read_figures(
    public: PublicFilter, panels: Sequence[Panel], view: View, *, flags: bool = True
) -> list[Figure]:
    """A figure's text is series' names, perfdb's own words, or has passed through `public`."""
    data = PageData(public.access.project, panels, view)
    figures = [_figure(data, panel, public) for panel in panels]
    if flags:
        histories = [
            (figure.chart, frozenset(series.track for series in data.selection(panel).series))
            for figure, panel in zip(figures, panels, strict=True)
            if isinstance(figure.chart, LineChart) and panel.kind == "history"
        ]
        found = _read_flags(data, list({tracks for _, tracks in histories}), public)
        for chart, tracks in histories:
            chart.flags = found[tracks]
    return figures


def _figure(data: PageData, panel: Panel, public: PublicFilter) -> Figure:
    matched, complete = data.selection(panel)
    typed = public.apply(panel.title, "text")
    series = [each for each in matched if data.has_results(each)]
    labels = Labels(series or matched) if matched else None
    searched = public.apply(panel.name or panel.q or panel.suite, "text")
    name, suite = (labels.common(field) if labels else "" for field in ("name", "suite"))
    figure = Figure(typed or name or searched or suite or "All benchmarks")
    if not (labels and series):
        why = "There are no results in this time range." if matched else "No series matches yet."
        figure.notes.append(why)
        return figure
    figure.chart = BUILDERS[panel.kind](data, panel, series, figure.notes)
    figure.subtitle = labels.subtitle(figure.title)
    if panel.baseline and data.baselines[panel.baseline] is None:
        figure.notes.append("Its baseline is not in the history.")
    if not complete:
        figure.notes.append(f"The search stops at {MAX_SERIES:,} series.")
    if panel.kind != "scaling" and any(data.tracks[each.track].sampled for each in series):
        figure.notes.append("Evenly spaced runs are shown. A shorter range shows them all.")
    if panel.baseline:
        figure.notes = [public.apply(note, "text") for note in figure.notes]
    return figure


def _read_flags(
    data: PageData, charts: list[frozenset[int]], public: PublicFilter
) -> dict[frozenset[int], list[Flag]]:
    if not charts:
        return {}
    shown = {pk: track.runs[track.start :] for pk, track in data.tracks.items()}
    runs: list[list[ChartRun]] = [[run for pk in own for run in shown[pk]] for own in charts]
    times = {run.id: run.position / 1e6 for own in shown.values() for run in own}
    found = {}
    for tracks, own, markers in zip(
        charts, runs, chart_markers(public.access.project, runs, public), strict=True
    ):
        # A note that is later than every run is drawn at the end, unless the range has one.
        end = [] if data.view.until else [max(run.position for run in own) / 1e6]
        flags = [
            Flag(x, marker.kind, marker.text)
            for marker in markers
            for x in (end if marker.run is None else [times[marker.run]])
        ]
        found[tracks] = list(dict.fromkeys(flags))[-MAX_FLAGS:]
    return found
