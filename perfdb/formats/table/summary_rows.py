"""Finds a spreadsheet's rows of totals and averages. A benchmark may be called `sum` too."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Callable

from perfdb.formats.table.cells import Numbers, is_amount
from perfdb.formats.table.columns import Columns
from perfdb.formats.table.sheet import Row, Sheet
from perfdb.measure.units import parse_unit

Summarise = Callable[[list[float]], float]

SUMMARIES: dict[re.Pattern[str], Summarise] = {
    re.compile(r"(.{1,60} |sub-?)?(totals?|sum|summe|gesamt)( .{1,30})?|overall|all"): math.fsum,
    re.compile(r"(overall |arithmetic )?(average|avg\.?|mean)"): statistics.fmean,
    re.compile(r"geo(metric)?\.? ?mean"): statistics.geometric_mean,
    re.compile(r"median"): statistics.median,
}
LABEL = re.compile(r"((grand |sub-?)?totals?|sum|average|avg|mean|median|geo(metric)? ?mean)")
# Cells are rounded for display, and their total before rounding.
TOLERANCE = 0.005
# A longer table has a subtotal for each group, and would be summed again for each.
MAX_SUMMARIES = 50


def summary_lines(sheet: Sheet, columns: Columns, numbers: Numbers) -> set[int]:
    """Rows that name no run or benchmark, and rows whose values are those of the rows above."""
    roles = columns.roles
    placing = [roles[role] for role in ("commit", "date") if role in roles]
    runs: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    lines = set()
    for row in sheet.rows:
        first, where = next(filter(None, row.cells)), [row.cells[at] for at in placing]
        name = [row.cells[roles["name"]]] if "name" in roles else []
        if LABEL.fullmatch(_plain(first)) and (first in where or not any(where or name)):
            lines.add(row.line)
        elif name:
            runs[tuple(where)].append(row)
    for rows in runs.values():
        lines |= _Arithmetic(sheet, columns, numbers).summaries(rows)
    return lines


class _Arithmetic:
    def __init__(self, sheet: Sheet, columns: Columns, numbers: Numbers) -> None:
        self.sheet, self.columns, self.numbers = sheet, columns, numbers

    def summaries(self, rows: list[Row]) -> set[int]:
        named = {row.line: self._summary_named(row) for row in rows}
        found: set[int] = set()
        above: list[Row] = []
        group: list[Row] = []
        tries = misses = 0
        for index, row in enumerate(rows):
            summarise = named[row.line] if misses < MAX_SUMMARIES else None
            tries += bool(summarise)
            # A spreadsheet's sum over a whole column takes in the subtotals too.
            wider = [above, rows[:index]] if summarise and tries <= MAX_SUMMARIES else []
            parts = [group, *wider]
            if summarise is math.fsum and not above:
                # A total may head its table.
                parts = [[each for each in rows if not named[each.line]]] if tries < 3 else []
            if summarise and any(self._agrees(row, part, summarise) for part in parts):
                found.add(row.line)
                group = []
            else:
                misses += bool(summarise)
                above.append(row)
                group.append(row)
        return found

    def _summary_named(self, row: Row) -> Summarise | None:
        name = _plain(row.cells[self.columns.roles["name"]])
        return next((how for words, how in SUMMARIES.items() if words.fullmatch(name)), None)

    def _agrees(self, row: Row, part: list[Row], summarise: Summarise) -> bool:
        # Two benchmarks may well have one value, but "Total" is seldom a benchmark.
        is_total = "total" in row.cells[self.columns.roles["name"]].lower()
        for column in self.columns.values[:MAX_SUMMARIES]:
            stated = self._value(row, column)
            values = [value for each in part if (value := self._value(each, column)) is not None]
            enough = len(values) >= (1 if is_total else 2) and min(values) >= 0
            usable = enough and (summarise is not statistics.geometric_mean or min(values) > 0)
            if stated and usable and math.isclose(stated, summarise(values), rel_tol=TOLERANCE):
                return True
        return False

    def _value(self, row: Row, column: int) -> float | None:
        if not is_amount(row.cells[column]):
            return None
        value, unit = self.numbers.read(row.cells[column], self.sheet.place(row, column))
        if not unit and "unit" in self.columns.roles:
            at = self.columns.roles["unit"]
            # A row of totals often leaves its unit out.
            unit = row.cells[at] or self.sheet.rows[0].cells[at]
        value *= parse_unit(unit or self.sheet.headers[column].unit).scale
        return value if abs(value) < 1e100 else None


def _plain(cell: str) -> str:
    return cell[:200].lower().strip(" :*=-_[]()")
