"""Runs of benchmarks that sweep params, and the data of their charts."""

import json
from itertools import product

SIZES = (1024, 64, 256)


def sweep(factor=1.0, names=("add",), slow=None, **fields):
    """A time is the size in microseconds, twice that for f64. `slow` is a size that `factor` is
    confined to."""
    return [
        {
            "name": name,
            "params": {"size": size, "dtype": dtype, "layout": "dense"},
            "wall_time": 1e-6 * size * width * (factor if slow in (None, size) else 1),
            "metrics": [{"name": "memory", "value": size, "unit": "B", "better": "lower"}],
            **fields,
        }
        for name, size, (dtype, width) in product(names, SIZES, [("f32", 1), ("f64", 2)])
    ]


def chart_rows(client, query):
    response = client.get(f"/p/demo/chart/?{query}&format=json")
    assert response.status_code == 200, response.text
    return json.loads(response.getvalue())
