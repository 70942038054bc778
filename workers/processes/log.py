"""A job's log: the output of its processes, and the worker's notes between them."""

import os
import re
import tempfile

from perfdb.measure import limits

TAIL_BYTES = 3000
CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text with no passwords in its URLs and nothing that a terminal or database would mind."""
    return CREDENTIALS.sub("***@", ESCAPES.sub("", text))


class Log:
    """Kept in a file, so that a talkative child never blocks on a pipe or fills memory."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115

    def note(self, text: str) -> None:
        self.file.write(f"{text}\n".encode(errors="replace"))

    def mark(self) -> int:
        """The place that the log has reached."""
        return os.fstat(self.file.fileno()).st_size

    def text(self, since: int = 0, max_bytes: int = limits.LOG_CHARS - 10) -> str:
        end = self.mark()
        start = max(since, end - max_bytes)
        text = os.pread(self.file.fileno(), end - start, start).decode(errors="replace")
        if start > since:
            text = "[...]\n" + (text.partition("\n")[2] or text)
        return printable(text)

    def explain(self, reason: str, since: int = 0) -> str:
        """The reason, followed by the tail of the log."""
        return f"{printable(reason)}\n{self.text(since, TAIL_BYTES)}".rstrip()
