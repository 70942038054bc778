"""Reading one series' history, and finding series."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q, QuerySet

from perfdb.projects.models import Project
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.models import HISTORY_ORDER, Result, RunDetail, Series, Track
from perfdb.results.packing import Floats, unpack_floats
from perfdb.results.system_info import System, with_environment


class Point(NamedTuple):
    run: int
    commit: str
    value: float
    started_at: datetime
    software: int
    samples: Floats

    @property
    def spread(self) -> tuple[float, float]:
        """The middle half of the samples."""
        ordered = sorted(self.samples.tolist()) or [self.value]
        quarter = len(ordered) // 4
        return ordered[quarter], ordered[-1 - quarter]


def included_results(series: Series) -> QuerySet[Result]:
    """Oldest first, without excluded runs."""
    results = Result.objects.filter(series=series, run__track=series.track_id, run__exclusion=None)
    return results.order_by(*(f"run__{field}" for field in HISTORY_ORDER))


def read_points(series: Series) -> list[Point]:
    rows = included_results(series).values_list(
        "run", "run__commit", "value", "run__started_at", "run__software", "samples"
    )
    return [Point._make((*row[:5], unpack_floats(row[5]))) for row in fetch_rows(rows)]


def tracked_series(project: Project) -> QuerySet[Series]:
    """Every series that has a history of its own."""
    series = Series.objects.filter(track__project=project, merged_into=None)
    return series.exclude(track__branch="").select_related("track", "summary")


def search(series: QuerySet[Series], text: str) -> QuerySet[Series]:
    """Those in whose name, `param=value`, metric, suite or environment each word occurs."""
    for word in text.lower().split()[:20]:
        tracks = Track.objects.filter(Q(suite__icontains=word) | Q(environment__icontains=word))
        series = series.filter(Q(label__contains=word) | Q(track__in=tracks))
    return series


def read_systems(run_ids: Iterable[int]) -> dict[int, System]:
    """For comparing runs of one history, each with the environment that it was uploaded under."""
    rows = RunDetail.objects.filter(among("run", run_ids)).values_list(
        "run", "system", "run__uploaded_environment", "run__track__environment"
    )
    return {run: with_environment(system, own or filed) for run, system, own, filed in rows}
