"""Which series can be drawn over one another."""

from perfdb.projects.models import Project
from perfdb.results.history import tracked_series
from perfdb.results.models import Series
from perfdb.results.param_values import DEVICE, without

MAX_OTHERS = 50


def related_series(project: Project, main: Series) -> list[Series]:
    """The same case elsewhere or on another device, then its benchmark with other params."""
    same = tracked_series(project).filter(
        track__suite=main.track.suite,
        name=main.name,
        metric=main.metric,
        unit=main.unit,
        archived=False,
    )
    case = without(main.params, (DEVICE,))
    rows = same.exclude(pk=main.pk).order_by("track__environment", "sort_key")
    twins = {
        pk for pk, params in rows.values_list("id", "params") if without(params, (DEVICE,)) == case
    }
    others = rows.filter(track=main.track_id).exclude(pk__in=twins)
    return [*rows.filter(pk__in=twins), *others[:MAX_OTHERS]]
