"""airspeed velocity's results files, with the units and parameter names of benchmarks.json."""

import itertools
import math
import re
from collections import Counter
from typing import Any

from msgspec import Struct

from perfdb.formats.fields import convert_lax, non_empty, to_datetime
from perfdb.formats.options import ReadOptions
from perfdb.measure import limits
from perfdb.measure.document import Commit, Entry, FormerCase, Metric, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.measurements import without_addresses

COMPANION_ALONE = "this file only describes asv's benchmarks or machine; give a results file too"
NO_NAMES = "parameters are numbered, because their names are only in asv's benchmarks.json"
# asv's prefixes, in both its spellings -> metric and unit.
KINDS = {
    re.compile(r"time(raw)?_|Time(raw)?[A-Z_]"): ("wall_time", "s"),
    re.compile(r"peakmem_|PeakMem[A-Z_]"): ("peak_memory", "B"),
    re.compile(r"mem_|Mem[A-Z_]"): ("memory", "B"),
}
TYPES = {"time": "wall_time", "peakmemory": "peak_memory", "memory": "memory"}
SOURCE_HASH = re.compile(r"[0-9a-f]{64}")


class BenchmarkInfo(Struct):
    param_names: list[str] = []
    type: str = ""
    unit: str = ""


class Row(Struct):
    result: list[float | None] | float | None = None
    params: list[list[str]] | None = None
    version: str | int | None = None
    started_at: float | None = None
    samples: list[list[float] | None] | None = None


class File(Struct):
    commit_hash: str
    results: dict[str, Any]
    result_columns: list[str] | None = None
    date: float | None = None
    env_name: str | None = None
    params: dict[str, Any] = {}
    # Only in the first version of the format.
    started_at: dict[str, float | None] | None = None


Catalogue = dict[str, BenchmarkInfo]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and "commit_hash" in data and "results" in data


def is_catalogue(data: Any) -> bool:
    """Whether this is benchmarks.json."""
    if not isinstance(data, dict) or type(data.get("version")) is not int:
        return False
    described = [value for key, value in data.items() if key != "version"]
    return all(isinstance(value, dict) and "param_names" in value for value in described)


def is_companion(data: Any) -> bool:
    """Whether this is benchmarks.json or machine.json, whose facts the results repeat."""
    flat = isinstance(data, dict) and not any(isinstance(v, dict | list) for v in data.values())
    return (flat and "machine" in data and "version" in data) or is_catalogue(data)


def read_catalogue(data: Any) -> Catalogue:
    if not is_catalogue(data):
        return {}
    return {
        name: convert_lax(data[name], BenchmarkInfo, name) for name in data if name != "version"
    }


def read(data: Any, options: ReadOptions) -> list[RunDocument]:
    return [read_run(data, {})]


def read_run(data: Any, catalogue: Catalogue) -> RunDocument:
    file = convert_lax(data, File)
    entries: list[Entry] = []
    starts = [start for start in (file.started_at or {}).values() if start]
    for name, raw in file.results.items():
        place = f"results.{name}"
        if file.result_columns is not None and raw is not None:
            cells = convert_lax(raw, list[Any], place)
            raw = dict(zip(file.result_columns, cells, strict=False))
        # The first version of the format has a record for each benchmark, or a bare value.
        row = convert_lax(raw if isinstance(raw, dict) else {"result": raw}, Row, place)
        entries += _to_entries(name, row, catalogue.get(name), limits.ENTRIES - len(entries))
        starts += [row.started_at] if row.started_at else []
    machine = file.params
    return RunDocument(
        entries,
        environment=file.env_name and file.env_name[: limits.LABEL_CHARS],
        commit=Commit(file.commit_hash, time=to_datetime(file.date, "date")),
        # asv records no start for a benchmark that never ran, and early releases none at all.
        started_at=to_datetime(min(starts, default=file.date), "results.started_at"),
        system=non_empty(
            hostname=machine.get("machine"),
            platform=non_empty(description=machine.get("os"), machine=machine.get("arch")),
            cpu=non_empty(model=machine.get("cpu"), cores=machine.get("num_cpu")),
            memory=non_empty(description=machine.get("ram")),
            software=non_empty(python=machine.get("python")),
        ),
    )


def separate_machines(runs: list[RunDocument]) -> None:
    """Give each of several machines its own environment, unless each commit had a new name."""
    pairs = {(str(run.system.get("hostname")), run.commit and run.commit.id) for run in runs}
    machines, commits = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    if len(machines) > 1 and not len(machines) == len(commits) == len(pairs):
        for run in runs:
            named = f"{run.system.get('hostname')}-{run.environment or 'default'}"
            run.environment = named[: limits.LABEL_CHARS]


def _to_entries(name: str, row: Row, described: BenchmarkInfo | None, room: int) -> list[Entry]:
    written = [_unquote(axis) for axis in row.params or []]
    axes = [_stable_names(axis) for axis in written]
    count = math.prod(len(axis) for axis in axes)
    if count > room:
        raise InvalidInput(f"more than the limit of {limits.ENTRIES:,} entries", f"results.{name}")
    values = row.result if isinstance(row.result, list) else [row.result] * count
    if len(values) != count:
        reason = f"has {len(values)} values for {count} combinations of parameters"
        raise InvalidInput(reason, f"results.{name}")
    keys = described.param_names if described else []
    numbered = len(set(keys)) != len(axes)
    if numbered:
        keys = [f"param{index + 1}" for index in range(len(axes))]
    metric, unit = _kind(name, described)
    # asv's default version is a hash of the source, and a cosmetic edit must not end a history.
    hashed = SOURCE_HASH.fullmatch(str(row.version))
    entries = []
    combinations = zip(itertools.product(*axes), itertools.product(*written), strict=True)
    for index, (combination, as_written) in enumerate(combinations):
        entry = Entry(name, dict(zip(keys, combination, strict=False)))
        if as_written != combination:
            entry.renamed_from = [FormerCase(name, dict(zip(keys, as_written, strict=False)))]
        entry.version = None if hashed else row.version
        entry.warnings = [NO_NAMES] if numbered and axes else []
        value = values[index]
        samples = row.samples[index] if row.samples and index < len(row.samples) else None
        if value is None:
            entry.error = "failed or timed out"
        elif math.isnan(value):
            entry.skipped = "skipped by its set-up"
        else:
            entry.metrics = [Metric(metric, value, unit, samples=samples or [])]
        entries.append(entry)
    return entries


def _kind(name: str, described: BenchmarkInfo | None) -> tuple[str, str]:
    if described:
        # "unit" is what asv calls the unit of a track_ benchmark that names none.
        unit = "" if described.unit == "unit" else described.unit
        return TYPES.get(described.type, "value"), unit
    function = name.rpartition(".")[2]
    return next((kind for start, kind in KINDS.items() if start.match(function)), ("value", ""))


def _unquote(reprs: list[str]) -> list[str]:
    """Strings without Python's quotes, unless those are all that tells 1 from '1'."""
    bare = [text[1:-1] if re.fullmatch(r"'[^']*'", text) else text for text in reprs]
    return bare if len(set(bare)) == len(set(reprs)) else reprs


def _stable_names(axis: list[str]) -> list[str]:
    """Without memory addresses. Values that are then alike are numbered, as newer asv does it."""
    names = [without_addresses(text) for text in axis]
    counts, seen = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        if counts[name] > 1:
            names[index] = f"{name} ({seen[name]})"
            seen[name] += 1
    return names
