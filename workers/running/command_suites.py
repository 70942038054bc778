"""Running a suite that is a shell command, and reading what it wrote."""

import re
import shlex
import tempfile
from pathlib import Path

from perfdb.formats import read_files
from perfdb.measure.document import Entry, RunDocument
from perfdb.measure.errors import InvalidInput, PerfdbError
from workers import sysinfo
from workers.processes.log import TAIL_BYTES
from workers.processes.supervisor import CommandFailed, Supervisor
from workers.subjects.target import RunOptions, Target

# ${size} is the shell's own variable, and stays.
PLACEHOLDER = re.compile(r"(?<!\$)\{(output|size|device)\}")


def run_command(target: Target, options: RunOptions, supervisor: Supervisor) -> list[Entry]:
    """Invoke the command once. Results are the files at `{output}`, or else its standard output.

    Many tools exit with an error when one benchmark fails, so whatever was written still counts.
    """
    template, log = target.config.command or "", supervisor.log
    used = PLACEHOLDER.findall(template)
    params: dict[str, str] = {"size": options.size} if "size" in used else {}
    params |= {"device": options.device} if options.device != "cpu" else {}
    if options.device == "cuda" and not sysinfo.gpus():
        return [Entry(target.suite, dict(params), skipped="no GPU is available")]
    with tempfile.TemporaryDirectory(prefix="perfdb-") as folder:
        output = Path(folder, "results")
        values = {"output": str(output), "size": options.size, "device": options.device}
        command = PLACEHOLDER.sub(lambda found: shlex.quote(values[found[1]]), template)
        log.note(f"$ {command}")
        since = log.mark()
        printed = None if "output" in used else output
        failure = _invoke(command, printed, target, options, supervisor)
        try:
            documents = _read(Path(folder), target)
        except InvalidInput as error:
            reason = f"cannot read the results of {target.suite}: {error}"
            if failure:
                raise CommandFailed(log.explain(failure, since)) from None
            raise PerfdbError(log.explain(reason, since)) from None
    entries = [entry for document in documents for entry in document.entries]
    if failure:
        entries.append(Entry(target.suite, error=log.explain(failure, since)))
    for entry in entries:
        entry.params = {**params, **entry.params}
    return entries


def _invoke(
    command: str, printed: Path | None, target: Target, options: RunOptions, supervisor: Supervisor
) -> str | None:
    """How the command failed, if it did."""
    shell, variables = ["/bin/sh", "-c", command], target.variables(options)
    what = f"the command of {target.suite}"
    try:
        if printed is None:
            supervisor.run(what, shell, variables, target.root)
            return None
        with printed.open("w+b") as stdout:
            try:
                supervisor.run(what, shell, variables, target.root, stdout)
            finally:
                stdout.seek(max(0, printed.stat().st_size - TAIL_BYTES))
                supervisor.log.note(stdout.read().decode(errors="replace"))
    except CommandFailed as error:
        return str(error).splitlines()[0]
    return None


def _read(folder: Path, target: Target) -> list[RunDocument]:
    # Some tools take {output} as a prefix or a folder.
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)
    if not files:
        raise InvalidInput("the command wrote nothing")
    return read_files(files, target.config)
