"""A worker's own copy of a git repository, and built checkouts of its commits."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from perfdb.client.git import describe_commit
from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.experiments import FULL_HASH
from perfdb.measure.job_specs import FROM_HEAD
from workers.processes import environment
from workers.processes.log import printable
from workers.processes.supervisor import CommandFailed, Supervisor
from workers.subjects.cache import cached, key_of, locked
from workers.subjects.perfdb_toml import FILE_NAME, SuiteConfig, read_suites
from workers.subjects.target import OWN_PYTHON, BuildFailed, RunOptions, Target

# Enough for both ends of a bisection and every step of it.
MAX_CACHED = 12
# The remote's HEAD, kept apart from its branches.
DEFAULT = "refs/perfdb/default"


class Repository:
    """Only `mirror`, a bare copy in the cache, is ever written to; never the source."""

    def __init__(self, location: str, cache: Path, supervisor: Supervisor) -> None:
        _check_git_argument(location, "repository")
        self.location = location
        # A folder is made absolute, since git runs elsewhere. Anything else is a URL.
        with contextlib.suppress(OSError):
            self.location = str(Path(location).resolve(strict=True))
        self._home = cache.absolute() / "repositories" / key_of(self.location)
        self.mirror = self._home / "mirror.git"
        self._supervisor = supervisor

    def fetch(self, ref: str = "") -> tuple[str, str | None]:
        """Bring the copy up to date. Gives the commit at `ref`, and the branch if it names one."""
        if ref:
            _check_git_argument(ref, "ref")
        with locked(self._home / "fetch.lock", self._supervisor):
            if not (self.mirror / "objects").exists():
                self._create()
            refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
            if from_head := FROM_HEAD.fullmatch(ref):
                refspecs.append(f"+HEAD:{DEFAULT}")
            self._fetch("--prune", "--", self.location, *refspecs)
            if from_head:
                return self._require(DEFAULT + (from_head[1] or ""), ref), None
            # Before branches, so that one named like a hash cannot stand in for that commit.
            if FULL_HASH.fullmatch(ref):
                if self.find(ref) is None:
                    # A commit on no branch, such as a pull request's, must be asked for by name.
                    with contextlib.suppress(CommandFailed):
                        self._fetch("--", self.location, ref)
                return self._require(ref, ref), None
            branch = ref.removeprefix("refs/heads/")
            listed = self.git("git", "for-each-ref", "--format=%(refname)", "refs/heads")
            if f"refs/heads/{branch}" in listed.splitlines():
                return self._require(f"refs/heads/{branch}", ref), branch
            return self._require(ref, ref), None

    @contextlib.contextmanager
    def checkout(
        self, commit: str, suite: str, options: RunOptions, branch: str | None = None
    ) -> Iterator[Target]:
        """The suite, built at a commit that has been fetched. Raises BuildFailed."""
        _check_git_argument(commit, "commit")
        commit = self._require(commit, commit)
        config = self._config(commit, suite)

        def make(folder: Path) -> None:
            self._write_files(commit, folder)
            try:
                build(Target(suite, config, folder), options, self._supervisor)
            except BuildFailed as error:
                raise BuildFailed(f"at commit {commit[:12]}, {error}") from None

        recipe = (config.build, config.env, options.device) if config.build else None
        folder = self._home / "checkouts" / key_of(commit, recipe)
        with cached(folder, make, MAX_CACHED, self._supervisor):
            described = describe_commit(self.mirror, commit)
            yield Target(suite, config, folder, commit=described, branch=branch)

    def suites(self, commit: str) -> dict[str, SuiteConfig]:
        """Those of a commit that has been fetched. Raises BuildFailed."""
        try:
            return read_suites(self.git("git", "cat-file", "blob", f"{commit}:{FILE_NAME}"))
        except CommandFailed:
            raise BuildFailed(f"commit {commit[:12]} has no {FILE_NAME}") from None
        except InvalidInput as error:
            raise BuildFailed(f"at commit {commit[:12]}, {error}") from None

    def _config(self, commit: str, suite: str) -> SuiteConfig:
        suites = self.suites(commit)
        if suite not in suites:
            known = ", ".join(suites)
            raise BuildFailed(f"unknown suite {suite!r}: at {commit[:12]}, {FILE_NAME} has {known}")
        return suites[suite]

    def _write_files(self, commit: str, folder: Path) -> None:
        def git(*arguments: str | Path) -> None:
            what = f"checking out {commit[:12]} failed: git"
            self._supervisor.run(what, ["git", *arguments], environment.for_fetching(), folder)

        folder.mkdir(parents=True)
        git("clone", "--quiet", "--shared", "--no-checkout", "--", self.mirror, folder)
        git("checkout", "--quiet", "--detach", commit)
        if (folder / ".gitmodules").exists():
            # Submodules may be given relative to the origin.
            origin = f"remote.origin.url={self.location}"
            git("remote", "remove", "origin")
            git("-c", origin, "submodule", "--quiet", "update", "--init", "--recursive")

    def _create(self) -> None:
        # git fetches only between repositories that use the same hash.
        what = f"fetching {self.location} failed: git"
        heads = self.git(what, "ls-remote", "--", self.location, "HEAD", "refs/heads/*")
        hashes = "sha256" if re.match(r"[0-9a-f]{64}\t", heads) else "sha1"
        self.git("git init", "init", "--quiet", "--bare", f"--object-format={hashes}")

    def _fetch(self, *arguments: str) -> None:
        # Checkouts borrow the mirror's objects, so none may be collected.
        options = ["--quiet", "--no-auto-gc", "--update-shallow", "--no-recurse-submodules"]
        self.git(f"fetching {self.location} failed: git", "fetch", *options, *arguments)

    def default_branch(self) -> str | None:
        what = f"fetching {self.location} failed: git"
        listed = self.git(what, "ls-remote", "--symref", "--", self.location, "HEAD")
        found = re.search(r"^ref: refs/heads/(\S+)\tHEAD$", listed, re.MULTILINE)
        return found[1] if found else None

    def find(self, revision: str) -> str | None:
        options = ["--quiet", "--verify", "--end-of-options"]
        try:
            found = self.git("git", "rev-parse", *options, f"{revision}^{{commit}}").strip()
        except CommandFailed:
            return None
        return found if FULL_HASH.fullmatch(found) else None

    def _require(self, revision: str, shown: str) -> str:
        commit = self.find(revision)
        if commit is None:
            raise PerfdbError(printable(f"{self.location} has no branch, tag or commit {shown!r}"))
        return commit

    def git(self, what: str, *arguments: str) -> str:
        command = ["git", f"--git-dir={self.mirror}", *arguments]
        return self._supervisor.output(what, command, environment.for_fetching())


def build(target: Target, options: RunOptions, supervisor: Supervisor) -> None:
    if not target.config.build:
        return
    supervisor.log.note(f"$ {target.config.build}")
    variables = environment.for_builds(OWN_PYTHON, options.device, options.gpu_uuid)
    command = ["/bin/sh", "-c", target.config.build]
    what = f"the build of {target.suite}"
    try:
        supervisor.run(what, command, variables | target.config.env, target.root)
    except CommandFailed as error:
        raise BuildFailed(str(error)) from None


def _check_git_argument(text: str, field: str) -> None:
    if not text or text.startswith("-") or not text.isprintable() or len(text) > 2000:
        raise InvalidInput(f"{printable(text)[:200]!r} is not a valid {field}")
