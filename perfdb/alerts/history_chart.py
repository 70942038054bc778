"""Series on one axis of revisions, and what happened along it, for a page's chart or an image."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from perfdb.alerts.queries import shift_marks
from perfdb.charts.history import HistoryChart, Mark, Note, Overlay
from perfdb.measure.display import short_commit
from perfdb.measure.errors import InvalidInput
from perfdb.results.adjusted_values import adjust_points, history_effects
from perfdb.results.annotations import ChartRun, Marker, chart_markers, read_chart_runs
from perfdb.results.history import Point, read_points
from perfdb.results.models import Failure, Series
from perfdb.results.public_fields import PublicFilter
from perfdb.results.series_names import apart_from

MAX_OVERLAYS = 5


class Zoom(NamedTuple):
    """The ids of the first and the last run in view, which outlast new points."""

    first: int | None = None
    last: int | None = None


@dataclass
class History:
    axis: list[ChartRun]
    places: dict[int, int]
    """By run id."""
    lines: list[list[Point]]
    """The series' own, and then each overlay's."""
    caption: str
    failures: dict[int, str]
    """Reasons, by run id."""
    changes: list[Mark]
    markers: list[Marker]

    def window(self, zoom: Zoom) -> range | None:
        """None unless both ends are still on the axis."""
        first, last = (self.places.get(run or 0) for run in zoom)
        return None if first is None or last is None or first > last else range(first, last + 1)

    def place_of(self, marker: Marker) -> float:
        return place_of(marker, self.places, len(self.axis))


def place_of(marker: Marker, places: dict[int, int], length: int) -> float:
    """On its run, between that and the one before, or just past the end of the axis."""
    if marker.run is None:
        return length - 0.6
    return places[marker.run] - (0 if marker.at_run else 0.5)


def find_overlays(main: Series, ids: Iterable[int]) -> list[Series]:
    """A merged series gives the one that continues it."""
    wanted = [pk for pk in dict.fromkeys(ids) if pk != main.pk]
    if len(wanted) > MAX_OVERLAYS:
        raise InvalidInput(f"a chart takes at most {MAX_OVERLAYS} other series", "overlay")
    alike = Series.objects.filter(track__project=main.track.project_id, unit=main.unit)
    related = ("track", "summary", "merged_into__track", "merged_into__summary")
    found = alike.exclude(track__branch="").select_related(*related).in_bulk(wanted)
    if missing := [pk for pk in wanted if pk not in found]:
        raise InvalidInput(f"the project has no series {missing[0]} in the same unit", "overlay")
    current = dict.fromkeys(found[pk].merged_into or found[pk] for pk in wanted)
    return [series for series in current if series != main]


def read_history(
    main: Series, overlays: Sequence[Series], *, adjusted: bool, public: PublicFilter | None
) -> History:
    drawn = [main, *overlays]
    lines, captions = [read_points(series) for series in drawn], [""]
    for index, effects in enumerate(history_effects(drawn) if adjusted else ()):
        lines[index], caption = adjust_points(lines[index], effects)
        captions.append(caption)
    failures = _read_failures(main)
    ids = [{point.run for point in line} for line in lines]
    ids[0] |= failures.keys()
    runs = read_chart_runs(set().union(*ids))
    own, *others = ([runs[pk] for pk in line] for line in ids)
    axis, places = _build_axis([own, *others])
    charts = [own, runs.values()] if overlays else [own]
    markers = chart_markers(main.track.project, charts, public)
    return History(
        axis=axis,
        places=places,
        lines=lines,
        caption=max(captions, key=len),
        failures=failures,
        changes=shift_marks(main, {run.id: places[run.id] for run in own}),
        # An overlay's changes of system would pass for the series' own.
        markers=[each for each in markers[0] if each.kind == "system"]
        + [each for each in markers[-1] if each.kind != "system"],
    )


def history_chart(
    main: Series,
    overlays: Sequence[Series] = (),
    *,
    adjusted: bool,
    zoom: Zoom | None = None,
    public: PublicFilter | None = None,
) -> HistoryChart:
    """Ready to be drawn as an image."""
    history = read_history(main, overlays, adjusted=adjusted, public=public)
    window = history.window(zoom or Zoom())
    own, *others = (
        [point for point in line if not window or history.places[point.run] in window]
        for line in history.lines
    )
    return HistoryChart(
        title=str(main),
        subtitle=f"{main.track.suite} · {main.track.environment} · {main.track.branch}",
        unit=main.unit,
        better=main.better,
        values=[point.value for point in own],
        spreads=[point.spread for point in own],
        labels=[axis_label(run) for run in history.axis],
        marks=history.changes,
        caption=history.caption,
        places=[history.places[point.run] for point in own],
        window=(window[0], window[-1]) if window else None,
        overlays=[
            Overlay(
                apart_from(series, main),
                [history.places[point.run] for point in line],
                [point.value for point in line],
            )
            for series, line in zip(overlays, others, strict=True)
        ],
        notes=[Note(history.place_of(each), each.kind, each.text) for each in history.markers],
    )


def axis_label(run: ChartRun) -> tuple[str, str]:
    return f"{run.date:%Y-%m-%d}", short_commit(run.commit) or f"{run.date:%H:%M} UTC"


def _read_failures(series: Series) -> dict[int, str]:
    failures = Failure.objects.filter(
        run__track=series.track_id,
        run__exclusion=None,
        run__failure_count__gt=0,
        kind=Failure.Kind.ERROR,
        case_key=series.case_key,
        metric__in=("", series.metric),
    )
    return dict(failures.values_list("run", "reason"))


def _build_axis(lines: list[list[ChartRun]]) -> tuple[list[ChartRun], dict[int, int]]:
    """The axis, and each run's place on it. Lines share a place where they share a revision."""
    slots: dict[tuple[str | int, int], list[ChartRun]] = {}
    for line in lines:
        repeats: Counter[str | int] = Counter()
        for run in sorted(line):
            name = run.commit or run.id
            repeats[name] += 1
            slots.setdefault((name, repeats[name]), []).append(run)
    ordered = sorted(slots.values())
    places = {run.id: place for place, runs in enumerate(ordered) for run in runs}
    return [runs[0] for runs in ordered], places
