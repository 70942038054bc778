"""What a host is made of. Whatever cannot be read is None, and torch is never imported."""

import os
import platform
import socket
from importlib import metadata
from typing import Any

from perfdb.measure.env_vars import recorded_variables
from workers.sysinfo import host
from workers.sysinfo.nvidia import gpu_readings, gpus

__all__ = ["collect", "gpu_readings", "gpus"]


def collect() -> dict[str, Any]:
    """A run's `system`. The interpreter under test adds its own `software` and `build` later."""
    torch = host.or_none(lambda: metadata.version("torch"))
    return {
        "hostname": socket.gethostname(),
        "platform": {
            "system": platform.system(),
            "release": platform.release(),
            "machine": platform.machine(),
            "libc": " ".join(platform.libc_ver()).strip() or None,
            "distribution": host.or_none(lambda: platform.freedesktop_os_release()["PRETTY_NAME"]),
        },
        "cpu": host.cpu(),
        "memory": host.memory(),
        "gpus": gpus(),
        "software": {"python": platform.python_version(), "torch": torch},
        "build": {},
        "variables": recorded_variables(os.environ),
        "readings": host.readings() | {"gpus": gpu_readings()},
    }
