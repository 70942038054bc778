import gzip
import json


def test_wrong_answers_fail_and_name_the_op_while_right_ones_pass(entries):
    found = entries("""
        import torch

        @case
        def forward():
            x = torch.full((4,), -1.0)
            return lambda: {"out": [(x * 2).sqrt() + 1]}

        @case
        def overflow():
            x = torch.full((4,), 1000.0)
            return lambda: x.exp() * 0

        @case
        def backward():
            x = torch.zeros(4, requires_grad=True)
            return lambda: x.sqrt().sum().backward()

        @case
        def in_place():
            x = torch.full((4,), -1.0)
            return lambda: x.log_()

        @case
        def piles_up():
            x = torch.ones(4)
            return lambda: x.mul_(1e20)

        @case
        def sparse():
            x = torch.eye(3).to_sparse_csr()
            return lambda: x * float("inf")

        @case
        def masked():
            x = torch.rand(4)
            return lambda: x.masked_fill(x == x.max(), float("-inf")).softmax(0)

        @case
        def stale_memory():
            def call():
                torch.empty(1000).fill_(1).sum()
            stale = [torch.full((1000,), float("nan")) for _ in range(50)]
            return call

        @case
        def allowed():
            return Work(lambda: torch.zeros(1).log(), check_finite=False)
    """)
    assert "the first NaN came from aten::sqrt at cases.py:9" in found["forward"].error
    assert found["forward"].samples == []
    assert "first infinity came from aten::exp" in found["overflow"].error
    assert "first NaN came from aten::mul" in found["overflow"].error
    assert "first infinity came from aten::div" in found["backward"].error
    assert "first NaN came from aten::log_" in found["in_place"].error
    assert "aten::mul_" in found["piles_up"].error
    assert "first infinity came from aten::mul" in found["sparse"].error
    assert [found[name].error for name in ("masked", "stale_memory", "allowed")] == [None] * 3


def test_floats_and_arrays_are_checked_without_torch(entries):
    found = entries("""
        import numpy
        number = case(name="number")(lambda: lambda: (1, float("nan")))
        array = case(name="array")(lambda: lambda: numpy.array([1, numpy.inf]))
    """)
    assert found["number"].error == "the output holds NaN"
    assert found["array"].error == "the output holds infinity"


def test_a_profile_counts_ops_per_call_and_memory_and_threads_are_exact(measure):
    outcome = measure(
        """
        @case
        def model():
            import torch
            x, layer = torch.rand(64, 64), torch.nn.Linear(64, 64).requires_grad_(False)
            def call():
                return layer(layer(x)).relu()
            return call
        """,
        profile=True,
    )
    (document,) = outcome.documents
    (entry,) = document.entries
    rows = {row.op: row for row in entry.profile}
    assert (rows["aten::addmm"].count, rows["aten::relu"].count) == (2, 1)
    assert rows["aten::addmm"].self_time > 0
    assert rows["aten::addmm"].source == rows["aten::linear"].source == "cases.py:9"
    events = json.loads(gzip.decompress(outcome.trace))["traceEvents"]
    assert "aten::addmm" in {event["name"] for event in events}
    assert {metric.name: metric.value for metric in entry.metrics} == {"peak_memory": 2 * 4 * 64**2}
    assert entry.extras["torch_threads"] == 1
    assert document.system["software"]["blas"]
