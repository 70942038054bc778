"""What to compare, how finely and for how long; and what one round says of it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from perfdb.measure.document import Better
from perfdb.measure.experiments import Focus, Row
from perfdb.measure.measurements import canonical_params
from workers.running.selection import Selection

MARGIN = 0.03
LEAST_MARGIN = 0.01


class Case(NamedTuple):
    name: str
    params: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, name: str, params: Mapping[str, object]) -> "Case":
        return cls(name, tuple(canonical_params(params).items()))


class Reading(NamedTuple):
    case: Case
    metric: str
    unit: str
    better: Better | None
    old: float
    new: float


class Gap(NamedTuple):
    """The case, or one metric of it, cannot be compared in this round."""

    case: Case
    reason: str
    metric: str | None = None


class Question(Struct, frozen=True):
    """About `focus` or, without one, about the `metrics` (or all) of the selected cases."""

    focus: Sequence[Focus] = ()
    selection: Selection = Selection()
    metrics: Sequence[str] = ()
    budget: float = 60.0
    enough: Callable[[list[Row]], bool] | None = None
    """Whether to stop, though some rows are not settled."""

    def admits(self, case: Case, tags: Sequence[str] = ()) -> bool:
        if self.focus:
            return any(Case.of(each.name, each.params) == case for each in self.focus)
        return self.selection.admits(case.name, dict(case.params), tags)

    def named_metrics(self, case: Case) -> set[str]:
        """Empty if every metric is wanted."""
        own = {each.metric for each in self.focus if Case.of(each.name, each.params) == case}
        return own or set(self.metrics)

    def margin(self, case: Case, metric: str) -> float:
        """Within this, two sides are the same. It is well short of a step that is looked for."""
        for each in self.focus:
            if each.step and (Case.of(each.name, each.params), each.metric) == (case, metric):
                return max(abs(each.step) / 3, LEAST_MARGIN)
        return MARGIN
