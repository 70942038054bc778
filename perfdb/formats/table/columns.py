"""Decides which columns hold names, values and parameters, and whether columns are runs."""

import re
from typing import NamedTuple

from perfdb.formats.table.cells import BLANK, FAILED, is_amount, is_date, unit_of
from perfdb.formats.table.sheet import Sheet
from perfdb.measure.errors import InvalidInput

MOST_LABELS = 200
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
    roles: dict[str, int] = {}
    unknown, params, notes = [], [], []
    for at, header in enumerate(sheet.headers):
        role = header.role
        if role is None and filled[at] and all(map(is_date, filled[at])):
            role = "date"
        if role is None and filled[at] and all(re.match(r"\d\d?:\d\d", c) for c in filled[at]):
            role = "clock"
        if role == "value" and filled[at] and not _is_numeric(filled[at]) and len(filled[at]) > 1:
            role = "status" if header.label.lower() == "result" else role
        if role == "param":
            params.append(at)
        elif role == "note":
            notes.append(at)
        elif role is None or roles.setdefault(role, at) != at:
            unknown.append(at)
    if "release" in roles:
        release = roles.pop("release")
        if roles.setdefault("commit", release) != release:
            notes.append(release)

    numeric = [at for at in unknown if sheet.headers[at].unit or _is_numeric(filled[at])]
    textual = [at for at in sorted(set(unknown) - set(numeric)) if filled[at]]
    if "name" not in roles and "metric" in roles:
        roles["name"] = roles.pop("metric")
    if "name" not in roles and ("value" in roles or not roles.keys() & {"commit", "date"}):
        corner = (
            [0] if not sheet.headers[0].text and not _is_numeric(filled[0]) and filled[0] else []
        )
        for at in (corner or textual)[:1]:
            roles["name"] = at
            textual, notes = [c for c in textual if c != at], [c for c in notes if c != at]

    if "value" in roles:
        values = [roles["value"], *(at for at in numeric if sheet.headers[at].unit)]
        textual += [at for at in numeric if not sheet.headers[at].unit]
    else:
        values = numeric
    if not values:
        raise InvalidInput("no column holds numbers", f"line {sheet.rows[0].line}")
    if len(params) + len(textual) > MOST_LABELS:
        raise InvalidInput(
            f"more than {MOST_LABELS} columns are neither values nor known", "header"
        )
    telling = [at for at in textual if _tells_rows_apart(sheet, roles, params, at)]
    notes += [at for at in textual if at not in telling]
    runs = _values_are_runs(sheet, roles, values, filled)
    return Columns(roles, values, params + telling, notes, runs)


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
    if all(REVISION.fullmatch(header.label) or is_date(header.label) for header in headers):
        return True
    if len(values) < 2 or any(header.names_a_measure for header in headers):
        return False
    return any(unit_of(cell) for at in values for cell in filled[at])
