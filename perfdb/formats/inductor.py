"""The CSV of PyTorch's `benchmarks/dynamo`, by which the inductor is measured. It has no units."""

from perfdb.formats.fields import add_params, non_empty
from perfdb.formats.options import ReadOptions
from perfdb.formats.table.records import Record, has_columns, read_records
from perfdb.measure.document import Better, Entry, FormerMetric, Metric, RunDocument
from perfdb.measure.errors import InvalidInput

COUNTS = ("graph_breaks", "unique_graph_breaks", "unique_graphs", "cudagraph_skips")
METRICS: dict[str, tuple[str, Better | None]] = {
    "speedup": ("x", "higher"),
    "abs_latency": ("ms", None),
    "compilation_latency": ("s", None),
    "compression_ratio": ("x", "higher"),
    "eager_peak_mem": ("GB", None),
    "dynamo_peak_mem": ("GB", None),
    **dict.fromkeys(COUNTS, ("count", "lower")),
}
EXTRAS = ("calls_captured", "autograd_captures", "autograd_compiles")


def recognises(text: str) -> bool:
    return any(has_columns(text, "dev", "name", "batch_size", k) for k in ("speedup", "accuracy"))


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    rows = read_records(text, options, {*METRICS, *EXTRAS, "batch_size"}, words_allowed=True)
    return [RunDocument([_to_entry(row, options) for row in rows])]


def _to_entry(row: Record, options: ReadOptions) -> Entry:
    if "name" not in row.texts:
        raise InvalidInput("this row names no model", row.place)
    # A model that did not load has the batch size 0.
    entry = Entry(row.texts["name"], non_empty(batch_size=row.numbers.get("batch_size") or None))
    add_params(entry, dev=row.texts.get("dev"))
    add_params(entry, tag=row.texts.get("tag"))
    status = row.texts.get("accuracy") or row.texts.get("speedup")
    if status == "pass_due_to_skip":
        entry.skipped = status
    elif (status and status != "pass") or row.numbers.get("speedup") == 0:
        entry.error = status or "it did not run, so its speedup is 0"
    else:
        entry.metrics = [Metric("accuracy", 1, "pass", "higher")] if status else []
        entry.metrics += [_to_metric(row, key, options) for key in METRICS if key in row.numbers]
        entry.extras = {key: row.numbers[key] for key in EXTRAS if key in row.numbers}
    return entry


def _to_metric(row: Record, key: str, options: ReadOptions) -> Metric:
    unit, better = METRICS[key]
    if unit == "GB" and row.texts.get("dev") == "cpu":
        # There the script multiplies the host's memory by a percentage, and not by a fraction.
        return Metric(key, row.numbers[key] / 100, unit)
    former = FormerMetric(key, options.unit or "")
    return Metric(key, row.numbers[key], unit, better, renamed_from=former)
