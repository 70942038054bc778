"""The state of torch in this process: threads, seeds, CUDA settings and the build's facts."""

import contextlib
import importlib.util
import platform
import random
import re
import sys
from typing import Any, NamedTuple

SEED = 127


class ModuleDefaults(NamedTuple):
    """What a module may choose for all of its cases as it loads. `dtype` None is float32."""

    grad: bool = True
    dtype: Any = None
    cpu_matmul_precision: str = "highest"


def loaded_torch() -> Any:
    """torch if a suite has imported it. Other suites must not pay seconds for the import."""
    return sys.modules.get("torch")


def why_no_cuda() -> str | None:
    if importlib.util.find_spec("torch") is None:
        return "no GPU can be used: torch is not installed"
    import torch

    if torch.cuda.is_available():
        return None
    if not torch.backends.cuda.is_built():
        return f"no GPU can be used: torch {torch.__version__} is built without CUDA"
    return "no GPU is available"


def module_defaults() -> ModuleDefaults:
    torch = loaded_torch()
    if torch is None:
        return ModuleDefaults()
    precision = "highest"
    # The getter raises if the module used the newer `fp32_precision` settings.
    with contextlib.suppress(RuntimeError):
        precision = torch.get_float32_matmul_precision()
    return ModuleDefaults(torch.is_grad_enabled(), torch.get_default_dtype(), precision)


def reset(threads: int, device: str, start: ModuleDefaults) -> None:
    """Give every case the same start, whatever ran before it. Its set-up may change these."""
    random.seed(SEED)
    torch = loaded_torch()
    if torch is None:
        return
    torch.set_num_threads(threads)
    torch.manual_seed(SEED)
    torch.set_grad_enabled(start.grad)
    torch.set_default_dtype(start.dtype or torch.float32)
    _use_full_precision(torch)
    if device == "cuda":
        torch.backends.cudnn.benchmark = False
        torch.cuda.empty_cache()
    elif start.cpu_matmul_precision != "highest":
        torch.set_float32_matmul_precision(start.cpu_matmul_precision)


def settings(device: str) -> dict[str, Any]:
    """What is really in force after set-up."""
    torch = loaded_torch()
    if torch is None:
        return {}
    found = {"torch_threads": torch.get_num_threads()}
    if device == "cuda":
        found["cudnn_benchmark"] = torch.backends.cudnn.benchmark
        found["tf32_matmul"], found["tf32_cudnn"] = _tf32(torch.backends)
    return found


def _use_full_precision(torch: Any) -> None:
    """By default cuDNN rounds float32 to TF32 and matmul does not, so they would not compare."""
    backends = torch.backends
    torch.set_float32_matmul_precision("highest")
    backends.cudnn.allow_tf32 = False
    if hasattr(backends, "fp32_precision"):
        # "none" inherits, so an earlier case's choice is gone and this one's works at any level.
        on_cpu = (backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn)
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
