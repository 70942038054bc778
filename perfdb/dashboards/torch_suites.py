"""The dashboard of the first start. Most of its panels need only one run."""

from perfdb.dashboards.panels import Panel

TITLE = "The torch suites"
PANELS = [
    Panel(
        "scaling",
        title="Cast bandwidth by size",
        suite="cast",
        name="cast",
        metric="throughput",
        x="elements",
    ),
    Panel(
        "scaling",
        title="Sparse against dense by density",
        suite="sparse_csr",
        name="dense_by_sparse",
        params=("rows=8",),
        x="density",
    ),
    Panel(
        "scaling",
        title="Compute against transfer",
        suite="matmul",
        q="matmul_compute",
        params=("dtype=float32", "threads=1"),
        x="n",
    ),
    Panel(
        "scaling",
        title="Matrix products, in FLOP a second",
        suite="matmul",
        name="matmul_compute",
        metric="throughput",
        x="n",
    ),
    Panel("history", title="All suites over time", metric="wall_time", geomean=True, relative=True),
    Panel("grid", title="Recurrent networks", suite="rnn"),
    Panel("grid", title="Data loading", suite="data"),
]
