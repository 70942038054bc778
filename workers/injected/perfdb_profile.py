"""Lets perfdb sample this process with py-spy. See `workers/profiling`."""

import contextlib
import os
import socket
import sys

PR_SET_PTRACER = 0x59616D61


def await_profiler() -> None:
    """Given a socket, say that this process has started, and wait until it is being sampled."""
    # Under Yama, as on Ubuntu, only a process's ancestors may read it, unless it names another.
    with contextlib.suppress(ImportError, OSError):
        import ctypes

        if sys.platform == "linux":
            reader = ctypes.c_ulong(int(os.environ["PERFDB_PROFILER"]))
            ctypes.CDLL(None).prctl(PR_SET_PTRACER, reader, 0, 0, 0)
    if address := os.environ.get("PERFDB_PROFILER_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(address)
            connection.sendall(b"%d" % os.getpid())
            connection.recv(1)
