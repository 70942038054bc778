"""Every reader, with the test by which it knows its files."""

import re
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from perfdb.formats import (
    action_benchmark,
    asv,
    bencher,
    benchmark_js,
    benchmarkdotnet,
    catch2,
    catch2_console,
    go,
    google_benchmark,
    google_console,
    google_csv,
    google_damaged_json,
    hyperfine,
    inductor,
    jmh,
    jmh_console,
    julia,
    k6,
    lnt,
    native,
    pyperf,
    pytest_benchmark,
    python_consoles,
    pytorch,
    torch_benchmark,
    torchbench,
    vitest,
    vllm,
)
from perfdb.formats.cargo import log as cargo_log
from perfdb.formats.cargo import messages, raw_csv
from perfdb.formats.options import ReadOptions
from perfdb.formats.table import layouts, sheet
from perfdb.measure.document import RunDocument

TENSORFLOW_TEXT = re.compile(
    r"^[ \t]*(?:(?:entry|entries|machine_configuration) *:?\s?[{<]|target: *\")", re.MULTILINE
)


class Reader(NamedTuple):
    file_format: str
    recognises: Callable[[Any], object]
    read: Callable[[Any, ReadOptions], list[RunDocument]]


def tensorflow() -> ModuleType:
    """Protobuf is imported only for the files that need it."""
    from perfdb.formats.tensorflow import messages

    return messages


def _is_tensorflow_json(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    entries = data.get("entries")
    return (
        isinstance(data.get("entry"), list)
        or (isinstance(entries, dict) and "entry" in entries)
        or (entries in ({}, None) and bool({"target", "machineConfiguration"} & data.keys()))
    )


JSON_READERS = [
    Reader("tensorflow", _is_tensorflow_json, lambda *given: tensorflow().read_json(*given)),
    Reader("asv", asv.recognises, asv.read),
    Reader("pytest-benchmark", pytest_benchmark.recognises, pytest_benchmark.read),
    Reader("pyperf", pyperf.recognises, pyperf.read),
    Reader("google-benchmark", google_benchmark.recognises, google_benchmark.read),
    Reader("hyperfine", hyperfine.recognises, hyperfine.read),
    Reader("jmh", jmh.recognises, jmh.read),
    Reader("pytorch-v3", pytorch.recognises, pytorch.read),
    Reader("torch-benchmark", torch_benchmark.recognises, torch_benchmark.read),
    Reader("torchbench", torchbench.recognises, torchbench.read),
    Reader("vllm", vllm.recognises, vllm.read),
    Reader("benchmarkdotnet", benchmarkdotnet.recognises, benchmarkdotnet.read),
    Reader("vitest", vitest.recognises, vitest.read),
    Reader("cargo-bench", messages.is_message_list, messages.read_message_list),
    Reader("julia", julia.recognises, julia.read),
    Reader("k6", k6.recognises, k6.read),
    Reader("lnt", lnt.recognises, lnt.read),
    Reader("github-action-benchmark", action_benchmark.recognises, action_benchmark.read),
    # These two have no marker key, so they come last.
    Reader("bencher-bmf", bencher.recognises, bencher.read),
    Reader("perfdb", native.recognises, native.read),
]
# Documents, which may quote anything in their strings. The first that recognises a file reads it.
DOCUMENT_READERS = [
    Reader("github-action-benchmark", action_benchmark.is_script, action_benchmark.read_script),
    Reader("tensorflow", TENSORFLOW_TEXT.search, lambda *given: tensorflow().read_text(*given)),
    Reader("catch2", catch2.recognises, catch2.read),
]
# A CI job's log may hold the output of several tools, so each that recognises it reads it.
LOG_READERS = [
    Reader("go", go.recognises, go.read),
    Reader("cargo-bench", cargo_log.recognises, cargo_log.read),
    Reader("google-benchmark", google_damaged_json.recognises, google_damaged_json.read),
    Reader("google-benchmark", google_console.recognises, google_console.read),
    Reader("torch-benchmark", torch_benchmark.recognises_text, torch_benchmark.read_text),
    Reader("vllm", vllm.recognises_text, vllm.read_text),
    Reader("catch2", catch2_console.recognises, catch2_console.read),
    Reader("benchmarkdotnet", benchmarkdotnet.recognises_text, benchmarkdotnet.read_text),
    Reader("vitest", vitest.HEADER.search, vitest.read_text),
    Reader("benchmark-js", benchmark_js.MARKER.search, benchmark_js.read),
    Reader("k6", k6.MARKER.search, k6.read_text),
    Reader("jmh", jmh_console.recognises, jmh_console.read),
    Reader("hyperfine", hyperfine.MARKER.search, hyperfine.read_console),
    Reader("pytest-benchmark", python_consoles.PYTEST_HEADER.search, python_consoles.read_pytest),
    Reader("pyperf", python_consoles.PYPERF_MARKER.search, python_consoles.read_pyperf),
]
TABLE_READERS = [
    Reader("google-benchmark", google_csv.recognises, google_csv.read),
    Reader("hyperfine", hyperfine.is_csv, hyperfine.read_csv),
    Reader("cargo-bench", raw_csv.recognises, raw_csv.read),
    Reader("inductor", inductor.recognises, inductor.read),
    Reader("csv", sheet.find_headers, layouts.read),
]
