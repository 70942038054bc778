"""k6's end-of-test summary: `--summary-export`, the data of `handleSummary`, and the console's."""

import re
from collections.abc import Iterator
from typing import Any

from perfdb.formats.fields import convert_lax, number_duplicates
from perfdb.formats.logs import collect, numbered_lines, require_results
from perfdb.formats.options import ReadOptions
from perfdb.measure.document import Better, Entry, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.units import parse_unit

# The export does not say which metrics are times.
TIMES = re.compile(
    r"(http_req|browser_http_req|grpc_req|iteration|group|ws_session)_duration|ws_(connecting|ping)"
    r"|http_req_(blocked|connecting|tls_handshaking|sending|waiting|receiving)"
    r"|browser_web_vital_(fcp|fid|inp|lcp|ttfb)"
)
WORK = re.compile(r"http_reqs|iterations|ws_(sessions|msgs_\w+)|grpc_streams\w*")
DATA = re.compile(r"(browser_)?data_(sent|received)")
DIRECTIONS: dict[str, Better] = {
    "checks": "higher",
    **dict.fromkeys(("http_req_failed", "browser_http_req_failed", "dropped_iterations"), "lower"),
}
# The load that was asked for, and the console's other ways to say `checks`.
NOT_RESULTS = {"vus", "vus_max", "checks_total", "checks_failed"}
PERCENTILE = re.compile(r"med|p\([\d.]{1,9}\)")
MARKER = re.compile(r"\.\.: avg=\S{1,30} {1,30}(?:min|med)=|iterations\.{3,99}: \d")
LINE = re.compile(r"[ ✓✗]{0,20}(\{ .{1,500}? \}|[^\W\d]\w{0,199})\.{1,500}: (.*)")
SECTION = re.compile(r"\s{0,9}(?:█|↳) (SCENARIO|GROUP|TOTAL RESULTS):? ?(.*)")
DECIMAL = r"-?\d{1,30}(?:\.\d{1,30})?"
DURATION = re.compile(rf"({DECIMAL})(ns|µs|us|ms|s|m|h)")
RATE = re.compile(rf" ({DECIMAL}) ?(\w{{0,2}})/s$")


def recognises(data: Any) -> bool:
    if not isinstance(data, dict) or not isinstance(data.get("metrics"), dict):
        return False
    return "root_group" in data or isinstance(data["metrics"].get("iterations"), dict)


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    file = convert_lax(data, dict[str, Any])
    metrics = convert_lax(file.get("metrics"), dict[str, dict[str, Any]], "metrics")
    return [RunDocument(collect(_json_entries(metrics)))]


def _json_entries(metrics: dict[str, dict[str, Any]]) -> Iterator[Entry]:
    for name, metric in metrics.items():
        given = metric.get("values", {k: v for k, v in metric.items() if k != "thresholds"})
        values = convert_lax(given, dict[str, float], f"metrics.{name}")
        for entry in _entries(name, values, metric.get("contains") == "time"):
            limits = convert_lax(metric.get("thresholds") or {}, dict[str, Any], f"metrics.{name}")
            # The export has true for a threshold that was crossed.
            crossed = [text for text, met in limits.items() if met in (True, {"ok": False})]
            entry.warnings = [f"the threshold {text} was crossed" for text in crossed]
            yield entry


def _entries(name: str, values: dict[str, float], is_time: bool) -> Iterator[Entry]:
    """One for a metric, or none. A name may end in tags, as in `{status:200}`."""
    base = name.partition("{")[0]
    entry, better = Entry(name), DIRECTIONS.get(base)
    if base in NOT_RESULTS:
        return
    if statistics := [key for key in values if PERCENTILE.fullmatch(key)] or values.keys() & {
        "avg"
    }:
        unit = "ms" if is_time or TIMES.fullmatch(base) else ""
        entry.metrics = [Metric(key, values[key], unit) for key in sorted(statistics)]
        entry.extras = {key: value for key, value in values.items() if key not in statistics}
    elif "passes" in values:
        entry.metrics = [Metric("rate", values.get("rate", values.get("value")), "ratio", better)]
    elif "rate" in values:
        # More of a counter of one's own, such as `errors`, is not plainly better.
        unit = "B/s" if DATA.fullmatch(base) else "1/s" if WORK.fullmatch(base) else "per second"
        entry.metrics = [Metric("rate", values["rate"], unit, better)]
    else:
        entry.metrics = [Metric("value", values.get("value"), "ms" if is_time else "")]
    yield entry


def read_text(text: str, options: ReadOptions) -> list[RunDocument]:
    entries = require_results(_printed_entries(text), "k6")
    number_duplicates(entries)
    return [RunDocument(entries)]


def _printed_entries(text: str) -> Iterator[Entry]:
    parent, in_total = "", True
    for number, line in numbered_lines(text):
        if section := SECTION.match(line):
            # `--summary-mode=full` repeats the metrics for each scenario and group.
            in_total = section[1] == "TOTAL RESULTS"
        elif in_total and (found := LINE.fullmatch(line)):
            tags = found[1].startswith("{")
            parent = parent if tags else found[1].replace("checks_succeeded", "checks")
            name = f"{parent}{{{found[1][2:-2]}}}" if tags else parent
            yield from _entries(name, *_printed_values(found[2], f"line {number}"))


def _printed_values(text: str, place: str) -> tuple[dict[str, float], bool]:
    first, *_ = words = text.split() or [""]
    if "=" in first:
        cells = dict(word.partition("=")[::2] for word in words)
        is_time = any(map(DURATION.match, cells.values()))
        return {key: _amount(cell, place) for key, cell in cells.items()}, is_time
    if first.endswith("%"):
        return {"passes": 0, "rate": _amount(first[:-1], place) / 100}, False
    if rate := RATE.search(text):
        return {"rate": float(rate[1]) * parse_unit(rate[2]).scale}, False
    return {"value": _amount(first, place)}, bool(DURATION.match(first))


def _amount(text: str, place: str) -> float:
    """A plain number, or in milliseconds a duration such as `1m11s`."""
    if re.fullmatch(DECIMAL, text):
        return float(text)
    if not text or DURATION.sub("", text):
        raise InvalidInput(f"{text[:60]!r} is not a number; the file may be cut short", place)
    parts = DURATION.findall(text)
    return sum(float(n) * parse_unit("min" if u == "m" else u).scale * 1000 for n, u in parts)
