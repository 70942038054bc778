"""Running a suite that is a shell command, and reading what it wrote."""

import contextlib
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfdb.formats import read_files
from perfdb.measure.document import Entry, RunDocument
from perfdb.measure.errors import InvalidInput, PerfdbError
from workers import sysinfo
from workers.processes.log import TAIL_BYTES
from workers.processes.supervisor import CommandFailed, Process, Supervisor
from workers.subjects.target import RunOptions, Target

# ${size} is the shell's own variable, and stays.
PLACEHOLDER = re.compile(r"(?<!\$)\{(output|size|device|filter)\}")
MAX_FILTER_CHARS = 10_000
OUTPUT_NAME = "results"


def run_command(target: Target, options: RunOptions, supervisor: Supervisor) -> list[Entry]:
    if lacks_gpu(options):
        return [Entry(target.suite, _params(target, options), skipped="no GPU is available")]
    with invoke(target, options, supervisor) as invocation:
        return invocation.entries()


def lacks_gpu(options: RunOptions) -> bool:
    return options.device == "cuda" and not sysinfo.gpus()


@dataclass
class Invocation:
    """A running command. Its results are the files at `{output}`, or else its standard output."""

    target: Target
    params: dict[str, str]
    supervisor: Supervisor
    process: Process
    folder: Path
    printed: Path | None
    since: int

    @property
    def output(self) -> Path:
        return self.folder / OUTPUT_NAME

    @property
    def ended(self) -> bool:
        return self.process.wait(0) is not None

    def wait(self) -> str | None:
        """How the command failed, if it did."""
        try:
            self.supervisor.wait(f"the command of {self.target.suite}", self.process, self.since)
        except CommandFailed as error:
            return str(error).splitlines()[0]
        return None

    def entries(self) -> list[Entry]:
        """Many tools exit with an error when one benchmark fails, so what they wrote counts."""
        log, suite = self.supervisor.log, self.target.suite
        try:
            failure = self.wait()
        finally:
            if self.printed:
                with self.printed.open("rb") as stdout:
                    stdout.seek(max(0, self.printed.stat().st_size - TAIL_BYTES))
                    log.note(stdout.read().decode(errors="replace"))
        try:
            documents = _read(self.folder, self.target)
        except InvalidInput as error:
            if failure:
                raise CommandFailed(log.explain(failure, self.since)) from None
            reason = f"cannot read the results of {suite}: {error}"
            raise PerfdbError(log.explain(reason, self.since)) from None
        entries = [entry for document in documents for entry in document.entries]
        if failure:
            entries.append(Entry(suite, error=log.explain(failure, self.since)))
        for entry in entries:
            entry.params = {**self.params, **entry.params}
            for former in entry.renamed_from:
                former.params = {**self.params, **former.params}
        return entries


@contextlib.contextmanager
def invoke(
    target: Target,
    options: RunOptions,
    supervisor: Supervisor,
    variables: Mapping[str, str] = {},
    cases: Sequence[str] = (),
) -> Iterator[Invocation]:
    """Start the command. A tool that can select cases need only run the named ones, if any are."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="perfdb-")))
        output, pattern = folder / OUTPUT_NAME, name_pattern(cases)
        values = {"output": str(output), "size": options.size, "device": options.device}
        values["filter"] = pattern
        command = PLACEHOLDER.sub(lambda found: shlex.quote(values[found[1]]), target.command)
        supervisor.log.note(f"$ {command}")
        since = supervisor.log.mark()
        printed = None if "output" in PLACEHOLDER.findall(target.command) else output
        stdout = stack.enter_context(printed.open("wb")) if printed else None
        # Google Benchmark takes its filter from there, unless a flag gives one.
        defaults = {"BENCHMARK_FILTER": pattern}
        everything = {**defaults, **variables, **target.variables(options)}
        started = supervisor.start(["/bin/sh", "-c", command], everything, target.root, stdout)
        process, params = stack.enter_context(started), _params(target, options)
        yield Invocation(target, params, supervisor, process, folder, printed, since)


def quote_around_placeholders(word: str) -> str:
    """A shell word. A placeholder is quoted when it is filled in, so it stays outside of quotes."""
    parts = re.split(r"((?<!\$)\{(?:output|size|device|filter)\})", word)
    quoted = (part if index % 2 else part and shlex.quote(part) for index, part in enumerate(parts))
    return "".join(quoted) or "''"


def name_pattern(cases: Sequence[str]) -> str:
    """A regular expression that finds at least these cases, in every tool's dialect and spelling.

    It has one word for each: the longest before any slash, where Go and others split a name."""
    words = [re.findall(r"[A-Za-z0-9_]+", name.partition("/")[0]) for name in cases]
    if not (cases and all(words)):
        return "."
    pattern = "|".join(dict.fromkeys(max(each, key=len) for each in words))
    return pattern if len(pattern) <= MAX_FILTER_CHARS else "."


def _params(target: Target, options: RunOptions) -> dict[str, Any]:
    params = {"size": options.size} if "size" in PLACEHOLDER.findall(target.command) else {}
    return params | ({"device": options.device} if options.device != "cpu" else {})


def _read(folder: Path, target: Target) -> list[RunDocument]:
    # Some tools take {output} as a prefix or a folder.
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)
    if not files:
        raise InvalidInput("the command wrote nothing")
    return read_files(files, target.config)
