"""Values, changes and cases as people read them."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

WHOLE_NUMBER = re.compile(r"([0-9]+)(\.[0-9]+)?")
PARAM_NUMBER = re.compile(
    r"(?P<number>[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?)"
    r" ?((?P<prefix>[kmgt])(?P<binary>i)?)?b?",
    re.IGNORECASE | re.ASCII,
)
# In a label: a param's value such as `1e-05` or `4k`, and one that is below zero.
UNUSUAL_NUMBER = re.compile(r"(?<==)-?[0-9.]+ ?[ekmgt][-+0-9ib]*(?=[,\]])")
NEGATIVE = re.compile(r"(?<==)-([0-9z]+)(?=[,\]])")
DECIMAL_POINT = re.compile(r"(=-?[0-9]+)\.(?=[0-9]+[,\]])")
REVERSED_DIGITS = str.maketrans("0123456789", "9876543210")
SIZES = [(2.0**40, "TiB"), (2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")]
STEPS = {
    "s": [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"), (1e-12, "ps")],
    "B": SIZES,
    "B/s": [(size, f"{label}/s") for size, label in SIZES],
    "1/s": [(1e12, "T/s"), (1e9, "G/s"), (1e6, "M/s"), (1e3, "k/s"), (1.0, "/s")],
}


def readable_unit(value: float, unit: str) -> tuple[float, str]:
    """The divisor and label that suit a value of this size."""
    steps = STEPS.get(unit)
    if steps is None:
        return 1.0, unit
    return next((step for step in steps if (abs(value) or 1.0) >= step[0]), steps[-1])


def format_value(value: float, unit: str) -> str:
    divisor, label = readable_unit(value, unit)
    scaled = value / divisor
    number = f"{scaled:,.0f}" if 100 <= abs(scaled) < 1e12 else f"{scaled:.3g}"
    return f"{number} {label}".rstrip()


def relative_change(before: float, after: float) -> float | None:
    """The change as a fraction of `before`, or None where there is no such fraction."""
    if before == after:
        return 0.0
    change = (after - before) / abs(before) if before else None
    return change if change is not None and abs(change) < 1e300 else None


def size_ratio(before: float, after: float) -> float:
    """The larger value over the smaller, so that a halving is as large as a doubling.

    It is at least 1, and infinite where one value is zero or their signs differ.
    """
    if before == after:
        return 1.0
    if not before or not after or (before < 0) != (after < 0):
        return math.inf
    return max(before / after, after / before)


def format_change(before: float, after: float, unit: str) -> str:
    """`+11.1%`, or the plain difference (`+5`) when the start is zero."""
    change = relative_change(before, after)
    if change is None:
        return ("+" if after > before else "") + format_value(after - before, unit)
    return f"{change:+.1%}" if change else "0%"


def format_case(name: str, params: Mapping[str, object]) -> str:
    """`cast [size=64, to=float16]`."""
    listed = ", ".join(f"{key}={value}" for key, value in sorted(params.items()))
    return f"{name} [{listed}]" if listed else name


def natural_key(text: str) -> str:
    """Text that sorts `size=256` before `size=1024`: each whole number gets its length in front."""
    plain = UNUSUAL_NUMBER.sub(_written_out, text.lower())
    keyed = WHOLE_NUMBER.sub(lambda found: f"{len(found[1]):02}{found[0]}", plain)
    # A letter for the point puts 1 before 1.5, whatever follows it and in any collation.
    keyed = DECIMAL_POINT.sub(r"\1z", keyed)
    # The larger a negative number's digits, the earlier it comes.
    return NEGATIVE.sub(lambda found: f"00{found[1].translate(REVERSED_DIGITS)}zz", keyed)


def _written_out(found: re.Match[str]) -> str:
    number = param_number(found[0])
    return found[0] if number is None else format(Decimal(repr(number)).normalize(), "f")


@lru_cache(maxsize=4096)
def param_number(text: str) -> float | None:
    """The number that a param's value is, such as `1024`, `1e-05`, `4k` or `16MiB`."""
    if not (found := PARAM_NUMBER.fullmatch(text.strip())):
        return None
    base = 1024 if found["binary"] else 1000
    number = float(found["number"]) * base ** " kmgt".index((found["prefix"] or " ").lower())
    return float(number) if not number or 1e-100 < abs(number) < 1e100 else None


@lru_cache(maxsize=4096)
def param_order(text: str) -> tuple[bool, float, str]:
    """A key that sorts numbers by size, and any other text after them."""
    number = param_number(text)
    return number is None, number or 0, natural_key(text)


def case_order(name: str, params: Mapping[str, str]) -> tuple[object, ...]:
    """A key that sorts by name, and then by params."""
    return param_order(name), [(key, param_order(text)) for key, text in sorted(params.items())]


def short_commit(commit: str) -> str:
    """A git hash cut to ten characters. Any other id, such as a release, stays whole."""
    return commit[:10] if re.fullmatch(r"[0-9a-f]{20,}", commit) else commit
