"""From bytes or files to checked run documents."""

import statistics
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from perfdb.formats import asv, native
from perfdb.formats.choose_reader import read_source
from perfdb.formats.decoding import Source
from perfdb.formats.options import ReadOptions
from perfdb.measure import limits
from perfdb.measure.codec import TOO_DEEP, check_storable, convert
from perfdb.measure.document import Entry, FormerCase, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.limit_checks import check_bytes, check_entries
from perfdb.measure.units import parse_unit

DEFAULTS = ReadOptions()
RESULT_SUFFIXES = {
    ".json",
    ".jsonl",
    ".js",
    ".csv",
    ".tsv",
    ".txt",
    ".log",
    ".xml",
    ".pb",
    ".pbtxt",
    ".gz",
}
DOWNSAMPLED_SIZE = 10_001

Warn = Callable[[str], None]


def read_bytes(data: bytes, options: ReadOptions = DEFAULTS) -> list[RunDocument]:
    """The runs in one file of any known format, gzipped or not."""
    check_bytes(len(data), limits.BODY_BYTES)
    with _errors_name_file():
        return _read(Source(data), options)


def read_files(
    paths: Iterable[Path], options: ReadOptions = DEFAULTS, warn: Warn | None = None
) -> list[RunDocument]:
    """The runs in files and folders. asv's benchmarks.json is taken from them, or from nearby.

    With `warn`, a damaged file among asv's results is reported to it, and the others are read.
    """
    by_file: dict[Path, list[RunDocument]] = {}
    asv_results: list[tuple[Path, Any]] = []
    companions: dict[Path, Any] = {}
    damaged: dict[Path, InvalidInput] = {}
    for path in _files(paths):
        try:
            with _errors_name_file(path):
                source = _open(path)
                data = _asv_json(source, options)
                if asv.is_companion(data):
                    companions[path] = data
                elif asv.recognises(data):
                    asv_results.append((path, data))
                else:
                    by_file[path] = _read(source, options)
        except InvalidInput as error:
            # Without benchmarks.json the other files' params would get other names.
            if not (warn and path.is_file()) or path.suffix != ".json" or path.stem == "benchmarks":
                raise
            damaged[path] = error
    folders = {path.parent for path, _ in asv_results}
    for path, problem in damaged.items():
        if not (warn and (path.parent in folders or (folders and _is_asv_folder(path.parent)))):
            raise problem
        warn(f"{problem}; this file is left out")
    if companions and not asv_results:
        raise InvalidInput(asv.COMPANION_ALONE, str(next(iter(companions))))
    if warn:
        _warn_of_namesakes(by_file, warn)
    runs = [run for own in by_file.values() for run in own]
    return runs + _read_asv(asv_results, companions, options)


def _is_asv_folder(folder: Path) -> bool:
    return (folder / "machine.json").is_file()


def _warn_of_namesakes(by_file: dict[Path, list[RunDocument]], warn: Warn) -> None:
    """Some tools write a file for each model or setting, and say which only in its name."""
    first_seen: dict[object, Path] = {}
    for path, runs in by_file.items():
        for run in (run for run in runs if not run.commit and not run.started_at):
            for entry in run.entries:
                case = (run.suite, run.environment, entry.name, repr(entry.params))
                if (first := first_seen.setdefault(case, path)) != path:
                    warn(
                        f"{first} and {path} both measure {_shown(entry.name)}, so they are two "
                        "runs of one series; if they are of two set-ups, give each its --suite"
                    )
                    return


def _read(source: Source, options: ReadOptions) -> list[RunDocument]:
    if options.file_format in (None, "perfdb") and (runs := native.decode(source.data)):
        file_format = "perfdb"
    else:
        file_format, runs = read_source(source, options)
    check_entries([run.entries for run in runs])
    if file_format != "perfdb":
        return [finish_run(run, options) for run in runs]
    if options.unit or options.better:
        for entry in (entry for run in runs for entry in run.entries):
            _fill_in(entry, options)
    return runs


