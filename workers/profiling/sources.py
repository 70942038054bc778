"""One side's source files: which frames are the project's own, their names and their text."""

import contextlib
import os
import re
import tokenize
from collections import defaultdict
from difflib import SequenceMatcher, get_close_matches
from functools import cache
from pathlib import Path

from perfdb.formats.folded_stacks import Frame, Stack, Stacks
from perfdb.measure import limits
from workers.isolation.python_packages import find_packages

MAX_FILE_BYTES = limits.MIB
MAX_EDITED_LINES = 50
LIBRARY_FOLDER = re.compile(r".*/((site|dist)-packages|lib(64)?/python[0-9.]+t?)/")
# The folders of an absolute path within a frame's name, such as a shared library's.
FOLDERS = re.compile(r"""(?<![^\s(\[<`'":=@])/([^/()\[\]<>]+/)+""")
COMPREHENSION = re.compile(r"(^|\.)<(listcomp|dictcomp|setcomp|genexpr)>")
MACHINERY = re.compile(r"<frozen (importlib|runpy)|.*/(runpy|workers/injected/sitecustomize)\.py$")


class Sources:
    """`root` is the checkout, and None for a built-in suite."""

    def __init__(self, root: Path | None) -> None:
        self._root = root and root.resolve()
        self._packages = find_packages(self._root) if self._root else {}
        self.own_files: set[str] = set()
        self._shown_path = cache(self._find_path)
        self.lines = cache(self._read_lines)

    def tidy(self, stacks: Stacks) -> Stacks:
        """With no absolute path, and with nothing above the project's outermost frame."""
        found: Stacks = defaultdict(float)
        shown = cache(self._frame)
        for stack, count in stacks.items():
            frames = [shown(each) for each in stack if not MACHINERY.match(each.file)]
            first = next((n for n, each in enumerate(frames) if each.file in self.own_files), 0)
            if frames:
                found[_name_comprehensions(frames[first:])] += count
        return found

    def text(self, file: str, line: int) -> str:
        return "".join(self.lines(file)[line - 1 : line])

    def _frame(self, frame: Frame) -> Frame:
        file, name = self._shown_path(frame.file), frame.function.replace(".<locals>.", ".")
        name = name.replace(f"{self._root}/", "") if self._root else name
        return Frame(FOLDERS.sub("", name), file, frame.line)

    def _find_path(self, file: str) -> str:
        if library := LIBRARY_FOLDER.match(file):
            file = file[library.end() :]
            # A build may have installed the project, and then that copy runs.
            home = self._packages.get(file.partition("/")[0].removesuffix(".py"))
            return (home and self._own_path(home / file)) or file
        own = self._root and file and self._own_path(self._root / file)
        return own or (Path(file).name if file.startswith(("/", "..")) else FOLDERS.sub("", file))

    def _own_path(self, path: Path) -> str | None:
        with contextlib.suppress(OSError, ValueError):
            real = Path(os.path.realpath(path))
            if self._root and real.is_relative_to(self._root) and real.is_file():
                self.own_files.add(relative := str(real.relative_to(self._root)))
                return relative
        return None

    def _read_lines(self, file: str) -> list[str]:
        """Without their indentation, so that a line is still found once it is in a loop."""
        with contextlib.suppress(OSError, SyntaxError, UnicodeError):
            path = self._root and file in self.own_files and self._root / file
            if path and path.stat().st_size <= MAX_FILE_BYTES:
                with tokenize.open(path) as opened:
                    return [line.strip() for line in opened]
        return []


def moved_lines(old: list[str], new: list[str]) -> dict[int, int]:
    """The new number of each old line that is still there, as it was or edited."""
    moved: dict[int, int] = {}
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        block = new[new_start:new_end]
        if kind == "equal" or end - start == len(block) == 1:
            moved |= {start + n + 1: new_start + n + 1 for n in range(end - start)}
        elif max(end - start, len(block)) <= MAX_EDITED_LINES:
            for index in range(start, end):
                for similar in get_close_matches(old[index], block, 1):
                    moved[index + 1] = new_start + block.index(similar) + 1
    return moved


def _name_comprehensions(frames: list[Frame]) -> Stack:
    """To a reader they are lines of the function around them, as most are from Python 3.12."""
    kept: list[Frame] = []
    for frame in frames:
        # Before Python 3.11, its name does not say which function it is in.
        around = COMPREHENSION.sub("", frame.function)
        if not around and kept and kept[-1].file == frame.file:
            around = kept[-1].function
        kept.append(frame._replace(function=around or frame.function))
    return tuple(kept)
