"""A search for series, as the list of benchmarks and a dashboard's panels make it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from django.db.models import Q, QuerySet

from perfdb.measure.display import case_order, param_order
from perfdb.measure.errors import InvalidInput
from perfdb.results.bulk import among
from perfdb.results.models.series import NAME_CHARS, NAME_START, Series

MAX_PARAMS = 20
MAIN_METRIC = "wall_time"


class SeriesInfo(NamedTuple):
    """A tenth of the cost of a model instance, for pages that read thousands of series."""

    id: int
    track: int
    suite: str
    environment: str
    branch: str
    name: str
    params: dict[str, str]
    metric: str
    version: str
    unit: str
    better: str | None
    latest: float | None
    level: float | None
    noise: float | None


INFO_FIELDS = (
    *("id", "track", "track__suite", "track__environment", "track__branch"),
    *("name", "params", "metric", "version", "unit", "better"),
    *(f"summary__{field}" for field in ("latest", "level", "noise")),
)


def read_info(series: QuerySet[Series], limit: int | None = None) -> list[SeriesInfo]:
    """By name, and then by params, whose numbers sort as numbers."""
    found = map(SeriesInfo._make, series.values_list(*INFO_FIELDS)[:limit])
    return sorted(found, key=_order)


def _order(series: SeriesInfo) -> tuple[object, ...]:
    name, params = case_order(series.name, series.params)
    return name, series.suite, params, series.environment, series.id


def with_names(series: QuerySet[Series], names: Collection[str]) -> QuerySet[Series]:
    starts = {name[:NAME_CHARS] for name in names}
    return series.alias(start=NAME_START).filter(among("start", starts), among("name", names))


def with_params(series: QuerySet[Series], params: Iterable[str]) -> QuerySet[Series]:
    """Each is `key=value`. Several values of one key mean any of them."""
    by_key: dict[str, Q] = defaultdict(Q)
    for param in params:
        if "=" not in param:
            raise InvalidInput("write it like dtype=float32", "param")
        # Between its delimiters in the label, so that size=64 does not find size=640.
        for spelling in (f"{a}{param.lower()}{b}" for a in ("[", ", ") for b in (",", "] ")):
            by_key[param.partition("=")[0]] |= Q(label__contains=spelling)
    return series.filter(*by_key.values())


def param_values(series: Iterable[SeriesInfo]) -> dict[str, list[str]]:
    """Each param's values, in order."""
    values = defaultdict(set)
    for key, value in set(chain.from_iterable(each.params.items() for each in series)):
        values[key].add(value)
    return {key: sorted(values[key], key=param_order) for key in sorted(values)}


def shared_params(series: Sequence[SeriesInfo]) -> dict[str, str]:
    """Those that all the series have, with one value."""
    first = sorted(series[0].params.items()) if series else []
    return {key: text for key, text in first if all(s.params.get(key) == text for s in series)}


def ordered_metrics(series: Iterable[SeriesInfo]) -> list[str]:
    """The main one first: the wall time, or else the one that most of the series have."""
    counts = Counter(each.metric for each in series)
    return sorted(counts, key=lambda metric: (metric != MAIN_METRIC, -counts[metric], metric))


def by_benchmark(series: Iterable[SeriesInfo]) -> dict[tuple[str, str], list[SeriesInfo]]:
    """A benchmark is a name in a suite."""
    found = defaultdict(list)
    for each in series:
        found[each.suite, each.name].append(each)
    return found


def of_main_metric(series: Iterable[SeriesInfo]) -> list[SeriesInfo]:
    """Each benchmark's series of its main metric."""
    kept = []
    for own in by_benchmark(series).values():
        main = ordered_metrics(own)[0]
        kept += [each for each in own if each.metric == main]
    return kept
