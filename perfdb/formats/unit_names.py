"""Units that people write into a name: `startup (ms)`, `latency_ms`, `tokens_per_second`."""

import re

from perfdb.measure.units import parse_unit

BRACKETED = re.compile(r"[(\[]([^()\[\]]{1,40})[)\]]$")
SUFFIX = re.compile(r"(?:[ _,-]+in)?[ _,-]{1,3}([^ _,-]{1,20}(?:[ _]per[ _][a-z]{1,12})?)$", re.I)
RATE = re.compile(r"(?:[ _]per[ _]|/)(?:s|sec|second)$", re.IGNORECASE)
FREE_UNITS = {"%", "percent", "count", "x", "ratio", "score", "points", "cycles", "allocs"}
# At the end of a name these are more often a minimum, or a variant's letter.
NOT_UNITS = {"min", "b", "h", "hr"}
TAIL_CHARS = 60


def unit_in_name(text: str) -> tuple[str, str]:
    """The name without its unit, and the unit. A name with none comes back whole, with ""."""
    text = text.strip()
    tail = max(len(text) - TAIL_CHARS, 0)
    if found := BRACKETED.search(text, tail):
        unit = found[1].strip()
        if parse_unit(unit).better or unit.lower() in FREE_UNITS or "/" in unit:
            return text[: found.start()].rstrip(" _") or text, unit
    if found := SUFFIX.search(text, tail):
        unit = found[1].replace("_", " ")
        if (parse_unit(unit).better and unit.lower() not in NOT_UNITS) or unit == "%":
            return text[: found.start()] or text, unit
    whole = text.replace("_", " ")
    if parse_unit(whole).better and whole.lower() not in NOT_UNITS:
        return text, whole
    return text, "1/s" if RATE.search(text, tail) and "err" not in text.lower() else ""
