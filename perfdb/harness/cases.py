"""Declaring cases, and expanding their grids into variants."""

import inspect
import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from types import ModuleType
from typing import Any, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])
Axes = Mapping[str, Any]
Grid = Axes | Sequence[Axes]

DEVICES = ("cpu", "cuda")
MARK = "__perfdb_case__"


class Skip(Exception):
    """Raise this in set-up, with the reason, when a case cannot run here."""


@dataclass(frozen=True)
class Work:
    """The call to time, and what is known about it.

    before: runs untimed ahead of every call, which is given its result.
    per: how many elements one call handles, when times are to be per element.
    amount, unit: what one call processes. They give the throughput, in `unit` a second.
    max_calls: the most calls that one process may make, for code that leaks.
    track_memory: false where the peak depends on how threads happen to be scheduled.
    check_finite: false where NaN or infinity is a right answer.
    extras: descriptive values, stored with the entry and never tracked.
    """

    call: Callable[..., object]
    _: KW_ONLY
    before: Callable[[], object] | None = None
    per: int = 1
    amount: float | None = None
    unit: str = "items"
    max_calls: int | None = None
    track_memory: bool = True
    check_finite: bool = True
    extras: Mapping[str, str | float | bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not callable(self.call):
            found = type(self.call).__name__
            raise TypeError(f"a case must return the function to time, not a {found}")
        if inspect.iscoroutinefunction(self.call) or inspect.isgeneratorfunction(self.call):
            raise TypeError("calling a generator or async function runs none of it: wrap it")
        if self.per < 1:
            raise ValueError("per must be at least 1")
        if self.max_calls is not None and self.max_calls < 20:
            raise ValueError("max_calls must be at least 20, to leave room for several samples")

    def prepare(self) -> Callable[[], object]:
        """Run `before`, and return the one call that it is for."""
        return partial(self.call, self.before()) if self.before else self.call


@dataclass(frozen=True)
class Case:
    function: Callable[..., Any]
    name: str
    grids: Mapping[str, list[dict[str, Any]]]
    devices: tuple[str, ...]
    tags: tuple[str, ...]
    version: str | None
    timeout: float

    def variants(self, size: str, device: str) -> list[dict[str, Any]]:
        """The params of each variant. They hold whatever must keep two series apart."""
        variants: dict[str, dict[str, Any]] = {}
        for point in self.grids[size]:
            params = {"threads": 1, **point, "device": device}
            params["suite_size" if "size" in point else "size"] = size
            # A sweep over threads would only repeat a GPU's work, so there the first count stands.
            distinct = params | {"threads": 0} if device == "cuda" else params
            variants.setdefault(json.dumps(distinct, sort_keys=True), params)
        return list(variants.values())

    def set_up(self, params: Mapping[str, Any]) -> object:
        accepted = inspect.signature(self.function).parameters
        return self.function(**{key: params[key] for key in params if key in accepted})


@overload
def case(function: Function, /) -> Function: ...
@overload
def case(
    *,
    grid: Grid | None = ...,
    smoke: Grid | None = ...,
    name: str | None = ...,
    devices: Iterable[str] | None = ...,
    tags: Iterable[str] = ...,
    version: str | int | None = ...,
    timeout: float = ...,
) -> Callable[[Function], Function]: ...
def case(
    function: Any = None,
    /,
    *,
    grid: Grid | None = None,
    smoke: Grid | None = None,
    name: str | None = None,
    devices: Iterable[str] | None = None,
    tags: Iterable[str] = (),
    version: str | int | None = None,
    timeout: float = 300.0,
) -> Any:
    """Mark a function as a benchmark case. It returns, or yields once, a callable or a `Work`.

    grid: maps each argument to its values; a list of such maps is their union.
    smoke: the grid at smoke size, if that differs.
    devices: by default both if the function takes `device`, else the CPU.
    version: change it when the workload changes, to start new series.
    timeout: the seconds after which set-up or a timed block counts as hung.
    """

    def mark(function: Function) -> Function:
        label = name or function.__name__
        arguments = inspect.signature(function).parameters
        usual = DEVICES if "device" in arguments else ("cpu",)
        runs_on = usual if devices is None else _as_tuple(devices)
        if not runs_on or not set(runs_on) <= set(DEVICES):
            raise ValueError(f"case {label}: devices must be among {', '.join(DEVICES)}")
        nightly = _points(grid or {}, label, arguments)
        reduced = nightly if smoke is None else _points(smoke, label, arguments)
        grids = {"nightly": nightly, "smoke": reduced}
        numbered = None if version is None else str(version)
        declared = Case(function, label, grids, runs_on, _as_tuple(tags), numbered, timeout)
        setattr(function, MARK, declared)
        return function

    if function is not None and not callable(function):
        raise TypeError("give the grid by name: @case(grid=...)")
    return mark if function is None else mark(function)


def cases_in(module: ModuleType) -> dict[str, Case]:
    """The cases that a module defines or imports, in order."""
    found: dict[str, Case] = {}
    for value in list(vars(module).values()):
        declared = inspect.getattr_static(value, MARK, None)
        if isinstance(declared, Case) and found.setdefault(declared.name, declared) is not declared:
            raise ValueError(f"two cases are named {declared.name}")
    return found


def _as_tuple(words: Iterable[str]) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words)


def _points(grid: Grid, label: str, arguments: Mapping[str, object]) -> list[dict[str, Any]]:
    points: list[dict[str, Any]] = []
    for axes in [grid] if isinstance(grid, Mapping) else grid:
        if "device" in axes:
            raise ValueError(f"case {label}: the run chooses the device; limit it with devices=")
        if unknown := sorted(axes.keys() - arguments.keys() - {"threads"}):
            raise ValueError(f"case {label}: the function has no argument {unknown[0]!r}")
        columns = [_values(axes[key], label, key) for key in axes]
        points += [dict(zip(axes, values, strict=True)) for values in itertools.product(*columns)]
    return points


def _values(axis: Any, label: str, key: str) -> list[Any]:
    values = list(axis) if isinstance(axis, list | tuple | range) else [axis]
    for value in values:
        # Params name a series for ever, so they cannot be objects whose repr may change.
        parts = value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(part, str | int | float | None) for part in parts):
            raise TypeError(
                f"case {label}: {key} must hold text, numbers or tuples of them, not {value!r}"
            )
        if key == "threads" and not (isinstance(value, int) and value >= 1):
            raise ValueError(f"case {label}: threads must be whole numbers from 1")
    return values
