"""torch's global switches, which one case must not leave changed for the next."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

# Attributes of `torch.backends`, with their defaults.
ATTRIBUTES = {
    "cudnn.enabled": True,
    "cudnn.deterministic": False,
    "mkldnn.enabled": True,
    "mkldnn.deterministic": False,
    "cuda.matmul.allow_fp16_reduced_precision_reduction": True,
    "cuda.matmul.allow_bf16_reduced_precision_reduction": True,
    "cuda.matmul.allow_fp16_accumulation": False,
}
ATTENTION_KERNELS = ("flash", "mem_efficient", "math")


class Switch(NamedTuple):
    name: str
    default: Any
    read: Callable[[], Any]
    write: Callable[[Any], object]


def changed(torch: Any) -> dict[str, Any]:
    """By name, the values that are not torch's defaults."""
    return {each.name: now for each, now in _with_values(torch) if now != each.default}


def restore(torch: Any, wanted: Mapping[str, Any]) -> None:
    """Only what differs is written, as some writes import modules or install hooks."""
    for switch, now in _with_values(torch):
        if now != (value := wanted.get(switch.name, switch.default)):
            switch.write(value)


def _with_values(torch: Any) -> Iterator[tuple[Switch, Any]]:
    for switch in _switches(torch):
        # Older releases lack some.
        with contextlib.suppress(AttributeError, AssertionError):
            yield switch, switch.read()


def _switches(torch: Any) -> Iterator[Switch]:
    yield Switch("grad", True, torch.is_grad_enabled, torch.set_grad_enabled)
    yield Switch("dtype", torch.float32, torch.get_default_dtype, torch.set_default_dtype)
    yield Switch("anomaly", False, torch.is_anomaly_enabled, torch.set_anomaly_enabled)
    yield Switch(
        "deterministic_algorithms",
        False,
        torch.are_deterministic_algorithms_enabled,
        torch.use_deterministic_algorithms,
    )
    yield Switch(
        "default_device",
        "cpu",
        lambda: str(torch.get_default_device()),
        lambda name: torch.set_default_device(None if name == "cpu" else name),
    )
    # torch cannot be asked, but the processor's flag holds for Python's floats too.
    yield Switch(
        "flush_denormal", False, lambda: sys.float_info.min / 2 == 0, torch.set_flush_denormal
    )
    for kernel in ATTENTION_KERNELS:
        read = getattr(torch.backends.cuda, f"{kernel}_sdp_enabled", None)
        write = getattr(torch.backends.cuda, f"enable_{kernel}_sdp", None)
        if read and write:
            yield Switch(f"{kernel}_sdp", True, read, write)
    for path, default in ATTRIBUTES.items():
        *parents, name = path.split(".")
        owner = reduce(getattr, parents, torch.backends)
        yield Switch(path, default, partial(getattr, owner, name), partial(setattr, owner, name))
