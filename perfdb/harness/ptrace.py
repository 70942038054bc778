"""Lets the parent sample this process with py-spy."""

import ctypes
import os
import sys

PR_SET_PTRACER = 0x59616D61


def allow_reader(reader: int) -> int:
    """Under Yama, as on Ubuntu, only a process's ancestors may read it, unless it names another.

    The reader's children may then do so too. Returns this process's id."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(reader), 0, 0, 0)
    return os.getpid()
