"""The families that slice and join tensors: batch and from_tensor_slices. An element is a batch."""

from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, TensorDataset

from perfdb.harness import Work, case
from workers.suites.data.passes import Generated, driven, passes

WIDTH = 1000


class RandomImages(Dataset[torch.Tensor]):
    def __init__(self, count: int, side: int) -> None:
        self.count, self.side = count, side

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.rand(self.side, self.side, 3)


@case(
    grid=[
        {"values": [2**10, 2**12], "batch": [8, 64, 512], "elements": 20},
        {"values": [2**14, 2**16, 2**18], "batch": [8, 64], "elements": 4},
        {"values": [2**20, 2**22], "batch": 8, "elements": 2},
    ],
    smoke={"values": [2**10, 2**14], "batch": [8, 64], "elements": 10},
    tags=["batch"],
)
def batch_dense(values: int, batch: int, elements: int) -> Work:
    rows: Any = [torch.rand(values, dtype=torch.float64)] * (batch * elements)
    return passes(DataLoader(rows, batch), elements, track_memory=True)


@case(
    grid={"nonzeros": [0, 10, 100], "batch": [1, 32, 128, 1024], "elements": 10},
    smoke={"nonzeros": [0, 10], "batch": 32, "elements": 10},
    tags=["batch"],
)
def batch_sparse(nonzeros: int, batch: int, elements: int) -> Work:
    """The default collate refuses sparse tensors, so they are stacked."""
    rows: Any = [_rows(1, nonzeros)[0].to_sparse()] * (batch * elements)
    return passes(DataLoader(rows, batch, collate_fn=torch.stack), elements, track_memory=True)


@case(
    grid={"workers": [0, 1, 2], "batch": 32, "side": 224, "elements": 8},
    smoke={"workers": [0, 2], "batch": 8, "side": 64, "elements": 20},
    tags=["batch", "parallel"],
)
def batch_parallel(workers: int, batch: int, side: int, elements: int) -> Work:
    """Random images. Workers make them as well as batch them."""
    images = RandomImages(batch * elements, side)
    loader = DataLoader(images, batch, num_workers=workers, persistent_workers=workers > 0)
    return passes(loader, elements, track_memory=workers == 0)


@case(
    grid={"cached": [False, True], "rows": 10_000, "batch": 100, "epochs": 5},
    smoke={"cached": [False, True], "rows": 1000, "batch": 100, "epochs": 5},
    tags=["from_tensor_slices"],
)
def from_tensor_slices_batch(cached: bool, rows: int, batch: int, epochs: int) -> Work:
    """Slice, batch and repeat. A cache is the list of the first epoch's batches."""
    loader = DataLoader(TensorDataset(torch.rand(rows, dtype=torch.float64)), batch)

    def generate() -> Any:
        batches = list(loader) if cached else loader
        return (each for _ in range(epochs) for each in batches)

    return passes(Generated(generate), rows // batch * epochs)


@case(
    grid={"rows": 100, "epochs": 20}, smoke={"rows": 100, "epochs": 3}, tags=["from_tensor_slices"]
)
def from_tensor_slices_rows(rows: int, epochs: int) -> Work:
    loader = DataLoader(TensorDataset(torch.rand(rows, 100, dtype=torch.float64)), None)
    return passes(Generated(lambda: (row for _ in range(epochs) for row in loader)), rows * epochs)


@case(
    grid={"nonzeros": [0, 10, 100], "rows": [32, 128, 1024]},
    smoke={"nonzeros": 10, "rows": 128},
    tags=["from_tensor_slices"],
)
def from_tensor_slices_sparse(nonzeros: int, rows: int) -> Work:
    return passes(DataLoader(TensorDataset(_rows(rows, nonzeros).to_sparse()), None), rows)


@case(
    grid={"pinned": [False, True], "values": [2**16, 2**22], "elements": 50},
    smoke={"pinned": [False, True], "values": 2**20, "elements": 20},
    devices=["cuda"],
    tags=["prefetch"],
)
def prefetch_to_device(pinned: bool, values: int, elements: int, device: str) -> Work:
    """Batches go from a DataLoader to the GPU. From pinned memory, the copy overlaps the next."""
    batch = torch.rand(values, pin_memory=pinned)
    loader = driven([batch] * elements, "dataloader")
    moved = Generated(lambda: (each.to(device, non_blocking=True) for each in loader))
    return passes(moved, elements, track_memory=True)


def _rows(rows: int, nonzeros: int) -> torch.Tensor:
    dense = torch.zeros(rows, WIDTH)
    dense[:, :nonzeros] = 1.0
    return dense
