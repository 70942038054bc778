"""Run as a process that sees one card. It exits with the cause if the card cannot be used."""

import ctypes
import sys
from importlib.util import find_spec

from perfdb.harness.torch_state import why_no_cuda


def why_unusable() -> str | None:
    """Without a CUDA build of torch the driver decides, as a job may bring its own software."""
    if cause := _why_no_context():
        return cause
    if find_spec("torch") is None:
        return None
    import torch

    return why_no_cuda() if torch.backends.cuda.is_built() else None


def _why_no_context() -> str | None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return f"the CUDA driver does not load: {error}"
    device, context, text = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_char_p()
    code = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    )
    if not code:
        return None
    driver.cuGetErrorString(code, ctypes.byref(text))
    return f"the CUDA driver gives error {code}: {(text.value or b'unknown').decode()}"


if __name__ == "__main__":
    sys.exit(why_unusable())
