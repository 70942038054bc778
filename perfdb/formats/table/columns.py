"""Decides which columns hold names, values and parameters, and whether columns are runs.

Whether a column is a parameter follows from its header, its place and the kind of its cells. It
never follows from which rows there are, or one more row would rename the other rows' series.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from perfdb.formats.table.cells import BLANK, FAILED, is_amount, is_date, is_unix_time, unit_of
from perfdb.formats.table.headers import Header
from perfdb.formats.table.sheet import TOTAL, Sheet
from perfdb.measure.errors import InvalidInput
from perfdb.measure.units import parse_unit

MAX_LABELS = 200
COMMIT_IN_TEXT = re.compile(r"\b(?=[a-f]{0,39}\d)(?=\d{0,39}[a-f])[0-9a-f]{7,40}\b", re.I)
NAME_SYNONYMS = {"", "id", "label", "description"}
IF_TEXT = {"result": "status", "error": "error"}
RUN_ROLES = ("suite", "environment", "branch", "machine", "commit", "date", "commit_date")
REVISION = re.compile(
    r"[0-9a-f]{7,40}|[vr]?\d+(\.\d+)*([-.+]?\w+)?|(run|build|commit) ?#?\w+", re.I
)
MOMENT = re.compile(
    r"t|ts|(start |end |run |record )?time|.*(unix|epoch|stamp|date).*|(start|end)(ed)?"
    r"|(created|recorded|measured|finished|updated)( ?(at|on))?"
)
CENTRAL = {"mean", "median", "average", "avg", "best", "worst", "total", "sum"}


class Columns(NamedTuple):
    roles: dict[str, int]
    values: list[int]
    params: list[int]
    """Those whose header says so."""
    unknown: list[int]
    """Each of their cells is a param or an extra: see `is_param`."""
    notes: list[int]
    repeats: dict[int, str]
    """The values that are samples, each with the name of what they measure."""
    values_are_runs: bool

    def is_param(self, column: int, cell: str) -> bool:
        """Left of the values a cell describes the case. Right of them, only a short label does."""
        if not cell or "://" in cell or COMMIT_IN_TEXT.fullmatch(cell):
            return False
        if column < self.values[0]:
            return not re.fullmatch(r"-?\d+[.,]\d{4,}", cell)
        return not is_amount(cell) and len(cell.split()) <= 2


def assign_columns(sheet: Sheet) -> Columns:
    # A total's label may stand in a column of numbers or dates.
    rows = [row for row in sheet.rows if not TOTAL.fullmatch(row.cells[0])] or sheet.rows
    filled = [
        [row.cells[at] for row in rows if not BLANK.fullmatch(row.cells[at])]
        for at in range(len(sheet.headers))
    ]
    repeats = _repeats(sheet, filled)
    kinds = _kinds(sheet, filled, repeats)
    _refuse_durations(sheet, kinds, filled)
    roles: dict[str, int] = {}
    params, notes, values, unknown = [], [], [], []
    for at, kind in enumerate(kinds):
        if kind == "param":
            params.append(at)
        elif kind in ("note", "statistic", "release"):
            notes.append(at)
        elif kind and roles.setdefault(kind, at) == at:
            values += [at] if kind == "value" else []
        elif kind in ("date", "commit_date", "clock"):
            notes.append(at)
        elif (
            at in repeats
            or sheet.headers[at].unit
            or (_is_numeric(filled[at]) and "value" not in kinds)
        ):
            values.append(at)
        elif filled[at]:
            unknown.append(at)
    if len(params) + len(unknown) > MAX_LABELS:
        raise InvalidInput(f"more than {MAX_LABELS} columns hold no values", "header")
    if "name" not in roles and "value" not in roles:
        # With one row a run, a size that does not come before the values is one of them.
        sizes = [
            at for at in params if _is_size(sheet, at, filled) and at > min(values, default=-1)
        ]
        values, params = sorted(values + sizes), [at for at in params if at not in sizes]
    if not values:
        hint = "give one the header value, or a unit as in time (ms)"
        raise InvalidInput(f"no column holds measurements; {hint}", f"line {sheet.rows[0].line}")
    runs = not repeats and _values_are_runs(sheet, roles, values, filled)
    columns = Columns(roles, values, params, unknown, notes, repeats, runs)
    _refuse_ambiguous(sheet, columns, filled)
    return columns


def _repeats(sheet: Sheet, filled: list[list[str]]) -> dict[int, str]:
    """`run 1`, `run 2` and so on. Numbers that start later, as `run 101` does, are builds'."""
    groups: dict[str, dict[int, int]] = defaultdict(dict)
    for at, header in enumerate(sheet.headers):
        if (repeat := header.repeat) and (not filled[at] or _is_numeric(filled[at])):
            groups[repeat[0]][at] = repeat[1]
    return {at: stem for stem, own in groups.items() if min(own.values()) <= 1 for at in own}


