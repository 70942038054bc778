"""What the readers of console output share."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from perfdb.measure import limits
from perfdb.measure.document import Entry
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_entry_count

# Far more than any tool's own lines take, and it bounds the work of a pattern on a line.
LINE_CHARS = 4_000
# With commas between thousands, as the tools write them in every locale.
NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{1,30})?(?:[eE][+-]?\d{1,3})?"
TIME_UNIT = r"(?:[pnuµμm]?s)"
# What GitHub Actions and Azure Pipelines put before each line of a downloaded log.
CI_PREFIX = re.compile(
    r"^(?:[^\t\n]{1,200}\t[^\t\n]{1,200}\t)?\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z(?: |$)",
    re.MULTILINE,
)

Line = tuple[int, str]


def without_ci_prefixes(text: str) -> str:
    return CI_PREFIX.sub("", text) if CI_PREFIX.match(text) else text


def numbered_lines(text: str) -> Iterator[Line]:
    """Without their trailing spaces."""
    for number, line in enumerate(text.split("\n"), start=1):
        yield number, line[:LINE_CHARS].rstrip()


def to_number(text: str) -> float:
    return float(text.replace(",", ""))


def collect(entries: Iterable[Entry]) -> list[Entry]:
    """Stops at the limit, so that an endless log is refused before it fills the memory."""
    found = list(islice(entries, limits.ENTRIES + 1))
    check_entry_count(len(found))
    return found


def require_results(entries: Iterable[Entry], tool: str) -> list[Entry]:
    if found := collect(entries):
        return found
    raise InvalidInput(f"this looks like the output of {tool}, but it holds no result")


def cut_short(name: str, line: int) -> InvalidInput:
    reason = f"the result of {name[:200]!r} is incomplete; the file may be cut short"
    return InvalidInput(reason, f"line {line}")
