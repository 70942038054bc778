"""Google Benchmark's JSON where it is not valid JSON.

On stdout the program's own output comes before, between and after the rows. Old releases wrote
`inf` and `nan` as C does, and left backslashes unescaped.
"""

import json
import re
from typing import Any

from perfdb.formats import google_benchmark
from perfdb.formats.options import ReadOptions
from perfdb.measure import limits
from perfdb.measure.codec import invalid_json
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_count, check_entry_count, check_json

CONTEXT = re.compile(r'"context": ?(?=\{)')
ROWS = re.compile(r'"benchmarks": ?\[')
ROW_OR_END = re.compile(r'\{(?=\s{0,99}"name": ?")|\]\s{0,99}\}')
TOKEN = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"?|(?<=: )(-?)(inf|nan|1\.#INF|1\.#IND|1\.#QNAN)[\w()+]{0,20}(?=\s*[,}])'
)
VALID_STRING = re.compile(r'"(?:[^\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')


def recognises(text: str) -> bool:
    return bool(CONTEXT.search(text) and ROWS.search(text)) and '"cpu_scaling_enabled"' in text


def read(text: str, options: ReadOptions) -> list[RunDocument]:
    check_json(text)
    text = TOKEN.sub(_repair, text)
    runs: list[RunDocument] = []
    end = 0
    while start := CONTEXT.search(text, end):
        context, end = _decode(text, start.end())
        rows, end = _rows(text, end)
        runs += google_benchmark.read({"context": context, "benchmarks": rows}, options)
        check_count(len(runs), limits.RUNS, "runs")
    if not runs:
        raise InvalidInput("expected Google Benchmark's JSON, CSV or console output", "line 1")
    return runs


def _repair(token: re.Match[str]) -> str:
    if token[2]:
        return f"{token[1]}Infinity" if "inf" in token[2].lower() else "NaN"
    return token[0] if VALID_STRING.fullmatch(token[0]) else token[0].replace("\\", "\\\\")


def _rows(text: str, end: int) -> tuple[list[Any], int]:
    rows: list[Any] = []
    opening = ROWS.search(text, end)
    end = opening.end() if opening else len(text)
    while found := ROW_OR_END.search(text, end):
        # A program that crashed may be followed by the next one's document.
        if CONTEXT.search(text, end, found.start()):
            break
        if found[0] != "{":
            return rows, found.end()
        row, end = _decode(text, found.start())
        rows.append(row)
        check_entry_count(len(rows))
    line = text.count("\n", 0, end) + 1
    reason = "the list of benchmarks is never closed; the program may have crashed"
    raise InvalidInput(reason, f"line {line}")


def _decode(text: str, start: int) -> tuple[Any, int]:
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    except ValueError as error:
        raise invalid_json(error) from None
