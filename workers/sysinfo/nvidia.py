"""GPUs through NVML, which needs no CUDA context and so leaves the devices alone."""

import contextlib
from collections.abc import Callable
from typing import Any

import psutil
import pynvml

from workers.sysinfo.host import or_none

# Bits of NVML's clock event reasons. The others (idle, set by the user) are no throttling.
THROTTLES = {
    0x04: "power cap",
    0x08: "hardware slowdown",
    0x20: "software thermal slowdown",
    0x40: "hardware thermal slowdown",
    0x80: "power brake",
}


def gpus() -> list[dict[str, Any]]:
    """What does not change about each GPU. Empty without a driver."""
    return _each_gpu(_facts)


def gpu_readings() -> list[dict[str, Any]]:
    return _each_gpu(_readings)


def mig_cards() -> set[str]:
    """Those that are split into instances. CUDA would take one instance for the whole card."""

    def mode(gpu: Any) -> dict[str, Any]:
        return {"mig": or_none(lambda: pynvml.nvmlDeviceGetMigMode(gpu)[0])}

    return {gpu["uuid"] for gpu in _each_gpu(mode) if gpu["mig"] == pynvml.NVML_DEVICE_MIG_ENABLE}


def card_state(uuid: str, in_use: bool) -> dict[str, Any]:
    """One card's readings, and how many processes compute on it that this one did not start.

    With `in_use`, one that it started does. Empty if NVML cannot see the card."""

    def state(gpu: Any) -> dict[str, Any]:
        if pynvml.nvmlDeviceGetUUID(gpu) != uuid:
            return {}
        others = or_none(lambda: _other_processes(gpu, in_use))
        return _readings(gpu) | {"power_limit_watts": _power_limit(gpu), "other_processes": others}

    return next((gpu for gpu in _each_gpu(state) if gpu["uuid"] == uuid), {})


def _other_processes(gpu: Any, in_use: bool) -> int:
    pids = [each.pid for each in pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)]
    own = {child.pid for child in psutil.Process().children(recursive=True)}
    others = sum(pid not in own for pid in pids)
    # In a container NVML gives the host's ids, so none is recognised.
    return max(others - 1, 0) if in_use and others == len(pids) else others


def _each_gpu(describe: Callable[[Any], dict[str, Any]]) -> list[dict[str, Any]]:
    found = []
    # NVML counts its users, so threads can start and shut it down independently.
    with contextlib.suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            for index in range(pynvml.nvmlDeviceGetCount()):
                # A GPU that is lost, or barred to this container, must not hide the others.
                with contextlib.suppress(pynvml.NVMLError):
                    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                    found.append({"uuid": pynvml.nvmlDeviceGetUUID(handle)} | describe(handle))
        finally:
            pynvml.nvmlShutdown()
    return found


def _facts(gpu: Any) -> dict[str, Any]:
    cuda = or_none(pynvml.nvmlSystemGetCudaDriverVersion)
    capability = or_none(lambda: pynvml.nvmlDeviceGetCudaComputeCapability(gpu))
    return {
        "model": or_none(lambda: pynvml.nvmlDeviceGetName(gpu)) or "unknown",
        "bus_id": or_none(lambda: pynvml.nvmlDeviceGetPciInfo(gpu).busId),
        "memory": or_none(lambda: pynvml.nvmlDeviceGetMemoryInfo(gpu).total),
        "compute_capability": capability and f"{capability[0]}.{capability[1]}",
        "driver": or_none(pynvml.nvmlSystemGetDriverVersion),
        "driver_cuda": cuda and f"{cuda // 1000}.{cuda % 1000 // 10}",
        "max_sm_mhz": or_none(lambda: pynvml.nvmlDeviceGetMaxClockInfo(gpu, pynvml.NVML_CLOCK_SM)),
        "max_memory_mhz": or_none(
            lambda: pynvml.nvmlDeviceGetMaxClockInfo(gpu, pynvml.NVML_CLOCK_MEM)
        ),
        "power_limit_watts": _power_limit(gpu),
    }


def _power_limit(gpu: Any) -> float | None:
    return or_none(lambda: pynvml.nvmlDeviceGetEnforcedPowerLimit(gpu) / 1000)


def _readings(gpu: Any) -> dict[str, Any]:
    # Older drivers have only the calls that newer ones deprecate.
    reasons = or_none(lambda: pynvml.nvmlDeviceGetCurrentClocksEventReasons(gpu))
    if reasons is None:
        reasons = or_none(lambda: pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(gpu))
    sensor = pynvml.NVML_TEMPERATURE_GPU
    celsius = or_none(lambda: pynvml.nvmlDeviceGetTemperatureV(gpu, sensor))
    if celsius is None:
        celsius = or_none(lambda: pynvml.nvmlDeviceGetTemperature(gpu, sensor))
    throttled = None if reasons is None else [THROTTLES[bit] for bit in THROTTLES if reasons & bit]
    return {
        "sm_mhz": or_none(lambda: pynvml.nvmlDeviceGetClockInfo(gpu, pynvml.NVML_CLOCK_SM)),
        "memory_mhz": or_none(lambda: pynvml.nvmlDeviceGetClockInfo(gpu, pynvml.NVML_CLOCK_MEM)),
        "memory_used": or_none(lambda: pynvml.nvmlDeviceGetMemoryInfo(gpu).used),
        "celsius": celsius,
        "watts": or_none(lambda: pynvml.nvmlDeviceGetPowerUsage(gpu) / 1000),
        "throttled_by": throttled,
    }
