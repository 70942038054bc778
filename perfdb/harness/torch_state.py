"""The state of torch in this process: threads, seeds, CUDA settings and the build's facts."""

import contextlib
import importlib.util
import platform
import random
import re
import sys
from typing import Any, NamedTuple

from perfdb.harness import torch_switches

SEED = 127
NO_GPU = "no GPU can be used"
CPU_OPS = ("matmul", "conv", "rnn")


class ModuleDefaults(NamedTuple):
    """What a module may choose for all of its cases as it loads."""

    switches: dict[str, Any] = {}
    cpu_matmul_precision: str = "highest"
    cpu_precisions: dict[str, str] = {}


def loaded_torch() -> Any:
    """torch if a suite has imported it. Other suites must not pay seconds for the import."""
    return sys.modules.get("torch")


def why_no_cuda() -> str | None:
    """It runs a kernel, since a build can see a card for which it has no code."""
    if importlib.util.find_spec("torch") is None:
        return f"{NO_GPU}: torch is not installed"
    import torch

    if not torch.backends.cuda.is_built():
        return f"{NO_GPU}: torch {torch.__version__} is built without CUDA"
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        return f"{NO_GPU} by torch {torch.__version__}: {str(error).strip().splitlines()[0]}"
    return None


def card_uuid() -> str | None:
    """As NVML writes it. torch tells it from 2.5 on."""
    uuid = getattr(loaded_torch().cuda.get_device_properties(0), "uuid", None)
    return None if uuid is None else f"GPU-{uuid}"


def module_defaults() -> ModuleDefaults:
    torch = loaded_torch()
    if torch is None:
        return ModuleDefaults()
    precision = "highest"
    # The getter raises if the module used the newer `fp32_precision` settings.
    with contextlib.suppress(RuntimeError):
        precision = torch.get_float32_matmul_precision()
    return ModuleDefaults(torch_switches.changed(torch), precision, _cpu_precisions(torch))


def reset(threads: int, device: str, start: ModuleDefaults) -> None:
    """Give every case the same start, whatever ran before it. Its set-up may change these."""
    random.seed(SEED)
    torch = loaded_torch()
    if torch is None:
        return
    torch.set_num_threads(threads)
    torch.manual_seed(SEED)
    torch_switches.restore(torch, start.switches)
    _use_full_precision(torch)
    torch.backends.cudnn.benchmark = False
    if device == "cuda":
        torch.cuda.empty_cache()
        return
    if start.cpu_matmul_precision != "highest":
        torch.set_float32_matmul_precision(start.cpu_matmul_precision)
    if hasattr(torch.backends, "fp32_precision"):
        for op, precision in start.cpu_precisions.items():
            getattr(torch.backends.mkldnn, op).fp32_precision = precision


def settings(device: str) -> dict[str, Any]:
    """What is really in force after set-up."""
    torch = loaded_torch()
    if torch is None:
        return {}
    found = {"torch_threads": torch.get_num_threads()}
    found |= {f"torch_{name}": value for name, value in torch_switches.changed(torch).items()}
    if device == "cuda":
        found["cudnn_benchmark"] = torch.backends.cudnn.benchmark
        found["tf32_matmul"], found["tf32_cudnn"] = _tf32(torch.backends)
    else:
        found |= {f"fp32_{op}": name for op, name in _cpu_precisions(torch).items()}
    return found


def _cpu_precisions(torch: Any) -> dict[str, str]:
    """By op, where the CPU may round float32 to a shorter type."""
    if not hasattr(torch.backends, "fp32_precision"):
        shorter = {"high": "tf32", "medium": "bf16"}.get(torch.get_float32_matmul_precision())
        return {"matmul": shorter} if shorter else {}
    chosen = {op: getattr(torch.backends.mkldnn, op).fp32_precision for op in CPU_OPS}
    return {op: name for op, name in chosen.items() if name not in ("none", "ieee")}


def _use_full_precision(torch: Any) -> None:
    """By default cuDNN rounds float32 to TF32 and matmul does not, so they would not compare."""
    backends = torch.backends
    torch.set_float32_matmul_precision("highest")
    backends.cudnn.allow_tf32 = False
    if hasattr(backends, "fp32_precision"):
        # "none" inherits, so an earlier case's choice is gone and this one's works at any level.
        on_cpu = [getattr(backends.mkldnn, op) for op in CPU_OPS]
        for level in (backends, backends.cudnn, backends.cuda.matmul, *on_cpu):
            level.fp32_precision = "none"


def _tf32(backends: Any) -> tuple[bool, bool]:
    """Whether matmul may use TF32, and whether any of cuDNN may."""
    matmul, cudnn = backends.cuda.matmul, backends.cudnn
    if not hasattr(backends, "fp32_precision"):
        return matmul.allow_tf32, cudnn.allow_tf32
    # Reading allow_tf32 raises once a case has used these newer settings.
    in_cudnn = (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision)
    return matmul.fp32_precision == "tf32", "tf32" in in_cudnn


def facts() -> dict[str, dict[str, Any]]:
    """The `software` and `build` parts of a run's system info."""
    software: dict[str, Any] = {"python": platform.python_version()}
    torch = loaded_torch()
    if torch is None:
        return {"software": software, "build": {}}
    shown = torch.__config__.show()
    options = dict(re.findall(r"(\w+)=(.*?)(?:, |$)", shown.partition("Build settings:")[2]))
    mkl = re.search(r"Math Kernel Library Version (\S+)", shown)
    software |= {
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
        "cudnn": None,
        "blas": f"mkl {mkl[1]}" if mkl else options.get("BLAS_INFO"),
    }
    with contextlib.suppress(RuntimeError, ValueError):
        software["cudnn"] = torch.backends.cudnn.version()
    # Here, as it would slow the start of a process that needs no torch.
    from importlib import metadata

    with contextlib.suppress(metadata.PackageNotFoundError):
        software["torchdata"] = metadata.version("torchdata")
    build = {
        "torch_commit": torch.version.git_version,
        "debug": torch.version.debug,
        "cpu_capability": torch.backends.cpu.get_cpu_capability(),
        "options": {name: value.strip() for name, value in options.items()},
    }
    return {"software": software, "build": build}
