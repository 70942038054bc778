import gzip
import json
import os
import signal
import subprocess
import sys

import pytest

from perfdb.measure.job_specs import BUILT_IN_SUITES, SuiteSpec
from workers import sysinfo
from workers.fleet.devices import find_devices
from workers.suite_job import run_suite_job

pytestmark = pytest.mark.gpu


def peak(entry):
    return next(metric.value for metric in entry.metrics if metric.name == "peak_memory")


@pytest.mark.parametrize("suite", BUILT_IN_SUITES)
def test_every_suite_runs_on_the_gpu_it_is_given(suite, tmp_path, brief):
    gpu = sysinfo.gpus()[-1]
    spec = SuiteSpec(suite, device="cuda")
    (document,) = run_suite_job(spec, cache=tmp_path, gpu_uuid=gpu["uuid"]).documents
    assert [entry.error for entry in document.entries if entry.error] == []
    measured = [entry for entry in document.entries if entry.skipped != "runs on the CPU only"]
    assert measured
    assert all(entry.wall_time > 0 and entry.params["device"] == "cuda" for entry in measured)
    assert all(entry.extras["tf32_cudnn"] is False for entry in measured)
    assert all(0 < entry.extras["gpu_celsius"] < 120 for entry in measured)
    assert document.system["gpus"] == [gpu]
    assert document.system["software"]["cuda"]
    if suite == "rnn":
        kept, offloaded = (entry for entry in measured if entry.name == "memory_offload")
        assert peak(offloaded) < peak(kept)


def test_timing_waits_for_kernels_and_a_device_fault_costs_one_case(measure):
    outcome = measure(
        """
        import torch

        @case
        def device_assert(device):
            x, index = torch.ones(4, device=device), torch.tensor([99], device=device)
            return lambda: x[index]

        @case
        def too_large(device):
            return lambda: torch.empty(1 << 45, device=device)

        @case
        def wrong(device):
            x = torch.zeros(4, device=device, requires_grad=True)
            return lambda: torch.autograd.grad(x.sqrt().sum(), x)

        @case
        def spin(device):
            return lambda: torch.cuda._sleep(30_000_000)

        @case
        def product(device):
            x = torch.rand(1024, 1024, device=device)
            return lambda: x @ x
        """,
        device="cuda",
        profile=True,
    )
    found = {entry.name: entry for entry in outcome.documents[0].entries}
    assert "device-side assert" in found["device_assert"].error
    assert "out of memory" in found["too_large"].error
    assert "first infinity came from aten::div" in found["wrong"].error
    # No GPU does 30 million cycles in 5 ms, while launching them takes microseconds.
    assert min(found["spin"].samples) > 0.005
    assert peak(found["product"]) == 4 * 1024**2
    assert [(row.op, row.count) for row in found["product"].profile if row.self_time] == [
        ("aten::mm", 1)
    ]
    assert all(row.op.startswith("aten::") for row in found["product"].profile)
    events = json.loads(gzip.decompress(outcome.trace))["traceEvents"]
    assert "kernel" in {event.get("cat") for event in events}


def test_a_cpu_job_cannot_see_the_gpu(entries):
    found = entries("""
        import torch
        look = case(name="look")(lambda: Work(int, extras={"gpu": torch.cuda.is_available()}))
    """)
    assert found["look"].extras["gpu"] is False


def test_nvml_describes_the_gpu():
    gpu, reading = sysinfo.gpus()[0], sysinfo.gpu_readings()[0]
    assert gpu["uuid"].startswith("GPU-")
    assert gpu["memory"] > 2**30
    assert all(gpu[key] for key in ("model", "bus_id", "driver", "max_sm_mhz"))
    assert 0 < reading["celsius"] < 120


PRODUCT = """
    import torch

    @case
    def product(device):
        x = torch.rand(1024, 1024, device=device)
        return lambda: x @ x
"""


def test_peak_memory_is_counted_under_the_asynchronous_allocator(entries, monkeypatch):
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync")
    assert peak(entries(PRODUCT, device="cuda")["product"]) == 4 * 1024**2


def test_a_card_that_another_process_uses_marks_the_measurement(entries, tmp_path):
    assert entries(PRODUCT, device="cuda")["product"].extras["gpu_other_processes"] == 0
    # Forked twice, so that it is not this process's own.
    hold = "import os, torch, time; torch.ones(1).cuda(); print(os.getpid()); time.sleep(100)"
    command = f"{sys.executable} -u -c '{hold}' &"
    with subprocess.Popen(command, shell=True, stdout=subprocess.PIPE) as other:
        pid = int(other.stdout.readline())
        try:
            entry = entries(PRODUCT, device="cuda")["product"]
        finally:
            os.kill(pid, signal.SIGKILL)
    assert entry.disturbed and "the GPU was shared with 1 other process" in entry.warnings


def test_a_worker_offers_a_card_that_works():
    devices, problems = find_devices(cpu=False, gpu=True)
    assert (problems, devices[0].id) == ([], sysinfo.gpus()[0]["uuid"])
