"""A worker's own copy of a git repository, and built checkouts of its commits."""

import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from perfdb.client.git import describe_commit
from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.experiments import FULL_HASH
from perfdb.measure.job_specs import FROM_HEAD
from workers.isolation.checkout import Checkout
from workers.isolation.checks import watch_build
from workers.processes.log import printable
from workers.processes.supervisor import CommandFailed, Supervisor
from workers.subjects.cache import cached, key_of, locked
from workers.subjects.credentials import fetching_variables
from workers.subjects.perfdb_toml import FILE_NAME, SuiteConfig, read_suites
from workers.subjects.target import BuildFailed, RunOptions, Target

# Enough for both ends of a bisection and every step of it.
MAX_CACHED = 12
# The remote's HEAD, kept apart from its branches.
DEFAULT = "refs/perfdb/default"


class Repository:
    """Only `mirror`, a bare copy in the cache, is ever written to; never the source."""

    def __init__(self, location: str, cache: Path, supervisor: Supervisor) -> None:
        _check_git_argument(location, "repository")
        self.location, self.working_tree = location, None
        # A folder is made absolute, since git runs elsewhere. Anything else is a URL.
        with contextlib.suppress(OSError):
            folder = Path(location).resolve(strict=True)
            self.location = str(folder)
            self.working_tree = folder if (folder / ".git").exists() else None
        self._home = cache.absolute() / "repositories" / key_of(self.location)
        self.mirror = self._home / "mirror.git"
        self._supervisor, self._origin = supervisor, self.location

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
        self,
        commit: str,
        suite: str,
        options: RunOptions,
        branch: str | None = None,
        config: SuiteConfig | None = None,
    ) -> Iterator[Target]:
        """The suite, built at a commit that has been fetched. Raises BuildFailed.

        `config` stands in for the suite's table in the commit's perfdb.toml."""
        _check_git_argument(commit, "commit")
        commit = self._require(commit, commit)
        config = config or self._config(commit, suite)
        recipe = (config.build, config.env, options.device) if config.build else None
        shared = self._shared_paths(config)
        folder = self._home.resolve() / "checkouts" / key_of(commit, recipe, shared)
        checkout = Checkout(folder, self.working_tree, shared)
        described = describe_commit(self.mirror, commit)
        target = Target(suite, config, folder, commit=described, branch=branch, checkout=checkout)

        def make(folder: Path) -> None:
            self._write_files(commit, checkout)
            try:
                build(target, options, self._supervisor)
            except BuildFailed as error:
                raise BuildFailed(f"at commit {commit[:12]}, {error}") from None

        with cached(folder, make, MAX_CACHED, self._supervisor):
            yield target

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

    def _shared_paths(self, config: SuiteConfig) -> list[Path]:
        return []

    def _write_files(self, commit: str, checkout: Checkout) -> None:
        folder, own = checkout.root, checkout.root / ".git"

        def git(*arguments: str | Path) -> None:
            what = f"checking out {commit[:12]} failed: git"
            with fetching_variables(self._supervisor.logins) as variables:
                self._supervisor.run(what, ["git", *arguments], variables, folder)

        # `git clone --shared` would borrow nothing from a shallow repository.
        folder.mkdir(parents=True)
        git("init", "--quiet", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
        (own / "objects/info/alternates").write_text(f"{self.mirror / 'objects'}\n")
        if (self.mirror / "shallow").exists():
            shutil.copy(self.mirror / "shallow", own)
        checkout.state.mkdir()
        git("checkout", "--quiet", "--detach", commit)
        # For builds that take their version from `git describe`.
        with contextlib.suppress(CommandFailed):
            tags = "refs/tags/*:refs/tags/*"
            git("fetch", "--quiet", "--no-auto-gc", "--no-recurse-submodules", self.mirror, tags)
        if (folder / ".gitmodules").exists():
            # Submodules may be given relative to the origin.
            origin = f"remote.origin.url={self._origin}"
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
        with fetching_variables(self._supervisor.logins) as variables:
            return self._supervisor.output(what, command, variables)


def build(target: Target, options: RunOptions, supervisor: Supervisor) -> None:
    if not target.config.build:
        return
    script, checkout = target.in_checkout(target.config.build), target.checkout
    supervisor.log.note(f"$ {target.config.build}")
    try:
        with contextlib.ExitStack() as stack:
            variables = target.variables(options, building=True)
            if checkout and not target.config.python:
                checkout.installs.create_for(script, variables, supervisor)
                variables = target.variables(options, building=True)
            if checkout:
                stack.enter_context(watch_build(checkout, script, target.command, variables))
            what = f"the build of {target.suite}"
            supervisor.run(what, ["/bin/sh", "-c", script], variables, target.root)
    except CommandFailed as error:
        raise BuildFailed(str(error)) from None


def _check_git_argument(text: str, field: str) -> None:
    if not text or text.startswith("-") or not text.isprintable() or len(text) > 2000:
        raise InvalidInput(f"{printable(text)[:200]!r} is not a valid {field}")
