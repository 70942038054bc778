import json
import subprocess
import sys

import pynvml
import pytest

from workers import sysinfo
from workers.sysinfo import host

CPUS = "sys/devices/system/cpu"


@pytest.fixture
def machine(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        return tmp_path

    return write


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/job",
            "sys/fs/cgroup/pod/job/cpu.max": "max 100000",
            "sys/fs/cgroup/pod/cpu.max": "50000 100000",
            "sys/fs/cgroup/pod/job/memory.max": "1024",
            "sys/fs/cgroup/pod/memory.max": "max",
        },
        {
            "proc/self/cgroup": "4:cpu,cpuacct:/docker/1f\n3:memory:/docker/1f",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "1024",
        },
    ],
    ids=["v2", "v1"],
)
def test_a_containers_limits_are_read(machine, files):
    root = machine(files)
    assert (host.cpu(root)["cores_allowed"], host.memory(root)["limit"]) == (0.5, 1024)


def test_caches_are_in_bytes_and_differing_governors_are_mixed(machine):
    root = machine(
        {
            f"{CPUS}/cpu0/cache/index0/level": "1",
            f"{CPUS}/cpu0/cache/index0/type": "Data",
            f"{CPUS}/cpu0/cache/index0/size": "48K",
            f"{CPUS}/cpu0/cpufreq/scaling_governor": "performance",
            f"{CPUS}/cpu1/cpufreq/scaling_governor": "powersave",
        }
    )
    assert (host.cpu(root)["caches"], host.cpu(root)["governor"]) == ({"L1d": 49152}, "mixed")


def test_what_is_missing_or_garbled_is_unknown(machine):
    cpu = host.cpu(machine({"proc/self/cgroup": "?", f"{CPUS}/cpu0/cache/index0/level": ""}))
    assert [cpu[key] for key in ("quota", "governor", "caches")] == [None] * 3
    assert cpu["cores_allowed"] >= 1


def test_a_lost_gpu_or_an_unsupported_reading_hides_nothing_else(monkeypatch):
    def fail(code):
        raise pynvml.NVMLError(code)

    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: 2,
        "nvmlDeviceGetHandleByIndex": lambda index: index or fail(pynvml.NVML_ERROR_GPU_IS_LOST),
        "nvmlDeviceGetUUID": lambda gpu: "GPU-1",
        "nvmlDeviceGetName": lambda gpu: "Card",
        "nvmlDeviceGetCurrentClocksThrottleReasons": lambda gpu: 0x1 | 0x4,
        "_nvmlGetFunctionPointer": lambda name: fail(pynvml.NVML_ERROR_NOT_SUPPORTED),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    (gpu,), (reading,) = sysinfo.gpus(), sysinfo.gpu_readings()
    assert (gpu["model"], gpu["uuid"], gpu["memory"]) == ("Card", "GPU-1", None)
    assert (reading["throttled_by"], reading["celsius"]) == (["power cap"], None)


def test_only_readings_change_between_calls():
    first, second = sysinfo.collect(), sysinfo.collect()
    assert first | {"readings": None} == second | {"readings": None}


def test_the_command_adds_torchs_build_and_shows_no_secret(monkeypatch):
    monkeypatch.setenv("PERFDB_TOKEN", "hunter2")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    printed = subprocess.check_output([sys.executable, "-m", "perfdb", "sysinfo", "--json"])
    system = json.loads(printed)
    assert b"hunter2" not in printed
    assert system["variables"]["OMP_NUM_THREADS"] == "3"
    assert system["cpu"]["model"]
    assert system["build"]["torch_commit"]
