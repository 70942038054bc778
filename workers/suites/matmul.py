"""The execution profile of a square matrix product: computing it, and also fetching the result."""

from collections.abc import Callable

import torch

from perfdb.harness import Work, case

NIGHTLY: list[dict[str, object]] = [
    {"n": [256, 1024, 2048], "dtype": "float32", "threads": [1, 2, 4]},
    {"n": [256, 1024], "dtype": ["float64", "bfloat16"]},
]
SMOKE = {"n": [256, 512, 1024], "dtype": "float32"}
REPLAYED = 20


@case(grid=NIGHTLY, smoke=SMOKE)
def matmul_compute(n: int, dtype: str, device: str) -> Work:
    """The product alone, with its result left on the device."""
    matrix = _matrix(n, dtype, device)
    return _work(lambda: torch.mm(matrix, matrix), n)


@case(grid=NIGHTLY, smoke=SMOKE)
def matmul_compute_and_transfer(n: int, dtype: str, device: str) -> Work:
    """The product, and its result brought to the host. On a CPU there is nothing to bring."""
    matrix = _matrix(n, dtype, device)
    moved = matrix.nbytes if matrix.is_cuda else 0
    return _work(lambda: torch.mm(matrix, matrix).cpu(), n, transferred_bytes=moved)


@case(
    grid={"n": [256, 1024, 4096, 8192], "dtype": ["float32", "bfloat16"]},
    smoke={"n": [256, 4096], "dtype": ["float32", "bfloat16"]},
    devices=["cuda"],
)
def matmul_kernel(n: int, dtype: str, device: str) -> Work:
    """Replayed from a CUDA graph, since launching a small product takes longer than running it."""
    matrix = _matrix(n, dtype, device)
    product = torch.mm(matrix, matrix)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(REPLAYED):
            torch.mm(matrix, matrix, out=product)

    def replay() -> tuple[torch.Tensor, torch.Tensor]:
        graph.replay()
        # The graph holds only addresses, so its input must be kept alive here.
        return matrix, product

    return Work(replay, per=REPLAYED, amount=REPLAYED * 2 * n**3, unit="FLOP")


def _matrix(n: int, dtype: str, device: str) -> torch.Tensor:
    return torch.linspace(1, 100_000, n * n, device=device).reshape(n, n).to(getattr(torch, dtype))


def _work(call: Callable[[], torch.Tensor], n: int, **extras: int) -> Work:
    flops = 2 * n**3
    return Work(call, amount=flops, unit="FLOP", extras={"flops": flops, **extras})
