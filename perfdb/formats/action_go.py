"""Go's results in a github-action-benchmark history.

The action adds ` (package)` to names only while its log holds several packages. Earlier releases
never did, so there two packages' namesakes look like the repeats of `-count`.
"""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from perfdb.formats import go_units
from perfdb.formats.fields import add_params, non_empty
from perfdb.measure.document import Entry, FormerCase, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.units import parse_unit

# A Go benchmark's name holds no space.
NAME = re.compile(r"(\S+)(?: \((\S+)\))?(?: - (.+?))?(?: \((\S+)\))?")
# Repeats differ by noise. Values this far apart are of two benchmarks.
MAX_REPEAT_RATIO = 3
MAX_NAMESAKES = 100

Bench = tuple[str, str, str]
"""Name, value with its unit, and the action's `extra`."""


def read_entries(benches: Iterable[Bench], place: str) -> list[Entry]:
    """Namesakes have the param `occurrence`, until `name_packages` knows better."""
    results = list(_results(benches, place))
    groups = [list(same) for _, same in groupby(results, _case)]
    # `-count` repeats every benchmark alike.
    count = math.gcd(*map(len, groups)) or 1
    seen: dict[tuple[str, str], int] = defaultdict(int)
    for group in groups:
        size = _repeats(group, count)
        for start in range(0, len(group), size):
            case = _case(group[start])
            seen[case] += 1
            for entry in group[start : start + size] if seen[case] > 1 else ():
                entry.params = entry.params | {"occurrence": seen[case]}
    return results


def name_packages(runs: list[RunDocument]) -> None:
    """Give a bare name the package that it has in the nearest run that names one."""
    named: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)
    for index, run in enumerate(runs):
        for entry in (entry for entry in run.entries if "pkg" in entry.params):
            named[entry.name].setdefault(index, {})[str(entry.params["pkg"])] = _level(entry)
    places = {name: list(by_run) for name, by_run in named.items()}
    for index, run in enumerate(runs):
        bare: dict[tuple[str, object], dict[object, list[Entry]]] = defaultdict(dict)
        for entry in run.entries:
            if "pkg" not in entry.params and entry.name in named:
                namesakes = bare[entry.name, entry.params.get("procs")]
                namesakes.setdefault(entry.params.get("occurrence"), []).append(entry)
        for (name, _), namesakes in bare.items():
            nearest = places[name][min(bisect_left(places[name], index), len(places[name]) - 1)]
            _assign(list(namesakes.values()), named[name][nearest])


def _assign(namesakes: list[list[Entry]], levels: dict[str, float]) -> None:
    if len(namesakes) > len(levels) or len(levels) > MAX_NAMESAKES:
        return
    free = dict(levels)
    for repeats in namesakes:
        # Packages keep their order. Where one has joined, the values show which was there.
        package = next(iter(free))
        if len(namesakes) < len(levels):
            package = min(free, key=lambda name: abs(free[name] - _level(repeats[0])))
        del free[package]
        for entry in repeats:
            add_params(entry, pkg=package)
            entry.params.pop("occurrence", None)


def _results(benches: Iterable[Bench], place: str) -> Iterator[Entry]:
    """A result is stored with the rest of its line as the unit, then again for each metric."""
    last: Entry | None = None
    for index, (title, amount, extra) in enumerate(benches):
        pairs = go_units.read_pairs(amount.split())
        if pairs is None:
            raise InvalidInput("expected a value and a unit", f"{place}[{index}]")
        parts = NAME.fullmatch(title[:1000])
        name, package = (parts[1], parts[2] or parts[4]) if parts else (title, None)
        metrics = [_to_metric(value, unit) for value, unit in pairs]
        if parts and parts[3] and last and (last.name, last.params.get("pkg")) == (name, package):
            known = {metric.name for metric in last.metrics}
            if parts[3] != "ns/op" or len(known) > 1:
                last.metrics += [metric for metric in metrics if metric.name not in known]
                continue
        cpus = re.search(r"\b(\d{1,5}) procs", extra)
        last = Entry(name, non_empty(procs=cpus and cpus[1]), metrics=metrics)
        written = [FormerCase(title, last.params)] if title != name else []
        add_params(last, pkg=package)
        last.renamed_from = written + last.renamed_from
        yield last


def _to_metric(value: float, unit: str) -> Metric:
    metric = go_units.to_metric(unit, [value], None)
    # The action takes less of anything for better, but Go writes rates too.
    metric.better = None if parse_unit(metric.unit).better else "lower"
    return metric


def _case(entry: Entry) -> tuple[str, str]:
    return entry.name, repr(sorted(entry.params.items()))


def _level(entry: Entry) -> float:
    value = entry.metrics[0].value or 0
    return math.log(value) if 0 < value < math.inf else 0.0


def _repeats(group: list[Entry], count: int) -> int:
    """How many in a row are one benchmark. Where every name repeats alike, the values decide."""
    levels = [_level(entry) for entry in group]
    limit = math.log(MAX_REPEAT_RATIO)
    jumps = [at for at in range(1, len(group)) if abs(levels[at] - levels[at - 1]) > limit]
    size = math.gcd(count, *jumps)
    # One slow repeat makes jumps too, but not one between each pair of equal parts.
    return size if len(jumps) == len(group) // size - 1 else count
