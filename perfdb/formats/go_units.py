"""The values and units on a line of Go's benchmark format."""

import re

from perfdb.formats.fields import to_sampled_metric
from perfdb.formats.unit_names import count_direction
from perfdb.measure.document import Better, FormerMetric, Metric
from perfdb.measure.units import parse_unit

NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?(?:e[+-]?\d+)?|NaN|Inf)", re.IGNORECASE | re.ASCII)
STANDARD_UNITS = ("ns/op", "MB/s", "B/op", "allocs/op")
# In `min-ns` and `p50-b` these are a statistic and a variant.
NOT_UNITS = {"min", "b", "h", "hr"}


def read_pairs(words: list[str]) -> list[tuple[float, str]] | None:
    """Values and their units, or None if the words are anything else.

    Go allows no space in a unit, but harnesses that print the format themselves write some.
    """
    pairs: list[tuple[float, list[str]]] = []
    for word in words:
        if NUMBER.fullmatch(word) and (not pairs or pairs[-1][1]):
            pairs.append((float(word), []))
        elif not pairs:
            return None
        elif pairs[-1][1] and pairs[-1][1][0] in STANDARD_UNITS:
            # The program's own output ran into the line.
            break
        else:
            pairs[-1][1].append(word)
    if not pairs or not pairs[-1][1] or any(NUMBER.fullmatch(unit[0]) for _, unit in pairs):
        return None
    return [(value, " ".join(unit)) for value, unit in pairs]


def to_metric(label: str, samples: list[float], better: Better | None) -> Metric:
    unit = _plain_unit(label)
    metric = to_sampled_metric("wall_time" if label == "ns/op" else label, samples, unit)
    metric.better = better or count_direction(label)
    if unit != label:
        metric.renamed_from = FormerMetric(label, label)
    return metric


def _plain_unit(label: str) -> str:
    """The time or size in a unit such as `p99-ns`, `ms/req` or `read-MB/s`."""
    if parse_unit(label).better:
        return label
    amount, _, per = label.partition("/")
    words = [word for word in re.split(r"[\W_]+", amount) if word not in NOT_UNITS]
    units = [
        word for word in words if parse_unit(word).base in ("s", "B") and parse_unit(word).better
    ]
    if len(units) != 1:
        return label
    if parse_unit(per).base != "s":
        return units[0]
    rate = f"{units[0]}/{per}"
    return rate if parse_unit(rate).better else label
