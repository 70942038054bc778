"""The most memory that one call holds at once, above what it was given.

Allocations are counted, because resident size depends on what the allocator kept from earlier
work and would make a noisy series.
"""

import itertools
import resource
import sys
import tracemalloc
from collections.abc import Callable

from perfdb.harness.cases import Work
from perfdb.harness.torch_state import loaded_torch

# Python's own bookkeeping moves by a few objects from call to call.
PYTHON_STEP = 4096


def peak_of_call(work: Work, device: str) -> int:
    """Bytes of tensors for a call that runs torch ops; else bytes of Python and NumPy objects."""
    if device == "cuda":
        return _cuda_peak(work.prepare())
    tensors = _tensor_peak(work.prepare()) if loaded_torch() else None
    return _python_peak(work.prepare()) if tensors is None else tensors


def peak_of_process() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _cuda_peak(call: Callable[[], object]) -> int:
    cuda = loaded_torch().cuda
    cuda.synchronize()
    cuda.reset_peak_memory_stats()
    # Requested bytes, since the size of the block handed out depends on what is in the cache.
    # The cudaMallocAsync allocator does not count those.
    counted = "requested" if cuda.get_allocator_backend() == "native" else "allocated"
    held = cuda.memory_stats().get(f"{counted}_bytes.all.current", 0)
    call()
    cuda.synchronize()
    # That allocator resets its peak to zero, where it stays if the call allocates nothing.
    return max(int(cuda.memory_stats().get(f"{counted}_bytes.all.peak", 0) - held), 0)


def _tensor_peak(call: Callable[[], object]) -> int | None:
    with loaded_torch().autograd.profiler.profile(profile_memory=True) as profile:
        call()
    events = profile.kineto_results.events()
    changes = sorted((e for e in events if e.name() == "[memory]"), key=lambda e: e.start_ns())
    if not events:
        return None
    return int(max(itertools.accumulate((event.nbytes() for event in changes), initial=0)))


def _python_peak(call: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        call()
        return -(-tracemalloc.get_traced_memory()[1] // PYTHON_STEP) * PYTHON_STEP
    finally:
        tracemalloc.stop()
