"""What one invocation of a command reported, and the paired values that two of them give."""

from collections.abc import Iterator

from perfdb.measure.document import Entry, RunDocument
from perfdb.measure.measurements import Measurement, flatten
from workers.experiments.pair import SIDES
from workers.experiments.request import CaseKey, LoneValue, NotCompared, PairedValue, failure_value


class CommandOutput:
    def __init__(self, entries: list[Entry], failed_tests: set[str]) -> None:
        flat = flatten(RunDocument(entries))
        self.failed_tests = failed_tests
        self.timed_in_turns: dict[str, float] = {}
        """By name, wall times that replace the tool's own."""
        self.measured: dict[CaseKey, dict[str, Measurement]] = {}
        self.errors: dict[CaseKey, str] = {}
        self.skipped: dict[CaseKey, str] = {}
        for omission in flat.omissions:
            reasons = self.skipped if omission.skipped else self.errors
            reasons[CaseKey.of(omission.name, omission.params)] = omission.reason
        for each in flat.measurements:
            case = CaseKey.of(each.name, each.params)
            self.measured.setdefault(case, {})[each.metric] = each
            too_low = each.min_value is not None and each.value < each.min_value
            if too_low or (each.max_value is not None and each.value > each.max_value):
                self.errors[case] = f"{each.metric} is out of its limits"

    @property
    def cases(self) -> list[CaseKey]:
        return [*self.measured, *self.errors, *self.skipped]

    def value(self, measurement: Measurement) -> float:
        if measurement.metric != "wall_time":
            return measurement.value
        return self.timed_in_turns.get(measurement.name, measurement.value)


def compare_outputs(
    case: CaseKey, old: CommandOutput, new: CommandOutput
) -> Iterator[PairedValue | NotCompared]:
    before, after = old.measured.get(case, {}), new.measured.get(case, {})
    if (before and after) or case in old.errors or case in new.errors:
        yield failure_value(case, old.errors.get(case, ""), new.errors.get(case, ""))
    if not (before and after):
        yield NotCompared(case, _why_absent(case, int(bool(before)), new if before else old))
    for metric in before | after:
        was, now = before.get(metric), after.get(metric)
        if was and now and (was.version, was.unit) == (now.version, now.unit):
            better = was.better or now.better
            yield PairedValue(case, metric, was.unit, better, old.value(was), new.value(now))
        elif was and now:
            reason = "its version or unit changed, so the two values differ in kind"
            yield NotCompared(case, reason, metric, LoneValue(1, now.unit, now.value))
        elif only := was or now:
            side, other = (0, new) if was else (1, old)
            reason = f"only the {SIDES[side]} revision measures it"
            if case not in other.measured:
                reason = _why_absent(case, 1 - side, other)
            lone = LoneValue(side, only.unit, only.value, case in other.skipped)
            yield NotCompared(case, reason, metric, lone)


def _why_absent(case: CaseKey, side: int, output: CommandOutput) -> str:
    if case in output.errors:
        return f"it fails at the {SIDES[side]} revision"
    if case in output.skipped:
        return f"skipped: {output.skipped[case]}"
    return f"the {SIDES[side]} revision does not measure it"
