"""Cases, results and profiles as tables for a terminal. Users' text is never read as markup."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import quantiles
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from perfdb.measure.display import format_case, format_value
from perfdb.measure.document import Entry, RunDocument
from perfdb.measure.measurements import flatten
from workers.processes.log import printable
from workers.running.harness_process import Variant

COLUMNS = {"wall_time": "time", "cpu_time": "CPU time", "peak_memory": "peak memory"}
PROFILE_ROWS = 8


def case_list(suite: str, variants: Sequence[Variant]) -> Iterator[RenderableType]:
    for variant in variants:
        line = _text(f"{suite}  {variant.label}")
        if variant.tags:
            line.append_text(_text(f"  tags: {', '.join(variant.tags)}", "dim"))
        if variant.skipped:
            line.append_text(_text(f"  skipped: {variant.skipped}", "yellow"))
        yield line


def results(document: RunDocument) -> Iterator[RenderableType]:
    measured = [e for e in document.entries if e.error is None and e.skipped is None]
    shared = _shared([entry.params for entry in measured])
    revision = f" at {document.commit.id}" if document.commit else ""
    yield _text(format_case(f"{document.suite}{revision}", shared), "bold")
    if measured:
        yield _table(measured, shared)
    for entry in measured:
        if entry.warnings:
            yield _text(f"! {_label(entry, shared)}: {'; '.join(entry.warnings)}", "yellow")
    for entry in measured:
        if entry.profile:
            yield _text(f"\nProfile of {_label(entry, shared)}", "bold")
            yield _profile(entry)
    omissions = flatten(document).omissions
    skips = Counter((each.name, each.reason) for each in omissions if each.skipped)
    for (name, reason), count in skips.items():
        yield _text(f"skipped {count} of {name}: {reason}", "dim")
    for failure in (each for each in omissions if not each.skipped):
        metric = f" {failure.metric}" if failure.metric else ""
        label = format_case(failure.name, failure.params)
        yield _text(f"FAILED {label}{metric}: {failure.reason}", "red")
    failed = sum(entry.error is not None for entry in document.entries)
    yield _text(f"{len(measured)} measured, {failed} failed, {skips.total()} skipped\n")


def _table(entries: list[Entry], shared: Mapping[str, Any]) -> Table:
    rows = [_cells(entry) for entry in entries]
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("case", overflow="fold")
    for heading in headings:
        table.add_column(_text(heading), justify="right", no_wrap=len(headings) <= 5)
    for entry, row in zip(entries, rows, strict=True):
        label = _text(_label(entry, shared) + (" !" if entry.warnings else ""))
        table.add_row(label, *(_text(row.get(heading, "")) for heading in headings))
    return table


def _cells(entry: Entry) -> dict[str, str]:
    cells = {}
    for result in flatten(RunDocument([entry])).measurements:
        cells[COLUMNS.get(result.metric, result.metric)] = format_value(result.value, result.unit)
        if result.metric == "wall_time" and len(result.samples) > 2 and result.value:
            low, _, high = quantiles(result.samples, n=4, method="inclusive")
            cells["IQR"] = f"{(high - low) / result.value:.1%}"
    return cells


def _profile(entry: Entry) -> Table:
    table = Table("op", "calls", "self time", "source", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in entry.profile[:PROFILE_ROWS]:
        cells = (row.op, f"{row.count:.4g}", format_value(row.self_time, "s"), row.source or "")
        table.add_row(*map(_text, cells))
    return table


def _shared(params: list[dict[str, Any]]) -> dict[str, Any]:
    """The params that every row has in common, which the title shows once."""
    first = params[0] if params else {}
    return {key: first[key] for key in first if all(p.get(key) == first[key] for p in params)}


def _label(entry: Entry, shared: Mapping[str, Any]) -> str:
    return format_case(entry.name, {k: v for k, v in entry.params.items() if k not in shared})


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
