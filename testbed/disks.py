"""A small file system that can be filled up."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path


class Disk:
    """A tmpfs. Mounting one needs root, and without it this is a plain folder."""

    def __init__(self, megabytes=400):
        self.path = Path(tempfile.mkdtemp(prefix="perfdb-disk-"))
        # PostgreSQL may run under another account.
        self.path.chmod(0o755)
        mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=755", "tmpfs", self.path]
        self.can_fill = bool(shutil.which("mount")) and not (
            subprocess.run(mount, capture_output=True).returncode
        )
        self._freed, self._filler = threading.Event(), None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.free()
        if self.can_fill:
            subprocess.run(["umount", "--lazy", self.path], check=True)
        shutil.rmtree(self.path)

    def fill(self):
        """It stays full until `free`, whatever others delete."""
        assert self.can_fill, "that would fill the host's own disk"
        self._freed.clear()
        self._take_what_is_free()
        self._filler = threading.Thread(target=self._keep_full, daemon=True)
        self._filler.start()

    def free(self):
        self._freed.set()
        if self._filler:
            self._filler.join()
        (self.path / "filler").unlink(missing_ok=True)

    def _keep_full(self):
        while not self._freed.wait(0.02):
            self._take_what_is_free()

    def _take_what_is_free(self):
        with (self.path / "filler").open("ab") as file, contextlib.suppress(OSError):
            os.posix_fallocate(file.fileno(), file.tell(), shutil.disk_usage(self.path).free)
