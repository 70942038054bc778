"""Which series a slow host moves, and how to say that a run met one."""

from perfdb.measure.display import size_ratio
from perfdb.results.models import NEWEST_FIRST, Run, Series
from perfdb.results.series_traits import SIGNS, traits_of

# Pages adjust this many of a track's last runs. The model's time grows with their number.
MAX_ADJUSTED_RUNS = 2_000
# A host that is nearer to the usual one than this is not worth a sentence.
MIN_HOST_DIFFERENCE = 0.05


def has_adjustment(series: Series) -> bool:
    """Whether it is a timing, in a track whose runs move as a whole."""
    if series.unit and series.unit not in SIGNS:
        return False
    runs = Run.objects.filter(track=series.track_id, exclusion=None).order_by(*NEWEST_FIRST)
    last = Run.objects.filter(pk__in=runs.values("pk")[:MAX_ADJUSTED_RUNS])
    if not last.filter(host_factor__isnull=False).exists():
        return False
    if series.unit:
        return True
    units = Series.objects.filter(track=series.track_id).values_list("unit", flat=True).distinct()
    traits = traits_of([("", series.better, 0), *((unit, None, 0) for unit in units)])
    return bool(traits.signs[0])


def describe_host(factor: float | None) -> str:
    """`24% slower than usual`, or nothing for a usual or an unknown host."""
    # By ratio, as in a comparison's notes: a host that takes half the time is 100% faster.
    if not factor or (difference := size_ratio(1, factor) - 1) < MIN_HOST_DIFFERENCE:
        return ""
    return f"{difference:,.0%} {'slower' if factor > 1 else 'faster'} than usual"
