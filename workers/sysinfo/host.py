"""The processor and memory, and how much of them this process may use."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import psutil

T = TypeVar("T")

ROOT = Path("/")
CPUS = "sys/devices/system/cpu"
SCALES = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
# Version 1 of cgroups writes "no limit" as a number near the largest there is.
UNLIMITED = 1 << 60


def or_none(read: Callable[[], T]) -> T | None:
    """The reading, or None. Virtual machines and containers lack or garble any of them."""
    try:
        return read()
    except Exception:
        return None


def cpu(root: Path = ROOT) -> dict[str, Any]:
    return {
        "model": or_none(lambda: _model(root)),
        "cores": or_none(psutil.cpu_count),
        "physical_cores": or_none(lambda: psutil.cpu_count(logical=False)),
        "cores_allowed": cores_allowed(root),
        "quota": or_none(lambda: _quota(root)),
        "max_mhz": _mhz("max"),
        "governor": or_none(lambda: _governor(root)),
        "caches": or_none(lambda: _caches(root)),
    }


def cores_allowed(root: Path = ROOT) -> float:
    """The lesser of the affinity mask and the container's quota."""
    affinity = or_none(lambda: len(os.sched_getaffinity(0))) or os.cpu_count() or 1
    return min(affinity, or_none(lambda: _quota(root)) or affinity)


def memory(root: Path = ROOT) -> dict[str, int | None]:
    return {
        "total": or_none(lambda: psutil.virtual_memory().total),
        "limit": or_none(lambda: _memory_limit(root)),
    }


def readings() -> dict[str, Any]:
    return {
        "cpu_mhz": _mhz("current"),
        "load": or_none(lambda: round(os.getloadavg()[0], 2)),
        "memory_available": or_none(lambda: psutil.virtual_memory().available),
    }


def _mhz(which: str) -> int | None:
    return or_none(lambda: round(getattr(psutil.cpu_freq(), which)) or None)


def _model(root: Path) -> str | None:
    if sys.platform == "darwin":
        command = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True).strip()
    text = (root / "proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(.+?)[ \t]*:[ \t]*(.*)$", text, re.MULTILINE)[::-1])
    if name := fields.get("model name", fields.get("cpu")):
        return " ".join(name.split())
    # Arm kernels give numbers alone, which still tell one design from another.
    return f"{platform.machine()} implementer {fields['CPU implementer']} part {fields['CPU part']}"


def _governor(root: Path) -> str | None:
    files = (root / CPUS).glob("cpu[0-9]*/cpufreq/scaling_governor")
    governors = {file.read_text().strip() for file in files}
    return "mixed" if len(governors) > 1 else next(iter(governors), None)


def _caches(root: Path) -> dict[str, int] | None:
    caches = {}
    for folder in sorted((root / CPUS).glob("cpu0/cache/index*")):
        level, kind, size = ((folder / n).read_text().strip() for n in ("level", "type", "size"))
        suffix = {"Data": "d", "Instruction": "i"}.get(kind, "")
        digits = size.rstrip("KMG")
        caches[f"L{level}{suffix}"] = int(digits) * SCALES[size[len(digits) :]]
    return caches or None


def _quota(root: Path) -> float | None:
    pairs = [file.read_text().split() for file in _cgroup_files(root, "", "cpu.max")]
    pairs += [
        [file.read_text().strip(), file.with_name("cpu.cfs_period_us").read_text()]
        for file in _cgroup_files(root, "cpu", "cpu.cfs_quota_us")
    ]
    quotas = (int(quota) / int(period) for quota, period in pairs if quota.isdigit())
    return min(quotas, default=None)


def _memory_limit(root: Path) -> int | None:
    files = _cgroup_files(root, "", "memory.max")
    files += _cgroup_files(root, "memory", "memory.limit_in_bytes")
    texts = [file.read_text().strip() for file in files]
    return min((int(t) for t in texts if t.isdigit() and int(t) < UNLIMITED), default=None)


def _cgroup_files(root: Path, controller: str, name: str) -> list[Path]:
    """The file in this process's group and in each above it, as any of them may set the limit."""
    files = []
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            mount = root / "sys/fs/cgroup" / controller
            files += [mount / folder / name for folder in (group, *group.parents)]
    return [file for file in files if file.exists()]
