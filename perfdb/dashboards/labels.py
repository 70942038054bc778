"""Short names for a panel's lines: what tells them apart, and what they all have in common."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from operator import attrgetter

from perfdb.results.series_search import SeriesInfo, param_values, shared_params

FIELDS = ("suite", "name", "metric", "environment", "branch", "version")
PATH_BREAK = re.compile(r"(?<=[/:.])(?=[^/:.0-9])")
VAGUE_WORDS = {"true", "false", "yes", "no", "on", "off", "none", "null", "auto", "default", "all"}


class Labels:
    def __init__(
        self, series: Sequence[SeriesInfo], axes: Collection[str] = (), *, short: bool = True
    ) -> None:
        """`axes` are the params that the chart shows in another way. A `short` label leaves out
        the path that all names start with, and the key of a value such as `float32`."""
        self.first = series[0]
        self.varying = {name for name in FIELDS if len(set(map(attrgetter(name), series))) > 1}
        self.shared = {k: v for k, v in shared_params(series).items() if k not in axes}
        self.left_out = {*self.shared, *axes}
        one_way = self.first.better and len({each.better for each in series}) == 1
        self.direction = f"{self.first.better} is better" if one_way else ""
        self.bare = _words_of_one_param(series) if short else set()
        names = {each.name for each in series} if short else ()
        self.prefix = _shared_path(names)

    def of(self, series: SeriesInfo, *, params: bool = True, version: bool = True) -> str:
        def own(*fields: str) -> list[str]:
            return [getattr(series, field) for field in fields if field in self.varying]

        pairs = sorted(series.params.items()) if params else []
        pairs = [(key, text) for key, text in pairs if key not in self.left_out]
        words = own("suite") + [name.removeprefix(self.prefix) for name in own("name")]
        words += own("metric")
        words.append(
            " ".join(text if text in self.bare else f"{key}={text}" for key, text in pairs)
        )
        words += own("environment", "branch")
        words += [f"version {text}" for text in own("version") if text and version]
        return " · ".join(filter(None, words))

    def subtitle(self, title: str) -> str:
        words = [self.common("name") or (self.prefix and f"{self.prefix}…"), self.common("metric")]
        words += [self.direction, self.common("environment")]
        words.append(" ".join(f"{key}={text}" for key, text in self.shared.items()))
        return " · ".join(word for word in words if word and word not in (title, *title.split()))

    def common(self, field: str) -> str:
        """Empty if the series differ in it."""
        return "" if field in self.varying else str(getattr(self.first, field))


def _shared_path(names: Collection[str]) -> str:
    """Such as `tests/parser.py::`."""
    paths = [PATH_BREAK.split(name)[:-1] for name in names if len(names) > 1]
    shared = takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))
    return "".join(parts[0] for parts in shared)


def _words_of_one_param(series: Sequence[SeriesInfo]) -> set[str]:
    """The values that say which param they are of."""
    lists = param_values(series).values()
    counts = Counter(text for values in lists for text in values)

    def is_clear(text: str) -> bool:
        return len(text) > 2 and text[0].isalpha() and text.lower() not in VAGUE_WORDS

    clear = (own for own in lists if all(counts[text] == 1 and is_clear(text) for text in own))
    return {text for own in clear for text in own}
