"""`perfdb run -- COMMAND`: run a benchmark program, and post what it wrote."""

import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from perfdb.cli.check import Waiting, judge_runs, mark_as_check
from perfdb.cli.common_flags import Slug, with_flag_groups
from perfdb.cli.reports_and_exit_codes import Reports, report
from perfdb.cli.upload import post_runs, print_upload_result
from perfdb.client.api import Client
from perfdb.client.project import Project, UploadResult
from perfdb.client.run_placement import Placement
from perfdb.formats import ReadOptions, read_files
from perfdb.measure.codec import dump_json
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput, PerfdbError
from workers import sysinfo

Command = Annotated[
    list[str],
    typer.Argument(metavar="COMMAND", help="The program. {output} becomes a file for its results."),
]
Results = Annotated[
    list[Path] | None, typer.Option(help="A file or folder that the program writes results to.")
]
Gate = Annotated[bool, typer.Option("--check", help="Judge the run, as `perfdb check` does.")]


@with_flag_groups
def run(
    command: Command,
    slug: Slug,
    placement: Placement,
    reading: ReadOptions,
    reports: Reports,
    waiting: Waiting,
    results: Results = None,
    gate: Gate = False,
) -> None:
    """Run a benchmark program, and post its results with this host's system info.

    Results are the files at {output}, --results or TEST_REPORT_FILE_PREFIX, else its stdout.
    """
    if (reports.markdown or reports.junit) and not gate:
        raise PerfdbError("--markdown and --junit need --check")
    if waiting.wait and not gate:
        raise PerfdbError("--wait needs --check")
    project = Project(Client.from_environment(), slug)
    started, before = datetime.now(UTC), _modified_times(results or [])
    with tempfile.TemporaryDirectory(prefix="perfdb-") as scratch:
        folder, printed = Path(scratch, "results"), Path(scratch, "stdout")
        folder.mkdir()
        status = _execute(command, folder, printed)
        failure = f"{command[0]} exited with status {status}" if status else ""
        # A file that the program did not touch is left over from an earlier run.
        after = _modified_times([folder, *(results or [])])
        written = [path for path, stamp in after.items() if before.get(path) != stamp]
        try:
            if results and not written:
                raise InvalidInput("the program wrote nothing there", "--results")
            runs = read_files(written or [printed], reading)
        except InvalidInput as error:
            cause = str(error).replace(f"{folder}{os.sep}", "").replace(str(printed), "its stdout")
            raise PerfdbError(f"{failure or 'no results were read'}: {cause}") from None
    _describe(runs, started)
    if gate:
        mark_as_check(runs)
    result = _post_or_keep(project, runs, placement, "check" if gate else "upload")
    print_upload_result(result)
    verdict = report(judge_runs(project, result, waiting), reports, False) if gate else typer.Exit()
    # Many tools exit with an error when one benchmark fails; that is stored, and never a pass.
    if failure and verdict.exit_code != 1:
        raise PerfdbError(f"{failure}; the results that it wrote are stored")
    raise verdict


def _execute(command: list[str], folder: Path, printed: Path) -> int:
    """Run the program, showing its stdout and keeping a copy."""
    words = [word.replace("{output}", str(folder / "output")) for word in command]
    variables = {name: value for name, value in os.environ.items() if name != "PERFDB_TOKEN"}
    variables["TEST_REPORT_FILE_PREFIX"] = str(folder / "report.")
    try:
        program = subprocess.Popen(words, stdout=subprocess.PIPE, env=variables, bufsize=0)
    except OSError as error:
        raise PerfdbError(f"cannot run {command[0]}: {error.strerror}") from None
    with program, printed.open("wb") as copy:
        while program.stdout and (chunk := program.stdout.read(65536)):
            copy.write(chunk)
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    return program.returncode


def _post_or_keep(
    project: Project, runs: list[RunDocument], placement: Placement, command: str
) -> UploadResult:
    """If the upload fails, save the results to a file: the program may have run for hours."""
    measured = dump_json(runs)
    try:
        return post_runs(project, runs, placement, measured_here=True)
    except PerfdbError as error:
        with tempfile.NamedTemporaryFile(prefix="perfdb-", suffix=".json", delete=False) as kept:
            kept.write(measured)
        hint = f"The results are kept for `perfdb {command}`, in {kept.name}"
        raise PerfdbError(f"{error}. {hint}") from None


def _modified_times(paths: list[Path]) -> dict[Path, int]:
    """When each file at or under these paths was last written."""
    files = [file for path in paths for file in sorted([path, *path.rglob("*")]) if file.is_file()]
    return {file: stat.st_mtime_ns for file in files if (stat := file.stat()).st_size}


def _describe(runs: list[RunDocument], started: datetime) -> None:
    host: dict[str, Any] = sysinfo.collect()
    # Those are the versions beside perfdb, and the program may have its own.
    host.pop("software", None)
    for each in runs:
        each.started_at = each.started_at or started
        own = each.system
        each.system = host | own
        for key in own.keys() & host.keys():
            if isinstance(own[key], dict) and isinstance(host[key], dict):
                each.system[key] = host[key] | own[key]
