"""Decides which columns hold names, values and parameters, and whether columns are runs."""

import re
from typing import NamedTuple

from perfdb.formats.table.cells import BLANK, FAILED, is_amount, is_date, unit_of
from perfdb.formats.table.headers import Header
from perfdb.formats.table.sheet import Sheet
from perfdb.measure.errors import InvalidInput
from perfdb.measure.units import parse_unit

MAX_LABELS = 200
COMMIT_IN_TEXT = re.compile(r"\b(?=[a-f]{0,39}\d)(?=\d{0,39}[a-f])[0-9a-f]{7,40}\b")
NAME_SYNONYMS = {"", "id", "label", "description"}
IF_TEXT = {"result": "status", "error": "error"}
RUN_ROLES = ("suite", "environment", "branch", "machine", "commit", "date", "commit_date")
REVISION = re.compile(
    r"[0-9a-f]{7,40}|[vr]?\d+(\.\d+)*([-.+]?\w+)?|(run|build|commit) ?#?\w+", re.I
)


class Columns(NamedTuple):
    roles: dict[str, int]
    values: list[int]
    params: list[int]
    notes: list[int]
    values_are_runs: bool


def assign_columns(sheet: Sheet) -> Columns:
    filled = [
        [row.cells[at] for row in sheet.rows if not BLANK.fullmatch(row.cells[at])]
        for at in range(len(sheet.headers))
    ]
    kinds = _kinds(sheet, filled)
    _refuse_durations(sheet, kinds, filled)
    roles: dict[str, int] = {}
    params, notes, values, undecided = [], [], [], []
    for at, kind in enumerate(kinds):
        if kind == "param":
            params.append(at)
        elif kind in ("note", "statistic", "release"):
            notes.append(at)
        elif kind and roles.setdefault(kind, at) == at:
            values += [at] if kind == "value" else []
        elif sheet.headers[at].unit or (_is_numeric(filled[at]) and "value" not in kinds):
            values.append(at)
        elif filled[at]:
            undecided.append(at)
    if len(params) + len(undecided) > MAX_LABELS:
        raise InvalidInput(f"more than {MAX_LABELS} columns hold no values", "header")
    if "name" not in roles and "value" not in roles:
        # With one row a run, a number that moves, such as a size, is a measurement.
        moving = [at for at in params if _is_numeric(filled[at]) and len(set(filled[at])) > 1]
        values += [at for at in moving if not _tells_rows_apart(sheet, roles, [], at)]
        params = [at for at in params if at not in values]
    if not values:
        hint = "give one the header value, or a unit as in time (ms)"
        raise InvalidInput(f"no column holds measurements; {hint}", f"line {sheet.rows[0].line}")
    distinguishing = [at for at in undecided if _tells_rows_apart(sheet, roles, params, at)]
    notes += [at for at in undecided if at not in distinguishing]
    runs = _values_are_runs(sheet, roles, values, filled)
    return Columns(roles, values, params + distinguishing, notes, runs)


def _kinds(sheet: Sheet, filled: list[list[str]]) -> list[str | None]:
    """Each column's role. Another column stands in for a commit or a name that is lacking."""
    kinds = [_role(header, cells) for header, cells in zip(sheet.headers, filled, strict=True)]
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


def _tells_rows_apart(sheet: Sheet, roles: dict[str, int], params: list[int], column: int) -> bool:
    """An unknown column is a parameter if it is all that separates two cases in one run."""
    identity = [roles[role] for role in (*RUN_ROLES, "name", "metric") if role in roles] + params
    seen: dict[tuple[str, ...], str] = {}
    varies = False
    for row in sheet.rows:
        cell = row.cells[column]
        if not cell or re.fullmatch(r"-?\d+[.,]\d{2,}", cell):
            return False
        varies |= seen.setdefault(tuple(row.cells[at] for at in identity), cell) != cell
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