def _kinds(sheet: Sheet, filled: list[list[str]], repeats: dict[int, str]) -> list[str | None]:
    """Each column's role. Another column stands in for a commit or a name that is lacking."""
    kinds = [_role(header, cells) for header, cells in zip(sheet.headers, filled, strict=True)]
    for at, header in enumerate(sheet.headers):
        if at in repeats:
            kinds[at] = None
        elif repeats and header.words in CENTRAL:
            kinds[at] = "statistic"
    measured = {at for at, kind in enumerate(kinds) if kind in (None, "value")}
    measured = {at for at in measured if _is_numeric(filled[at])}
    for at in sorted(measured):
        if len(measured) > 1 and _holds_unix_times(sheet.headers[at], filled[at]):
            kinds[at] = "commit_date" if "commit" in sheet.headers[at].words else "date"
            measured.remove(at)
    for role, stand_in in (("commit", "release"), ("name", "metric")):
        if role not in kinds and stand_in in kinds:
            kinds[kinds.index(stand_in)] = role
    if "name" not in kinds and ("value" in kinds or not {"commit", "date"} & set(kinds)):
        texts = [at for at, cells in enumerate(filled) if cells and not _is_numeric(cells)]
        nameless = [at for at in texts if sheet.headers[at].label.lower() in NAME_SYNONYMS]
        for at in (nameless + [at for at in texts if kinds[at] is None])[:1]:
            kinds[at] = "name"
    return kinds


def _role(header: Header, cells: list[str]) -> str | None:
    """The header's role, unless the cells show better."""
    if header.role is None and cells and all(map(is_date, cells)):
        return "date"
    if header.role is None and cells and all(re.match(r"\d\d?:\d\d", cell) for cell in cells):
        return "clock"
    if header.role is None and cells and all(parse_unit(cell).better for cell in set(cells)):
        return "unit"
    if header.role in ("note", "release") and cells and all(map(_has_known_unit, cells)):
        return None
    if cells and not any(map(is_amount, cells)):
        return IF_TEXT.get(header.label.lower(), header.role)
    return header.role


def _holds_unix_times(header: Header, cells: list[str]) -> bool:
    """No benchmark takes decades, but 1,790,841,600 ns is under two seconds."""
    if not MOMENT.fullmatch(header.words) or not all(map(is_unix_time, cells)):
        return False
    base, scale = parse_unit(header.unit or "s")
    return base == "s" and float(cells[0].replace(",", ".")) * scale > 1e8


def _has_known_unit(cell: str) -> bool:
    # A build may be called 12b, but no time or size is written that way.
    return " " in cell and bool(parse_unit(unit_of(cell)).better)


def _refuse_durations(sheet: Sheet, kinds: list[str | None], filled: list[list[str]]) -> None:
    """1:23 may be hours or minutes. Under `time`, beside a date, it is the time of day."""
    for header, kind, cells in zip(sheet.headers, kinds, filled, strict=True):
        of_day = "time" in header.label.lower() and not header.unit and "date" in kinds
        if kind == "clock" and header.names_a_measure and not (of_day or "value" in kinds):
            reason = f"{cells[0][:60]!r} is not a number; write it in seconds"
            raise InvalidInput(reason, f"column {header.text[:60]!r}")


