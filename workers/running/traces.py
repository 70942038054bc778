"""The Chrome traces of a run's cases, joined into one."""

import gzip
import json
from pathlib import Path
from typing import Any

# Trace viewers struggle with more.
CASE_EVENTS = 5_000
RUN_EVENTS = 200_000


class Trace:
    """Each process of each case gets a named row, and all cases start at time zero."""

    def __init__(self) -> None:
        self._events: list[dict[str, Any]] = []
        self._rows: dict[tuple[str, object], int] = {}

    def add(self, label: str, path: Path) -> None:
        events = json.loads(path.read_text("utf-8", "replace"), strict=False)["traceEvents"]
        spans = sorted((e for e in events if e.get("ph") == "X"), key=lambda event: event["ts"])
        for span in spans[: min(CASE_EVENTS, max(0, RUN_EVENTS - len(self._events)))]:
            moved = {"pid": self._row(label, span.get("pid")), "ts": span["ts"] - spans[0]["ts"]}
            self._events.append(span | moved)

    def gzipped(self) -> bytes | None:
        if not self._events:
            return None
        return gzip.compress(json.dumps({"traceEvents": self._events}).encode(), 6)

    def _row(self, label: str, process: object) -> int:
        if (label, process) not in self._rows:
            row = self._rows[label, process] = len(self._rows) + 1
            named = {"ph": "M", "name": "process_name", "pid": row, "args": {"name": label}}
            self._events.append(named)
        return self._rows[label, process]


def join_traces(traces: list[bytes], gzipped: bool) -> bytes:
    """Several runs' gzipped traces as one."""
    events = [
        event | {"pid": index * RUN_EVENTS + event["pid"]}
        for index, trace in enumerate(traces)
        for event in json.loads(gzip.decompress(trace))["traceEvents"]
    ]
    joined = json.dumps({"traceEvents": events}).encode()
    return gzip.compress(joined, 6) if gzipped else joined
