"""Units that people write into a name: `startup (ms)`, `latency_ms`, `tokens_per_second`."""

import re

from perfdb.measure.document import Better
from perfdb.measure.units import parse_unit

BRACKETED = re.compile(r"[(\[]([^()\[\]]{1,40})[)\]]$")
SUFFIX = re.compile(r"(?:[ _,-]{1,3}in)?[ _,-]{1,3}([^ _,-]{1,20})$")
RATIO = re.compile(r"([^\W_]{1,20})(?:[ _-]per[ _-]|/)([^\W_]{1,20})$", re.IGNORECASE)
FREE_UNITS = {"%", "percent", "count", "x", "ratio", "score", "points", "cycles", "allocs"}
# At the end of a name these are more often a minimum, or a variant's letter.
NOT_UNITS = {"min", "b", "h", "hr"}
TAIL_CHARS = 60
COSTS = re.compile(
    r"(?:^|[^a-z])(?:instructions?|instrs?|insns?|cycles?|cpb|allocs?|allocations?|mallocs?"
    r"|miss|misses|mispredicts|faults|syscalls)$"
)


def unit_in_name(text: str) -> tuple[str, str]:
    """The name without its unit, and the unit. A name with none comes back whole, with ""."""
    text = text.strip()
    tail = max(len(text) - TAIL_CHARS, 0)
    if found := BRACKETED.search(text, tail):
        unit = found[1].strip()
        if parse_unit(unit).better or unit.lower() in FREE_UNITS or "/" in unit:
            return text[: found.start()].rstrip(" _") or text, unit
    if found := RATIO.search(text, tail):
        # Lower case makes a rate of "Lookups per second", but must not make bytes of "Mb".
        unit = f"{found[1].lower() if len(found[1]) > 6 else found[1]}/{found[2]}"
        return text, unit if parse_unit(unit).better else ""
    if (found := SUFFIX.search(text, tail)) and _is_unit(found[1]):
        return text[: found.start()] or text, found[1]
    return text, text if _is_unit(text) else ""


def count_direction(unit: str) -> Better | None:
    """Lower, for a count of what the work cost, such as `cycles/op`. Its rate has no direction."""
    counted, _, per = unit.lower().partition("/")
    return "lower" if COSTS.search(counted.strip()) and parse_unit(per).base != "s" else None


def _is_unit(word: str) -> bool:
    return word == "%" or (bool(parse_unit(word).better) and word.lower() not in NOT_UNITS)
