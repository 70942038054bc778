"""Which series of different tracks measure the same thing: those of one key and unit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from perfdb.results.bulk import among, fetch_rows
from perfdb.results.models import Series

SeriesName = tuple[int, str]
"""Key and unit. A series that was merged goes by the key of the one that it joined."""


class SeriesRef(Struct, gc=False):
    """What it takes to match a series, without the cost of a model instance."""

    id: int
    key: int
    unit: str
    case_key: int
    metric: str
    archived: bool
    merged_into: int | None


def series_of_tracks(track_ids: Iterable[int]) -> dict[int, list[SeriesRef]]:
    series = Series.objects.filter(among("track", track_ids))
    found = defaultdict(list)
    for track, *fields in fetch_rows(series.values_list("track", *SeriesRef.__struct_fields__)):
        found[track].append(SeriesRef(*fields))
    return found


class SeriesMatcher:
    def __init__(self, tracked: Sequence[SeriesRef]) -> None:
        """`tracked` holds the series of a lineage's tracks, those of the newest track first."""
        self._new_keys: dict[int, int] = {}
        merged = [series for series in tracked if series.merged_into]
        keys = {series.id: series.key for series in tracked} if merged else {}
        for series in merged:
            new_key = self._current_key(keys[series.merged_into or 0])
            # Two branches may have merged the same two names in opposite directions.
            if new_key != series.key:
                self._new_keys.setdefault(series.key, new_key)
        self.tracked = [series for series in tracked if not series.merged_into]
        self._names = self.names(self.tracked)
        self.nearest = dict(zip(reversed(self._names), reversed(self.tracked), strict=True))
        """By name, the series of the newest track that has one."""

    def names(self, series: Iterable[SeriesRef]) -> list[SeriesName]:
        if not self._new_keys:
            return [(each.key, each.unit) for each in series]
        return [(self._current_key(each.key), each.unit) for each in series]

    def rows_by_id(
        self, names: Sequence[SeriesName], others: Sequence[SeriesRef]
    ) -> dict[int, int]:
        """For each tracked or other series that has one of these names, that name's position."""
        rows = dict(zip(names, range(len(names)), strict=True))
        named = zip([*self.tracked, *others], self._names + self.names(others), strict=True)
        return {series.id: rows[name] for series, name in named if name in rows}

    def _current_key(self, key: int) -> int:
        while key in self._new_keys:
            key = self._new_keys[key]
        return key
