"""Write benchmark cases as plain functions: set up, then return the call to time.

    @case(grid={"n": [256, 1024]})
    def product(n, device):
        a = torch.rand(n, n, device=device)
        return lambda: a @ a

This package runs inside the interpreter under test, where perfdb's dependencies may be absent. It
needs the standard library alone, and touches torch only once a case has imported it.
"""

from perfdb.harness.cases import Skip, Work, case

__all__ = ["Skip", "Work", "case"]
