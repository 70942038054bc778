"""Memory settings for processes that handle thousands of results at a time."""

import gc


def tune_memory() -> None:
    # An upload makes tens of thousands of objects and no cycles. At the default threshold of 700,
    # the collector would run all the way through it.
    gc.set_threshold(50_000)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse (see mallopt(3)).
    # Until then, each of NumPy's temporary arrays costs its page faults afresh.
    bytearray(6 * 2**20)
