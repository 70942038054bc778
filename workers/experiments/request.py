"""What to compare, how precisely and for how long, and the values that one round gives."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from perfdb.measure.document import Better
from perfdb.measure.experiments import FAILS, ExperimentRow, TargetSeries
from perfdb.measure.measurements import canonical_params
from workers.running.selection import Selection

MARGIN = 0.03
MIN_MARGIN = 0.01
MAX_ERROR_CHARS = 300


class CaseKey(NamedTuple):
    name: str
    params: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, name: str, params: Mapping[str, object]) -> "CaseKey":
        return cls(name, tuple(canonical_params(params).items()))


class PairedValue(NamedTuple):
    case: CaseKey
    metric: str
    unit: str
    better: Better | None
    old: float
    new: float
    error: str = ""


def failure_value(case: CaseKey, old_error: str, new_error: str) -> PairedValue:
    error = (new_error or old_error).strip().partition("\n")[0][:MAX_ERROR_CHARS]
    return PairedValue(
        case, FAILS, "", "lower", float(bool(old_error)), float(bool(new_error)), error
    )


class NotCompared(NamedTuple):
    """The case, or one metric of it, cannot be compared in this round."""

    case: CaseKey
    reason: str
    metric: str | None = None
    lone: "LoneValue | None" = None


class LoneValue(NamedTuple):
    """What one side measured, where the other did not."""

    side: int
    unit: str
    value: float
    skipped: bool = False


class ComparisonRequest(Struct, frozen=True):
    """Compare `target_series` if given, else the `metrics` (or all) of the selected cases."""

    target_series: Sequence[TargetSeries] = ()
    selection: Selection = Selection()
    metrics: Sequence[str] = ()
    budget: float = 60.0
    stop_early: Callable[[list[ExperimentRow]], bool] | None = None
    """Whether to stop, though some rows are not settled."""
    is_gate: bool = False
    """Then a change must be as large as the gate of a history would have it."""
    on_round: Callable[[int, list[ExperimentRow]], None] = lambda rounds, rows: None

    def matches(self, case: CaseKey, tags: Sequence[str] = ()) -> bool:
        if self.target_series:
            return any(CaseKey.of(each.name, each.params) == case for each in self.target_series)
        return self.selection.matches(case.name, dict(case.params), tags)

    def named_metrics(self, case: CaseKey) -> set[str]:
        """Empty if every metric is wanted."""
        own = {s.metric for s in self.target_series if CaseKey.of(s.name, s.params) == case}
        return own or set(self.metrics)

    def margin(self, case: CaseKey, metric: str) -> float:
        """A change smaller than this counts as `same`. It is a third of the expected step."""
        for each in self.target_series:
            if each.step and (CaseKey.of(each.name, each.params), each.metric) == (case, metric):
                return max(abs(each.step) / 3, MIN_MARGIN)
        return MARGIN
