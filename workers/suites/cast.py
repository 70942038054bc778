"""Converting a tensor from one dtype to another."""

import torch

from perfdb.harness import Work, case

PAIRS = [
    ("float32", "int64"),
    ("bool", "float32"),
    ("float32", "bfloat16"),
    ("bfloat16", "float32"),
    ("float32", "float16"),
    ("float16", "float32"),
]


def _grid(*elements: int) -> list[dict[str, object]]:
    return [{"source": source, "to": to, "elements": elements} for source, to in PAIRS]


@case(grid=_grid(2**16, 2**25), smoke=_grid(2**16, 2**21))
def cast(source: str, to: str, elements: int, device: str) -> Work:
    """`x.to(dtype)`. For a large tensor on a CPU, most of the time is in faulting in new pages."""
    tensor, dtype = _random(source, elements, device), getattr(torch, to)
    return Work(lambda: tensor.to(dtype), amount=_bytes_moved(tensor, dtype), unit="B")


@case(grid=_grid(2**16, 2**25), smoke=_grid(2**16))
def cast_into(source: str, to: str, elements: int, device: str) -> Work:
    """`out.copy_(x)` into a ready buffer, which is the conversion kernel alone."""
    tensor, dtype = _random(source, elements, device), getattr(torch, to)
    out = torch.zeros_like(tensor, dtype=dtype)
    return Work(lambda: out.copy_(tensor), amount=_bytes_moved(tensor, dtype), unit="B")


def _random(dtype: str, elements: int, device: str) -> torch.Tensor:
    values = torch.empty(64, 64, elements // 4096, device=device).uniform_(-100, 100)
    return values > 0 if dtype == "bool" else values.to(getattr(torch, dtype))


def _bytes_moved(tensor: torch.Tensor, to: torch.dtype) -> int:
    return tensor.numel() * (tensor.element_size() + to.itemsize)
