"""`vllm bench serve`, `latency` and `throughput`: their JSON, and what they print."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from perfdb.formats.fields import as_params, convert_lax, non_empty, number_duplicates
from perfdb.formats.logs import NUMBER, cut_short, numbered_lines, require_results, to_number
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Commit, Entry, Metric, RunDocument

# What was asked for. The later ones are in a file only if `--metadata` put them there.
SETTINGS = (
    *("backend", "label", "num_prompts", "request_rate", "burstiness", "max_concurrency"),
    *("dataset_name", "input_len", "output_len", "random_input_len", "random_output_len"),
    *("tensor_parallel_size", "tp", "dtype", "quantization"),
)
UNSET = (None, "", "None")
LATENCY = re.compile(r"(mean|median|p[\d.]{1,9})_(ttft|tpot|itl|e2el)_ms")
RATES = (
    *("request_throughput", "request_goodput", "input_throughput", "output_throughput"),
    *("total_token_throughput", "requests_per_second", "tokens_per_second"),
    "output_tokens_per_second",
)
EXTRAS = ("completed", "failed", "duration", "total_input_tokens", "total_output_tokens")
PRINTED = {
    "successful requests": "completed",
    "failed requests": "failed",
    "maximum request concurrency": "max_concurrency",
    "request rate configured": "request_rate",
    "benchmark duration": "duration",
    "request throughput": "request_throughput",
    "request goodput": "request_goodput",
    "input token throughput": "input_throughput",
    "output token throughput": "output_throughput",
    "total token throughput": "total_token_throughput",
}
SERVING = "= Serving Benchmark Result ="
FIGURE = re.compile(rf"([\w .]{{1,60}}?)(?: \((\S{{1,9}})\))?: {{1,60}}({NUMBER})")
AVERAGE = re.compile(rf"Avg latency: ({NUMBER}) seconds")
PERCENTILE = re.compile(rf"(\d\d)% percentile latency: ({NUMBER}) seconds")
THROUGHPUT = re.compile(
    rf"Throughput: ({NUMBER}) requests/s, ({NUMBER}) (?:total )?tokens/s"
    rf"(?:, ({NUMBER}) output tokens/s)?"
)
ARGUMENT = re.compile(r"[( ](\w{1,60})='?([^,')]{1,200})")


class Latency(Struct):
    avg_latency: float
    latencies: list[float] = []
    percentiles: dict[str, float] = {}


def recognises(data: Any) -> bool:
    keys = data.keys() if isinstance(data, dict) else set()
    pairs = ("request_throughput", "completed"), ("requests_per_second", "tokens_per_second")
    return "avg_latency" in keys or any(set(pair) <= keys for pair in pairs)


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    file = convert_lax(data, dict[str, Any])
    commit = next((file[key] for key in ("commit", "commit_id", "git_sha") if file.get(key)), None)
    run = RunDocument([_to_entry(file)], commit=Commit(str(commit)) if commit else None)
    # In the zone of the machine, which the file does not name.
    with suppress(ValueError):
        run.started_at = datetime.strptime(str(file.get("date")), "%Y%m%d-%H%M%S").replace(
            tzinfo=UTC
        )
    return [run]


def _to_entry(file: dict[str, Any]) -> Entry:
    if "avg_latency" in file:
        latency = convert_lax(file, Latency)
        central = latency.percentiles.get("50", latency.avg_latency)
        return Entry("latency", wall_time=central, samples=latency.latencies)
    keys = [key for key in file if key in RATES or LATENCY.fullmatch(key)]
    figures = convert_lax({key: file[key] for key in keys}, dict[str, float | None])
    metrics = [
        Metric(key, value, "1/s" if key in RATES else "ms")
        for key, value in figures.items()
        if value is not None
    ]
    if "requests_per_second" in file:
        return Entry("throughput", metrics=metrics)
    settings = {key: _plain(file[key]) for key in SETTINGS if file.get(key) not in UNSET}
    # Releases differ in whether they write these defaults.
    defaults = {("burstiness", 1.0), ("request_rate", "inf")}
    params = {
        key: value for key, value in as_params(settings).items() if (key, value) not in defaults
    }
    entry = Entry(str(file.get("model_id") or "serve"), params, metrics=metrics)
    entry.extras = non_empty(**{key: file.get(key) for key in EXTRAS})
    if file.get("completed") == 0:
        entry.error = "no request succeeded"
    elif file.get("failed"):
        entry.warnings = ["some requests failed, and the figures are those of the others"]
    return entry


def _plain(value: Any) -> Any:
    """A printed setting as the JSON has it."""
    if value == float("inf"):
        return "inf"
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+\.\d+", value) else value


def recognises_text(text: str) -> bool:
    return SERVING in text or bool(AVERAGE.search(text) or THROUGHPUT.search(text))


def read_text(text: str, options: ReadOptions) -> list[RunDocument]:
    entries = require_results(map(_to_entry, _printed_files(text)), "vLLM")
    # A sweep prints results of settings that the log may not show.
    number_duplicates(entries)
    return [RunDocument(entries)]


def _printed_files(text: str) -> Iterator[dict[str, Any]]:
    settings: dict[str, Any] = {}
    serving: dict[str, Any] | None = None
    latency: dict[str, Any] | None = None
    for number, line in ((number, line.strip()) for number, line in numbered_lines(text)):
        if latency and (percentile := PERCENTILE.match(line)):
            latency["percentiles"][percentile[1]] = to_number(percentile[2])
            continue
        yield from [latency] if latency else []
        latency = None
        if line.startswith("Namespace("):
            arguments = dict(ARGUMENT.findall(line))
            settings = {key: arguments.get(key) for key in SETTINGS[:6]}
            settings["model_id"] = arguments.get("model")
        elif SERVING in line:
            if serving is not None:
                raise cut_short("the serving benchmark", number)
            serving = {}
        elif serving is not None and line.startswith("=" * 20):
            yield serving | non_empty(**settings)
            serving, settings = None, {}
        elif serving is not None and (figure := FIGURE.fullmatch(line)):
            words = figure[1].lower()
            serving[PRINTED.get(words, f"{words}_{figure[2]}".replace(" ", "_"))] = to_number(
                figure[3]
            )
        elif average := AVERAGE.match(line):
            latency = {"avg_latency": to_number(average[1]), "percentiles": {}}
        elif rates := THROUGHPUT.match(line):
            printed = zip(RATES[-3:], rates.groups(), strict=True)
            yield {key: to_number(value) for key, value in printed if value}
    yield from [latency] if latency else []
    if serving is not None:
        raise cut_short("the serving benchmark", number)
