"""Products and conversions of float32 CSR matrices. Every input is built before the timer starts.

torch cannot multiply batched CSR, so a batch is a loop over its matrices.
"""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from perfdb.harness import Work, case

warnings.filterwarnings("ignore", "Sparse (CSR tensor support is in beta|invariant checks)")

THREADS = [1, 2, 4]
VECTORS = {"density": 0.01, "layout": ["csr", "coo"], "transposed": [False, True]}
WEIGHTS = {"inner": 2000, "columns": 4000, "density": 0.023, "layout": ["csr", "dense"]}
BY_DENSITY = WEIGHTS | {"rows": 8, "density": [0.002, 0.023, 0.2]}
BATCHES = {"density": 0.05, "batch": [1, 16], "threads": THREADS}
SMALL_BATCHES = {"n": 250, "density": 0.05, "batch": [1, 4]}
# With MKL each CSR by CSR product leaks about its own size: 64 MiB in 250 of these.
LEAKING_PRODUCTS = 1600


@case(
    grid=[VECTORS | {"n": [2000, 8000, 12000]}, VECTORS | {"n": 8000, "threads": THREADS}],
    smoke=VECTORS | {"n": 2000},
    tags=["product"],
)
def matrix_vector(n: int, density: float, layout: str, transposed: bool, device: str) -> Work:
    """Transposing only relabels CSR as CSC, so the product pays for the new order each time."""
    coo = _random(n, n, density, device)
    matrix = coo.to_sparse_csr() if layout == "csr" else coo
    matrix = matrix.t() if transposed else matrix
    vector = torch.rand(n, device=device)
    if layout == "csr":
        return _work(lambda: matrix @ vector, [coo])
    column = vector.unsqueeze(1)
    return _work(lambda: torch.sparse.mm(matrix, column), [coo])


@case(
    grid={"n": [2000, 8000], "density": 0.01, "columns": [16, 128]},
    smoke={"n": 2000, "density": 0.01, "columns": 16},
    tags=["product"],
)
def sparse_by_dense(n: int, density: float, columns: int, device: str) -> Work:
    matrix = _random(n, n, density, device).to_sparse_csr()
    dense = torch.rand(n, columns, device=device)
    return _work(lambda: matrix @ dense, [matrix])


@case(grid=[WEIGHTS | {"rows": [1, 16]}, BY_DENSITY], smoke=BY_DENSITY, tags=["product"])
def dense_by_sparse(
    rows: int, inner: int, columns: int, density: float, layout: str, device: str
) -> Work:
    """A few rows by a pruned weight matrix, beside the same weights held densely."""
    coo = _random(inner, columns, density, device)
    weights = coo.to_sparse_csr() if layout == "csr" else coo.to_dense()
    inputs = torch.rand(rows, inner, device=device)
    return _work(lambda: inputs @ weights, [coo])


@case(grid=BATCHES | {"n": 250}, smoke=SMALL_BATCHES, tags=["product"])
def sparse_by_sparse(n: int, density: float, batch: int, device: str) -> Work:
    lefts, rights = _batch(n, density, batch, device), _batch(n, density, batch, device)
    pairs = list(zip(lefts, rights, strict=True))
    return _work(lambda: [a @ b for a, b in pairs], lefts, LEAKING_PRODUCTS // batch)


@case(grid=BATCHES | {"n": 750}, smoke=SMALL_BATCHES, tags=["conversion"])
def dense_to_csr(n: int, density: float, batch: int, device: str) -> Work:
    matrices = _batch(n, density, batch, device)
    dense = [matrix.to_dense() for matrix in matrices]
    return _work(lambda: [matrix.to_sparse_csr() for matrix in dense], matrices)


@case(grid=BATCHES | {"n": 750}, smoke=SMALL_BATCHES, tags=["conversion"])
def csr_to_dense(n: int, density: float, batch: int, device: str) -> Work:
    matrices = _batch(n, density, batch, device)
    return _work(lambda: [matrix.to_dense() for matrix in matrices], matrices)


def _random(rows: int, columns: int, density: float, device: str) -> Tensor:
    """A COO matrix, drawn on the CPU so that every device gets the same one."""
    places = torch.randint(rows * columns, (round(rows * columns * density),)).unique()
    indices = torch.stack([places // columns, places % columns])
    matrix = torch.sparse_coo_tensor(indices, torch.rand(len(places)), (rows, columns))
    return matrix.coalesce().to(device)


def _batch(n: int, density: float, batch: int, device: str) -> list[Tensor]:
    return [_random(n, n, density, device).to_sparse_csr() for _ in range(batch)]


def _work(call: Callable[[], object], inputs: list[Tensor], max_calls: int | None = None) -> Work:
    stored = sum(matrix.values().numel() for matrix in inputs)
    filled = stored / sum(matrix.numel() for matrix in inputs)
    extras = {"num_nonzero": stored, "fraction_nonzero": filled}
    return Work(call, amount=stored, max_calls=max_calls, extras=extras)
