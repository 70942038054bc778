"""The devices that this host offers."""

import os
import subprocess
import sys
from pathlib import Path

from perfdb.measure.errors import PerfdbError
from perfdb.measure.worker_protocol import DeviceInfo
from workers.processes import environment
from workers.sysinfo import host, nvidia

PROBE_SECONDS = 180
IN_MIG_MODE = "it is in MIG mode, and perfdb measures only on whole cards"


def find_devices(*, cpu: bool, gpu: bool) -> tuple[list[DeviceInfo], list[str]]:
    """Those that work, and for each other card why it is not offered."""
    devices = [DeviceInfo("cpu", "cpu", (host.cpu()["model"] or "")[:200])] if cpu else []
    problems, split = [], nvidia.mig_cards() if gpu else set()
    for index, card in enumerate(nvidia.gpus() if gpu else ()):
        if not _visible(index, card["uuid"]):
            continue
        if cause := IN_MIG_MODE if card["uuid"] in split else _why_unusable(card["uuid"]):
            problems.append(f"GPU {index} ({card['model']}) is not offered: {cause}"[:500])
        else:
            devices.append(DeviceInfo(card["uuid"], "cuda", card["model"][:200]))
    if not devices:
        causes = "; ".join(problems) or "no GPU was found"
        raise PerfdbError(f"this worker would have no device: --no-cpu is set, and {causes}")
    return devices, problems


def _why_unusable(uuid: str) -> str | None:
    """In another process, as this one must hold neither torch nor the card."""
    variables = environment.for_benchmarks(Path(sys.executable), "cuda", uuid)
    command = [sys.executable, "-P", "-m", "workers.fleet.card_probe"]
    try:
        done = subprocess.run(
            command, env=variables, capture_output=True, errors="replace", timeout=PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"it gave no answer within {PROBE_SECONDS} s"
    cause = done.stderr.strip().rpartition("\n")[2] or f"trying it ended with {done.returncode}"
    return cause if done.returncode else None


def _visible(index: int, uuid: str) -> bool:
    """NVML ignores CUDA_VISIBLE_DEVICES, so it is honoured here. Indices are nvidia-smi's."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return True
    names = [name.strip() for name in listed.split(",") if name.strip()]
    return any(name == str(index) or uuid.startswith(name) for name in names)
