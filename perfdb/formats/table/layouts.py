"""Turns a sheet's cells into runs. Rows that repeat a commit and a name are samples."""

import re
from datetime import datetime
from typing import Any

from perfdb.formats.fields import non_empty
from perfdb.formats.options import ReadOptions
from perfdb.formats.table.cells import BLANK, FAILED, Dates, Numbers, is_amount, is_date
from perfdb.formats.table.columns import COMMIT_IN_TEXT, assign_columns, case_keys, tells_rows_apart
from perfdb.formats.table.sheet import Row, read_sheet
from perfdb.formats.table.summary_rows import summary_lines
from perfdb.formats.unit_names import BRACKETED, count_direction, unit_in_name
from perfdb.measure import limits
from perfdb.measure.document import (
    Better,
    Commit,
    Entry,
    FormerCase,
    FormerMetric,
    Metric,
    RunDocument,
)
from perfdb.measure.errors import InvalidInput, TooLarge

DIRECTIONS: dict[Better, str] = {
    "lower": r"lower|smaller|less|down|min",
    "higher": r"higher|bigger|larger|more|up|max",
}
MANGLED_ID = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
NO_ERROR = re.compile(r"^(no|false|ok)$", re.IGNORECASE)


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    return SheetReader(text, options).read()


class SheetReader:
    def __init__(self, text: str, options: ReadOptions) -> None:
        self.sheet = sheet = read_sheet(text)
        self.columns = columns = assign_columns(sheet)
        amounts = (row.cells[at] for row in sheet.rows for at in columns.values)
        self.numbers = Numbers(amounts, sheet.separator, options)
        dates = [self._cell(row, role) for row in sheet.rows for role in ("date", "commit_date")]
        self.dates = Dates(dates + [header.label for header in sheet.headers], options)
        self.placed = any(any(self._run_cells(row)) for row in sheet.rows)
        self.runs: dict[tuple[object, ...], RunDocument] = {}
        # Stored series may have as params only the unknown columns that told their rows apart.
        keys = case_keys(sheet, columns, unknown=False) if columns.unknown else []
        self.telling = [at for at in columns.unknown if tells_rows_apart(sheet, keys, at)]

    def read(self) -> list[RunDocument]:
        count, summaries = 0, summary_lines(self.sheet, self.columns, self.numbers)
        for row in self.sheet.rows:
            if row.line in summaries:
                continue
            for column in self.columns.values:
                if entry := self._entry(row, column):
                    self._run(row, column).entries.append(entry)
                    count += 1
            if count > limits.RESULTS or len(self.runs) > limits.RUNS:
                reason = f"more than the limit of {limits.RESULTS:,} values or {limits.RUNS:,} runs"
                raise TooLarge(reason, f"line {row.line}")
        if not self.runs:
            raise InvalidInput("no row holds a value", f"line {self.sheet.rows[0].line}")
        if self.columns.values_are_runs:
            return [self.runs[key] for key in sorted(self.runs, key=lambda key: str(key[0]))]
        return list(self.runs.values())

    def _cell(self, row: Row, role: str) -> str:
        at = self.columns.roles.get(role)
        return "" if at is None or BLANK.fullmatch(row.cells[at]) else row.cells[at]

    def _run_cells(self, row: Row) -> list[str]:
        """The cells that say which run a row is of."""
        return [self._cell(row, role) for role in ("commit", "date") if role in self.columns.roles]

    def _entry(self, row: Row, column: int) -> Entry | None:
        cell, header = row.cells[column], self.sheet.headers[column]
        place = self.sheet.place(row, column)
        status = self._cell(row, "status")
        failed = status if FAILED.fullmatch(status) else ""
        error = NO_ERROR.sub("", self._cell(row, "error")) or failed
        if BLANK.fullmatch(cell) and not (error and column == self.columns.values[0]):
            return None
        name, metric, unit = self._describe(row, column)
        if not name:
            raise InvalidInput("this value has no benchmark name", place)
        columns = self.columns
        inferred = [at for at in columns.unknown if columns.is_param(at, row.cells[at])]
        # A name from a header is in lower case, so that a retyped header changes nothing.
        from_header = "name" not in columns.roles
        entry = Entry(name.lower() if from_header else name, self._params(row, inferred))
        for others in (self.telling, [], inferred):
            former = FormerCase(name, self._params(row, others))
            if former not in (FormerCase(entry.name, entry.params), *entry.renamed_from):
                entry.renamed_from.append(former)
        spelled, metric = metric, metric.lower() if metric == header.label else metric
        if error or (FAILED.fullmatch(cell) and metric == "value"):
            entry.error = error or cell
        elif FAILED.fullmatch(cell):
            entry.metrics = [Metric(metric, error=cell)]
        else:
            value, own_unit = self.numbers.read(cell, place)
            unit = self._cell(row, "unit") or unit
            former_metric = FormerMetric(spelled, own_unit or header.unit or unit)
            unit = own_unit or header.plain_unit or unit
            better = self._direction(row) or count_direction(unit)
            entry.metrics = [Metric(metric, value, unit, better)]
            if former_metric != FormerMetric(metric, unit):
                entry.metrics[0].renamed_from = former_metric
            notes = columns.notes + [at for at in columns.unknown if at not in inferred]
            entry.extras = non_empty(**self._labelled(row, notes))
        return entry

    def _params(self, row: Row, unknown: list[int]) -> dict[str, Any]:
        return non_empty(**self._labelled(row, self.columns.params + unknown))

    def _describe(self, row: Row, column: int) -> tuple[str, str, str]:
        """The benchmark's name, the metric's, and a unit that either of them holds."""
        header, roles = self.sheet.headers[column], self.columns.roles
        if "name" not in roles:
            if column == roles.get("value") and "unit" in roles:
                return "", "value", ""  # Rows of several units are not one benchmark.
            return self.columns.repeats.get(column, header.label) or "value", "value", ""
        name, unit = row.cells[roles["name"]], ""
        if BRACKETED.search(name[-60:]) and not self._cell(row, "unit"):
            name, unit = unit_in_name(name)
        label = self.columns.repeats.get(column, header.label)
        if label and column != roles.get("value") and not self.columns.values_are_runs:
            return name, label, unit
        metric, metric_unit = unit_in_name(self._cell(row, "metric"))
        return name, metric or "value", metric_unit or unit

    def _labelled(self, row: Row, columns: list[int]) -> dict[str, str]:
        headers = self.sheet.headers
        return {headers[at].text.lower(): row.cells[at] for at in columns if headers[at].text}

    def _direction(self, row: Row) -> Better | None:
        cell = self._cell(row, "better")
        for better, words in DIRECTIONS.items():
            if re.match(words, cell, re.IGNORECASE):
                return better
        if cell:
            place = self.sheet.place(row, self.columns.roles["better"])
            raise InvalidInput(f"{cell[:60]!r} is neither lower nor higher", place)
        return None

    def _date(self, row: Row, role: str) -> datetime | None:
        cell = self._cell(row, role)
        if cell and role == "date":
            cell = f"{cell} {self._cell(row, 'clock')}".strip()
        place = self.sheet.place(row, self.columns.roles[role]) if cell else ""
        return self.dates.read(cell, place)

    def _run(self, row: Row, column: int) -> RunDocument:
        commit, label = self._cell(row, "commit").lstrip("'"), self.sheet.headers[column].label
        by_column = self.columns.values_are_runs
        # A run's column is headed by its commit, its date, both, or any other label.
        if named := by_column and COMMIT_IN_TEXT.search(label):
            commit, label = named[0].lower(), label.replace(named[0], "").strip(" ()[]@,/-")
        dated_column = by_column and is_date(label)
        if by_column and not dated_column and not named:
            commit = label
        if MANGLED_ID.fullmatch(commit) and is_amount(commit):
            reason = f"a spreadsheet turned this commit id into {commit}; format the column as text"
            raise InvalidInput(reason, f"line {row.line}")
        suite, environment, branch, machine = (
            self._cell(row, role) or None for role in ("suite", "environment", "branch", "machine")
        )
        when = commit or (self._cell(row, "date"), self._cell(row, "clock"))
        key = (f"{column:09}" if by_column else "", when, suite, environment, branch, machine)
        if key not in self.runs:
            if self.placed and not any(self._run_cells(row)):
                reason = "has no commit or date, though other rows do; fill it in on every row"
                raise InvalidInput(reason, f"line {row.line}")
            started = self.dates.read(label, "header") if dated_column else self._date(row, "date")
            revision = Commit(commit, time=self._date(row, "commit_date")) if commit else None
            run = RunDocument([], suite, environment, branch, revision, started_at=started)
            run.system = non_empty(hostname=machine)
            self.runs[key] = run
        return self.runs[key]
