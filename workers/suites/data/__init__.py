"""Input pipelines, in the nine families of tf.data's benchmarks. Times are per element."""

# The harness runs the cases that this module imports, in this order.
# ruff: noqa: F401
from workers.suites.data.batching import (
    batch_dense,
    batch_parallel,
    batch_sparse,
    from_tensor_slices_batch,
    from_tensor_slices_rows,
    from_tensor_slices_sparse,
    prefetch_to_device,
)
from workers.suites.data.sources import interleave, list_files, meta, range_
from workers.suites.data.transforms import (
    filter_,
    map_chain,
    map_control_flow,
    map_fan_out,
    map_parallel,
    prefetch,
    prefetch_workers,
)
