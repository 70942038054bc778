"""The clone that `perfdb ci` runs in. It may gain objects; its files, index and refs stay."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from perfdb.client import git
from perfdb.measure.errors import InvalidInput
from workers.isolation.checkout import Checkout, is_environment
from workers.processes.supervisor import Supervisor
from workers.subjects.perfdb_toml import SuiteConfig
from workers.subjects.repository import Repository

# Written when a package is installed, by setuptools-scm and the like, and needed to import it.
VERSION_FILES = ("_version.py", "__version__.py", "version.py")
NOT_SOURCE = re.compile(r"(^|/)(__pycache__|\.\w+_cache|\.benchmarks|[^/]+\.egg-info)/")
AUTHOR = {
    f"GIT_{role}_{fact}": value
    for role in ("AUTHOR", "COMMITTER")
    for fact, value in (("NAME", "perfdb"), ("EMAIL", "perfdb@localhost"))
}


class Clone(Repository):
    """`shared` are paths of the working tree, such as ignored data, to link into each checkout."""

    def __init__(
        self, top: Path, scratch: Path, supervisor: Supervisor, shared: Sequence[Path] = ()
    ) -> None:
        super().__init__(str(top), scratch, supervisor)
        self.top, self._shared = top, [Path(os.path.normpath(each.absolute())) for each in shared]
        self.mirror = (top / self._run("rev-parse", "--git-common-dir").strip()).resolve()
        with contextlib.suppress(git.GitError):
            self._origin = self._run("remote", "get-url", "origin").strip()
        for path in self._shared:
            if (
                not path.exists()
                or top not in path.parents
                or self._run("ls-files", "--", str(path))
            ):
                raise InvalidInput(f"{path} is not an untracked path in this clone", "--share")

    def changed_files(self) -> list[str]:
        """Tracked files that differ from HEAD, staged or not."""
        options = ["--name-only", "-z", "--no-renames", "--ignore-submodules"]
        return _names(self._run("--no-optional-locks", "diff", *options, "HEAD", "--"))

    def untracked_files(self, leaving_out: Sequence[Path] = ()) -> list[str]:
        """Those that are not ignored, apart from environments, caches and other repositories."""
        listing = ["ls-files", "-z", "--others", "--exclude-standard"]
        folders = [self.top / name for name in _names(self._run(*listing, "--directory"))]
        skipped = [*filter(is_environment, folders), *self._shared, *leaving_out]
        excluded = [f":(exclude,literal){each}" for each in skipped if self.top in each.parents]
        names = _names(self._run(*listing, "--", ".", *excluded))
        return [name for name in names if not (name.endswith("/") or NOT_SOURCE.search(name))]

    def commit_files(self, names: Sequence[str]) -> str:
        """A commit on HEAD, on no branch, with these files as the working tree has them."""
        with self._new_commit("HEAD") as (run, commit):
            run(
                "update-index", "--add", "--remove", "--replace", "-z", "--stdin", text=_list(names)
            )
            return commit("Uncommitted changes")

    def added_files(self, old: str, new: str) -> list[str]:
        options = ["-r", "-z", "--name-only", "--no-renames", "--diff-filter=A"]
        return _names(self._run("diff-tree", *options, old, new))

    def copy_files(self, old: str, new: str, names: Sequence[str]) -> str:
        """A commit on `old`, on no branch, with these files as `new` has them."""
        wanted, listed = set(names), _names(self._run("ls-tree", "-r", "-z", new))
        entries = [entry for entry in listed if entry.partition("\t")[2] in wanted]
        with self._new_commit(old) as (run, commit):
            run("update-index", "-z", "--index-info", text=_list(entries))
            return commit("The base, with new files")

    @contextlib.contextmanager
    def _new_commit(self, parent: str) -> Iterator[tuple[Callable[..., str], Callable[[str], str]]]:
        with tempfile.TemporaryDirectory(prefix="perfdb-") as folder:
            variables = AUTHOR | {"GIT_INDEX_FILE": f"{folder}/index"}

            def run(*arguments: str, text: str = "") -> str:
                return git.run(self.top, *arguments, variables=variables, text=text).strip()

            def commit(message: str) -> str:
                tree = run("write-tree")
                return run("commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree)

            run("read-tree", parent)
            yield run, commit

    def _shared_paths(self, config: SuiteConfig) -> list[Path]:
        """Also an environment in the working tree that the suite runs from and does not build."""
        used, built = f"{config.command} {config.python}", config.build or ""
        environments = filter(is_environment, self.top.iterdir())
        named = [
            each for each in environments if f"{each.name}/" in used and each.name not in built
        ]
        return [*self._shared, *named]

    def _write_files(self, commit: str, checkout: Checkout) -> None:
        # A partial clone fetches the files that it lacks when they are read.
        self._run("diff", "--shortstat", "--no-ext-diff", "--no-textconv", "HEAD", commit, "--")
        super()._write_files(commit, checkout)
        for path in checkout.shared:
            link = checkout.root / path.relative_to(self.top)
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(path)
        listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
        for name in _names(self._run(*listing)):
            copy = checkout.root / name
            if copy.name in VERSION_FILES and copy.parent.is_dir() and not copy.exists():
                shutil.copy(self.top / name, copy)

    def _run(self, *arguments: str) -> str:
        return git.run(self.top, *arguments)


def _names(listed: str) -> list[str]:
    return listed.split("\0")[:-1]


def _list(names: Sequence[str]) -> str:
    return "".join(f"{name}\0" for name in names)
