"""The devices that this host offers."""

import os

from perfdb.measure.errors import PerfdbError
from perfdb.measure.worker_protocol import DeviceInfo
from workers import sysinfo
from workers.sysinfo import host


def find_devices(*, cpu: bool, gpu: bool) -> list[DeviceInfo]:
    devices = []
    if cpu:
        devices.append(DeviceInfo("cpu", "cpu", (host.cpu()["model"] or "")[:200]))
    if gpu:
        devices += [
            DeviceInfo(card["uuid"], "cuda", card["model"][:200])
            for index, card in enumerate(sysinfo.gpus())
            if _visible(index, card["uuid"])
        ]
    if not devices:
        raise PerfdbError("this worker would have no device: no GPU was found, and --no-cpu is set")
    return devices


def _visible(index: int, uuid: str) -> bool:
    """NVML ignores CUDA_VISIBLE_DEVICES, so it is honoured here. Indices are nvidia-smi's."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return True
    names = [name.strip() for name in listed.split(",") if name.strip()]
    return any(name == str(index) or uuid.startswith(name) for name in names)
