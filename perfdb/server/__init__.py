"""Settings, URLs, WSGI and Celery wiring. Importing this package does not import Django."""

import ctypes
import gc
import os
import platform
import sys

M_ARENA_MAX = -8


def use_settings() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "perfdb.server.settings")


def start_django() -> None:
    import django

    use_settings()
    django.setup()


def run_management_command(arguments: list[str]) -> None:
    from django.core.management import execute_from_command_line

    use_settings()
    execute_from_command_line(["perfdb manage", *arguments])


def tune_interpreter() -> None:
    # At the default of 5 ms, a thread beside a busy one waits that long after each of its queries,
    # even while it holds a project's lock.
    sys.setswitchinterval(0.0005)
    # An analysis makes tens of thousands of objects. At the default threshold of 700, the
    # collector would run all the way through it. The web process has its own, in `garbage.py`.
    gc.set_threshold(50_000)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse (see mallopt(3)).
    # Until then, each of NumPy's temporary arrays costs its page faults afresh.
    bytearray(6 * 2**20)
    # Otherwise each thread keeps what it has freed for itself, and they run in turns anyway.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
