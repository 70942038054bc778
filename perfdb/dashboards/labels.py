"""Short names for a panel's lines: what tells them apart, and what they all have in common."""

from collections.abc import Collection, Sequence

from perfdb.results.series_search import SeriesInfo, shared_params

FIELDS = ("suite", "name", "metric", "environment", "branch", "version")


class Labels:
    def __init__(self, series: Sequence[SeriesInfo], axes: Collection[str] = ()) -> None:
        """`axes` are the params that the chart shows in another way."""
        self.first = series[0]
        self.varying = {name for name in FIELDS if len({getattr(s, name) for s in series}) > 1}
        self.shared = {k: v for k, v in shared_params(series).items() if k not in axes}
        self.left_out = {*self.shared, *axes}

    def of(self, series: SeriesInfo, *, params: bool = True, version: bool = True) -> str:
        def own(*fields: str) -> list[str]:
            return [getattr(series, field) for field in fields if field in self.varying]

        pairs = sorted(series.params.items()) if params else []
        words = own("suite", "name", "metric")
        words.append(" ".join(f"{key}={text}" for key, text in pairs if key not in self.left_out))
        words += own("environment", "branch")
        words += [f"version {text}" for text in own("version") if text and version]
        return " · ".join(filter(None, words))

    @property
    def title(self) -> str:
        """Empty if the series share neither a name nor a suite."""
        return self._common("name") or self._common("suite")

    def subtitle(self, title: str) -> str:
        words = [self._common(field) for field in ("name", "metric")]
        words.append(" ".join(f"{key}={text}" for key, text in self.shared.items()))
        words.append(self._common("environment"))
        return " · ".join(word for word in words if word and word != title)

    def _common(self, field: str) -> str:
        return "" if field in self.varying else str(getattr(self.first, field))
