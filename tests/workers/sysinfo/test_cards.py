"""What perfdb makes of NVML's answers, which the tests supply."""

from types import SimpleNamespace

import pynvml
import pytest

from perfdb.measure.errors import PerfdbError
from perfdb.measure.job_specs import Subject, SuiteSpec
from perfdb.results.system_info import differences
from tests.support.experiments import CostRepo
from workers import sysinfo
from workers.fleet.devices import find_devices
from workers.suite_job import run_suite_job

pytestmark = pytest.mark.skipif(bool(sysinfo.gpus()), reason="there is a real GPU")


@pytest.fixture
def card(monkeypatch):
    def unsupported(name):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    state = SimpleNamespace(mig=0, reasons=0x1, processes=[])
    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: 1,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetUUID": lambda gpu: "GPU-1",
        "nvmlDeviceGetName": lambda gpu: "Card",
        "nvmlDeviceGetMigMode": lambda gpu: [state.mig, 0],
        "nvmlDeviceGetClockInfo": lambda gpu, kind: 1400,
        "nvmlDeviceGetCurrentClocksEventReasons": lambda gpu: state.reasons,
        "nvmlDeviceGetComputeRunningProcesses": lambda gpu: state.processes,
        "_nvmlGetFunctionPointer": unsupported,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return state


@pytest.mark.parametrize(("mig", "cause"), [(0, "the CUDA driver"), (1, "in MIG mode")])
def test_a_card_that_does_not_work_or_is_split_is_not_offered(card, mig, cause):
    card.mig = mig
    devices, (problem,) = find_devices(cpu=True, gpu=True)
    assert [device.kind for device in devices] == ["cpu"] and cause in problem
    with pytest.raises(PerfdbError, match=cause):
        find_devices(cpu=False, gpu=True)


def test_a_throttled_or_shared_card_marks_the_measurement(card, tmp_path):
    repo = CostRepo(tmp_path)
    repo.add(100)
    spec = SuiteSpec("costs", Subject("git", str(repo.path)), device="cuda")

    def measure():
        return run_suite_job(spec, cache=tmp_path, gpu_uuid="GPU-1").documents[0].entries[0]

    idle = measure()
    assert (idle.disturbed, idle.warnings, idle.extras["gpu_sm_mhz"]) == (False, [], 1400)
    card.reasons = 0x40
    hot = measure()
    assert hot.disturbed and hot.warnings == ["the GPU was throttled: hardware thermal slowdown"]
    card.reasons, card.processes = 0, [SimpleNamespace(pid=1)]
    shared = measure()
    assert shared.disturbed and shared.warnings == ["the GPU was shared with 1 other process"]


def test_a_twin_card_is_no_system_change():
    def system(uuid):
        card = {"model": "Card", "uuid": uuid, "bus_id": uuid}
        return {"gpus": [card], "variables": {"CUDA_VISIBLE_DEVICES": uuid}}

    assert differences(system("GPU-1"), system("GPU-2")) == []