def _is_numeric(cells: list[str]) -> bool:
    """Most cells decide, so that one mistyped number is refused and does not hide its column."""
    return 2 * sum(bool(is_amount(c) or FAILED.fullmatch(c)) for c in cells) >= max(len(cells), 1)


def _is_size(sheet: Sheet, column: int, filled: list[list[str]]) -> bool:
    return sheet.headers[column].words == "size" and _is_numeric(filled[column])


def _refuse_ambiguous(sheet: Sheet, columns: Columns, filled: list[list[str]]) -> None:
    """Rows that only an undecided column tells apart may be samples or different cases."""
    headers, named = sheet.headers, "name" in columns.roles
    measures = [at for at in columns.values if headers[at].names_a_measure]
    counts = [
        at
        for at in columns.values[:MAX_LABELS]
        if at not in (*measures[:MAX_LABELS], *columns.roles.values())
        and (_is_size(sheet, at, filled) or (measures and at < measures[0]))
        and at not in columns.repeats
        and all(cell.isdecimal() for cell in filled[at])
    ]
    cases = case_keys(sheet, columns)
    for at in columns.unknown + ([] if columns.values_are_runs else counts):
        if tells_rows_apart(sheet, cases, at):
            title = headers[at].text[:60]
            other = f"note {title}" if at in columns.unknown else f"{title} (count)"
            reason = (
                "is ambiguous: rows of one benchmark differ only in it; "
                f"head it 'param {title}' if they are different cases, and else '{other}'"
            )
            raise InvalidInput(reason, f"column {title!r}")
    for at in columns.params if not named and "value" not in columns.roles else ():
        runs = _cells(sheet, [columns.roles[role] for role in RUN_ROLES if role in columns.roles])
        moves = _is_size(sheet, at, filled) and len(set(filled[at])) > 1
        if moves and not tells_rows_apart(sheet, runs, at):
            reason = (
                "is ambiguous: it changes from run to run; head it 'param size' if it says what "
                "was measured, or give it a unit, as in 'size (B)'"
            )
            raise InvalidInput(reason, f"column {headers[at].text[:60]!r}")


def _cells(sheet: Sheet, columns: list[int]) -> list[tuple[str, ...]]:
    return [tuple(row.cells[at] for at in columns) for row in sheet.rows]


def case_keys(sheet: Sheet, columns: Columns, unknown: bool = True) -> list[tuple[str, ...]]:
    """For each row, the cells that say which run and case it is of."""
    roles = [
        columns.roles[role] for role in (*RUN_ROLES, "name", "metric") if role in columns.roles
    ]
    others = columns.unknown if unknown else []
    return [
        (*key, *(row.cells[at] if columns.is_param(at, row.cells[at]) else "" for at in others))
        for key, row in zip(_cells(sheet, roles + columns.params), sheet.rows, strict=True)
    ]


def tells_rows_apart(sheet: Sheet, keys: list[tuple[str, ...]], column: int) -> bool:
    """Whether rows of one key differ in it. A column with gaps or with decimals names no cases."""
    seen: dict[tuple[str, ...], str] = {}
    varies = False
    for key, row in zip(keys, sheet.rows, strict=True):
        cell = row.cells[column]
        if not cell or re.fullmatch(r"-?\d+[.,]\d{2,}", cell):
            return False
        varies |= seen.setdefault(key, cell) != cell
    return varies


def _values_are_runs(
    sheet: Sheet, roles: dict[str, int], values: list[int], filled: list[list[str]]
) -> bool:
    if "name" not in roles or roles.keys() & {"value", "commit", "date"}:
        return False
    headers = [sheet.headers[at] for at in values]
    if all(
        REVISION.fullmatch(header.label)
        or is_date(header.label)
        or COMMIT_IN_TEXT.search(header.label)
        for header in headers
    ):
        return True
    if len(values) < 2 or any(header.names_a_measure for header in headers):
        return False
    return any(unit_of(cell) for at in values for cell in filled[at])