def finish_run(run: RunDocument, options: ReadOptions) -> RunDocument:
    """Normalise a reader's run, and validate it as if it were a posted document."""
    for entry in run.entries:
        # One name must stay one series, however an editor or a file system spells it.
        cases: list[Entry | FormerCase] = [entry, *entry.renamed_from]
        for case in cases:
            case.name = unicodedata.normalize("NFC", case.name).replace("\xa0", " ").strip()
        _fill_in(entry, options)
        _note_unknowns(entry)
        entry.samples = _downsample(entry.samples)
        for metric in entry.metrics:
            metric.samples = _downsample(metric.samples)
    checked = convert(msgspec.to_builtins(run), RunDocument)
    check_storable(checked)
    return checked


def _fill_in(entry: Entry, options: ReadOptions) -> None:
    for metric in entry.metrics:
        if options.better and not (metric.better or parse_unit(metric.unit).better):
            metric.better = "lower" if options.better == "lower" else "higher"
        if metric.renamed_from and not metric.unit:
            metric.renamed_from.unit = options.unit or ""
        metric.unit = metric.unit or options.unit or ""


def _note_unknowns(entry: Entry) -> None:
    for metric in entry.metrics:
        if metric.error is None and not (metric.better or parse_unit(metric.unit).better):
            lacks = f"direction for the unit {metric.unit}" if metric.unit else "unit or direction"
            give = "better" if metric.unit else "unit or better"
            note = (
                f"{metric.name}: the file gives no {lacks}, so changes are shown but never called "
                f"regressions; set the option {give}"
            )
            entry.warnings = [*entry.warnings, note]
    entry.warnings = list(dict.fromkeys(entry.warnings))


def _downsample(samples: list[float]) -> list[float]:
    """Evenly spaced quantiles in place of too many samples. The median stays exact."""
    if len(samples) <= limits.SAMPLES:
        return samples
    ordered = sorted(samples)
    step = (len(ordered) - 1) / (DOWNSAMPLED_SIZE - 1)
    kept = [ordered[round(index * step)] for index in range(DOWNSAMPLED_SIZE)]
    kept[DOWNSAMPLED_SIZE // 2] = statistics.median(ordered)
    return kept


def _read_asv(
    results: list[tuple[Path, Any]], companions: dict[Path, Any], options: ReadOptions
) -> list[RunDocument]:
    given = {path: data for path, data in companions.items() if asv.is_catalogue(data)}
    catalogues: dict[Path, asv.Catalogue] = {}
    runs = []
    for path, data in results:
        nearby = [folder / "benchmarks.json" for folder in path.absolute().parents][:2]
        chosen = [each for each in given if each.absolute() in nearby] or list(given)
        found = next(iter(chosen or filter(Path.is_file, nearby)), None)
        if found and found not in catalogues:
            with _errors_name_file(found):
                catalogues[found] = asv.read_catalogue(given.get(found) or _open(found).parsed)
        with _errors_name_file(path):
            runs.append(finish_run(asv.read_run(data, catalogues[found] if found else {}), options))
    asv.separate_machines(runs)
    return runs


def _asv_json(source: Source, options: ReadOptions) -> Any:
    """The JSON of a file that may be asv's: all of those have a `version`."""
    with suppress(InvalidInput):
        if options.file_format in (None, "asv") and '"version"' in source.decoded:
            return source.parsed
    return None


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in dict.fromkeys(map(Path, paths)):
        if not path.is_dir():
            yield path
            continue
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in RESULT_SUFFIXES
            and file.is_file()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not inside:
            raise InvalidInput("this folder holds no result files", str(path))
        yield from inside


def _open(path: Path) -> Source:
    with path.open("rb") as file:
        data = file.read(limits.INFLATED_BYTES + 1)
    check_bytes(len(data), limits.INFLATED_BYTES)
    return Source(data)


@contextmanager
def _errors_name_file(path: Path | None = None) -> Iterator[None]:
    """Prefix errors with the file's name, if there is one."""
    name = str(path or "")
    try:
        yield
    except InvalidInput as error:
        place = ": ".join(filter(None, [name, _shown(error.field)]))
        raise type(error)(_shown(error.reason), place) from None
    except RecursionError:
        raise InvalidInput(TOO_DEEP, name) from None
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}", name) from None


def _shown(text: str) -> str:
    """A message may quote the file's own names, and is bound for terminals and JSON."""
    return "".join(char if char.isprintable() else "?" for char in text[: limits.NAME_CHARS])
