"""`perfdb ci`: the one line of a CI job."""

import os
import shlex
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from perfdb.cli.ci_pull_request import gate_change
from perfdb.cli.ci_tracked_branch import upload_and_prove
from perfdb.cli.common_flags import AsJson, with_flag_groups
from perfdb.cli.experiment_flags import ExperimentFlags
from perfdb.cli.explanations import ProfileFlags
from perfdb.cli.reports_and_exit_codes import Reports
from perfdb.cli.terminal import print_warnings
from perfdb.client import git
from perfdb.client.api import Client
from perfdb.client.ci_detection import detect_job
from perfdb.client.ci_job import CiJob
from perfdb.client.project import USUAL_BRANCHES, Project
from perfdb.client.run_placement import Checkout, Placement
from perfdb.formats import ReadOptions
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput, PerfdbError
from workers.experiments.pull_request import CloneSuite
from workers.processes.supervisor import Supervisor
from workers.running.command_suites import quote_around_placeholders
from workers.subjects.clone import Clone
from workers.subjects.perfdb_toml import FILE_NAME, SuiteConfig
from workers.subjects.target import BuildFailed, RunOptions

DEFAULT_SUITE = "default"
NO_TOKEN = "PERFDB_TOKEN is not set, as for a fork or Dependabot, so nothing is posted"
NOT_COMMITTED = "uncommitted changes are no commit's verdict, so nothing is posted"
LEFT_OUT = "this job changed {name} after its checkout; HEAD is measured as it was committed"


def _flag(text: str, metavar: str, *names: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(*names, metavar=metavar, help=text)
    return option


@dataclass(frozen=True)
class CiFlags(ExperimentFlags):
    budget: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Measuring time for all suites.")
    ] = 240.0
    build: Annotated[str | None, _flag("Builds each side, for a COMMAND.", "SCRIPT")] = None
    profile: Annotated[
        str | None, _flag("Writes folded stacks to {output}, for a COMMAND.", "SCRIPT")
    ] = None
    share: Annotated[
        list[Path] | None, _flag("An untracked path that both sides need, such as data.", "PATH")
    ] = None
    environment: Annotated[str | None, _flag("The class of hardware, such as h100.", "NAME")] = None
    branch: Annotated[str | None, _flag("The branch, if git and CI do not say.", "NAME")] = None


