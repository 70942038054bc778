"""Finding NaN and infinity in a call's output, and the op that made it."""

import cmath
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any

from perfdb.harness.cases import Work
from perfdb.harness.torch_state import loaded_torch

NAN, INFINITY = "NaN", "infinity"
# Their outputs are stale memory, which may hold any bits.
UNINITIALISED = ("aten::empty", "aten::new_empty", "aten::resize", "aten::set_")
# They never read what their first argument held.
OVERWRITING = ("aten::copy_", "aten::fill_", "aten::zero_")


@dataclass
class NonFiniteTrace:
    """Where NaN and infinity first appeared in one call, in order."""

    made: dict[str, str]
    given: str | None = None
    last: str | None = None

    def explain(self) -> str | None:
        steps = [f"the first {kind} came from {place}" for kind, place in self.made.items()]
        if self.given:
            steps.insert(0, f"it was already in the input of {self.given}")
        return ", and ".join(steps) or None


def non_finite_in(output: object) -> str | None:
    """`NaN` or `infinity`, if any number in the output is one."""
    kinds = {_non_finite(leaf) for leaf in _leaves(output, set())}
    return next((kind for kind in (NAN, INFINITY) if kind in kinds), None)


def check_call(work: Work) -> str | None:
    """Make one call, and return `NaN` or `infinity` if it produced one.

    Infinity on the way to a finite output is normal (attention masks), so only outputs count. A
    call that returns nothing is judged by its ops: any new NaN, or a non-finite last output.
    """
    output = work.prepare()()
    if output is not None or loaded_torch() is None:
        return non_finite_in(output)
    trace = trace_ops(work)
    return NAN if NAN in trace.made else trace.last


def trace_ops(work: Work) -> NonFiniteTrace:
    """Make one call, checking the output of every torch op."""
    from perfdb.harness.op_hooks import OpHook, source_line

    trace = NonFiniteTrace({})

    def run(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = op.name()
        if getattr(op, "is_view", False) or name.startswith(UNINITIALISED):
            return op(*args, **kwargs)
        read = [*args[name.startswith(OVERWRITING) :], *(kwargs[k] for k in kwargs if k != "out")]
        before = non_finite_in(
            [leaf for leaf in _leaves(read, set()) if not isinstance(leaf, float)]
        )
        output = op(*args, **kwargs)
        kind = trace.last = non_finite_in(args[:1] if output is None else output)
        if kind is None or kind in trace.made:
            return output
        line = source_line()
        place = name.partition(".")[0] + (f" at {line}" if line else "")
        if kind != before:
            trace.made[kind] = place
        elif not trace.made:
            trace.given = trace.given or place
        return output

    call = work.prepare()
    with OpHook(run):
        call()
    return trace


def _leaves(value: object, seen: set[int]) -> Iterator[object]:
    if isinstance(value, Mapping):
        children: Any = value.values()
    elif isinstance(value, list | tuple | set):
        children = value
    elif is_dataclass(value) and not isinstance(value, type):
        children = [getattr(value, name, None) for name in value.__dataclass_fields__]
    else:
        yield value
        return
    if id(value) not in seen:
        seen.add(id(value))
        for child in children:
            yield from _leaves(child, seen)


def _non_finite(value: Any) -> str | None:
    if isinstance(value, float | complex):
        return None if cmath.isfinite(value) else NAN if cmath.isnan(value) else INFINITY
    torch, numpy = loaded_torch(), sys.modules.get("numpy")
    if torch is not None and isinstance(value, torch.Tensor):
        if value.is_meta or not (value.is_floating_point() or value.is_complex()):
            return None
        library, value = torch, _stored_numbers(torch, value.detach())
    elif numpy is not None and isinstance(value, numpy.ndarray | numpy.generic):
        if value.dtype.kind not in "fc":
            return None
        library = numpy
    else:
        return None
    if library.isfinite(value).all():
        return None
    return NAN if library.isnan(value).any() else INFINITY


def _stored_numbers(torch: Any, tensor: Any) -> Any:
    """A tensor that `isfinite` takes: it refuses sparse, nested, MKL-DNN and 8-bit ones."""
    if tensor.is_sparse:
        return tensor._values()
    if tensor.is_mkldnn:
        return tensor.to_dense()
    if tensor.is_nested or tensor.layout != torch.strided:
        return tensor.values()
    return tensor.float() if tensor.element_size() == 1 else tensor