@with_flag_groups
def ci(
    flags: CiFlags,
    reading: ReadOptions,
    reports: Reports,
    profiling: ProfileFlags,
    command: Annotated[
        list[str] | None,
        typer.Argument(help="Stands in for perfdb.toml. {output} becomes a file for its results."),
    ] = None,
    base: Annotated[str | None, _flag("Compare with the merge base of this.", "REF")] = None,
    slug: Annotated[
        str | None, typer.Option("--project", envvar="PERFDB_PROJECT", help="Post the outcome.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure HEAD and its base in turns. Exits 0 pass, 1 regression, 2 error, 3 inconclusive.

    With --project, on a tracked branch, it uploads a run instead, and proves an open alert.
    """
    top, job, project = _top_folder(), detect_job(os.environ), _project(slug)
    with tempfile.TemporaryDirectory(prefix="perfdb-") as scratch, Supervisor() as supervisor:
        clone = Clone(top, Path(scratch), supervisor, flags.share or ())
        uncommitted = _uncommitted_files(clone, job, reports, profiling.flame_graph)
        if uncommitted and project:
            print_warnings([NOT_COMMITTED])
            project = None
        head = (
            clone.commit_files(uncommitted) if uncommitted else git.describe_commit(top, "HEAD").id
        )
        options = RunOptions(flags.size.value, flags.device.value, inherit_variables=True)
        configs = (
            _typed_suite(command, flags, reading, top)
            if command
            else _declared_suites(clone, head, flags, reading)
        )
        suites = [
            CloneSuite(clone, name, config, bool(command), options, supervisor)
            for name, config in configs.items()
        ]
        is_tracked = project.tracks if project else USUAL_BRANCHES.__contains__
        checkout = Checkout(top, job, is_tracked, measured_here=True)
        # Placed before any time is spent. As a candidate, the wrong checkout of a job is refused.
        place = RunDocument([], candidate=bool(job.pull_request or base or not project))
        checkout.place([place], Placement(environment=flags.environment, branch=flags.branch))
        is_history = place.branch and is_tracked(place.branch) and not place.base
        if project and is_history and not place.candidate:
            raise upload_and_prove(project, suites, place, flags.request(), reports, as_json)
        raise gate_change(
            checkout,
            project,
            suites,
            place,
            head,
            base,
            flags.request(),
            reports,
            profiling,
            as_json,
        )


def _top_folder() -> Path:
    if reason := git.why_unreadable(Path.cwd()):
        raise PerfdbError(f"`perfdb ci` runs in a git clone: {reason}")
    if not git.resolve(Path.cwd(), "HEAD"):
        raise PerfdbError("this clone has no commit yet")
    return Path(git.run(Path.cwd(), "rev-parse", "--show-toplevel").rstrip("\n")).resolve()


def _project(slug: str | None) -> Project | None:
    # Some CI systems leave a secret that they withhold as the reference to it.
    token = os.environ.get("PERFDB_TOKEN", "").strip()
    if slug and (not token or token.startswith("$")):
        print_warnings([NO_TOKEN])
        return None
    return Project(Client.from_environment(), slug) if slug else None


def _uncommitted_files(
    clone: Clone, job: CiJob, reports: Reports, flame_graph: Path | None
) -> list[str]:
    changed = clone.changed_files()
    if job != CiJob():
        print_warnings(LEFT_OUT.format(name=name) for name in changed[:1])
        return []
    if os.environ.get("CI") and not changed:
        return []
    own = [*asdict(reports).values(), flame_graph, os.environ.get("PERFDB_DATA")]
    return changed + clone.untracked_files([Path(name).resolve() for name in own if name])


def _typed_suite(
    command: list[str], flags: CiFlags, reading: ReadOptions, top: Path
) -> dict[str, SuiteConfig]:
    """It runs where it was typed. A single argument with spaces is a shell script."""
    if len(flags.suites or ()) > 1:
        raise InvalidInput("a COMMAND is one suite, so give one name", "--suite")
    is_script = len(command) == 1 and not Path(command[0]).exists()
    script = command[0] if is_script else " ".join(map(quote_around_placeholders, command))
    folder = Path.cwd().resolve().relative_to(top)
    enter = f"cd ./{shlex.quote(str(folder))} || exit; " if folder.parts else ""
    config = SuiteConfig(
        **asdict(reading),
        command=enter + script,
        build=flags.build and enter + flags.build,
        profile=flags.profile and enter + flags.profile,
    )
    return {(flags.suites or [DEFAULT_SUITE])[0]: config}


def _declared_suites(
    clone: Clone, head: str, flags: CiFlags, reading: ReadOptions
) -> dict[str, SuiteConfig]:
    given = {"build": flags.build, "profile": flags.profile, **asdict(reading)}
    if name := next(filter(given.get, given), None):
        flag = f"--{name.replace('_', '-')}"
        raise InvalidInput(f"it goes with a COMMAND; in {FILE_NAME}, set `{name}`", flag)
    try:
        declared = clone.suites(head)
    except BuildFailed as error:
        example = "perfdb ci -- pytest --benchmark-json {output}"
        hint = "" if (clone.top / FILE_NAME).exists() else f". Give a command, as in `{example}`"
        raise PerfdbError(f"{error}{hint}") from None
    if unknown := [name for name in flags.suites or () if name not in declared]:
        raise InvalidInput(f"{unknown[0]!r} is not one of {', '.join(declared)}", "--suite")
    return {name: declared[name] for name in flags.suites or declared}
