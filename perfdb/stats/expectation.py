"""What a history predicts for the next run, and how some new runs differ from that."""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import hardware_offsets, host_factors, noise, rows
from perfdb.stats.baseline import Baseline, Level
from perfdb.stats.differences import FAIL_RISK, Difference, quantile, spike_margin
from perfdb.stats.model import Model, Runs, Traits
from perfdb.stats.rows import Flags, Floats, Ints
from perfdb.stats.steps import MIN_POINTS
from perfdb.stats.suite_shift import UsualShifts, odds_of_staying

# A run whose timings scatter has its noise scaled by up to this. Beyond it the code is suspected.
MAX_SCATTER = 3
# Which part of a suite has moved is settled at log odds of this: seven to one.
CLEAR_ODDS = 2


@dataclass(frozen=True, slots=True)
class Departure:
    """How new runs differ from their history, per series."""

    difference: Difference
    # How much slower than usual its suite was as a whole.
    slowdown: Floats
    # That is more than usual hosts do, so the difference is as measured; or more than any could.
    unusual: Flags
    real: Flags
    # It is in one of two parts of the suite that moved apart, either of which may have changed.
    split: Flags


@dataclass(frozen=True, slots=True)
class Expectation:
    model: Model
    baseline: Baseline
    signs: Ints
    level: Level
    suite: UsualShifts
    # The lasting shift of the suite, which `level` leaves out.
    shift: Floats
    # The standard deviation of the host's effect on each series.
    host_sigma: Floats
    # The base's distance from `level`: its own part and its host's; and how many runs it has.
    base_residual: Floats
    base_effect: Floats
    base_runs: Ints
    # In one run of 20: the sigmas by which its fastest timing is fast and its slowest is slow,
    # and the size of the latter.
    extreme_scores: Floats
    worst_size: float

    @classmethod
    def of(cls, history: Runs, in_base: Flags, traits: Traits) -> "Expectation":
        """From scaled values. `in_base` marks each series' last values, which are its base."""
        model = Model.fit(history.values, history.hardware, traits)
        adjusted = history.values - model.offsets - model.effects - model.shifts
        baseline = Baseline.of(adjusted, len(model.scores) * (traits.signs != 0))
        points = rows.count(adjusted)
        level = baseline.level(points - 1, 0, points)
        effects = np.where(adjusted == adjusted, model.effects, np.nan)
        used = in_base.any(axis=0)
        base, effect = (
            rows.median(np.where(in_base[:, used], m[:, used], np.nan)) for m in (adjusted, effects)
        )
        residuals = baseline.residuals()
        slowdowns = model.slowdown(residuals + effects, traits.signs)
        suite = UsualShifts.of(np.where(in_base.mean(axis=0) > 0.5, np.nan, slowdowns))
        host_sigma = np.zeros(len(points))
        if model.hosts:
            usual = np.where(suite.usual, effects**2, np.nan)
            host_sigma = np.sqrt(rows.zeroed(usual).sum(axis=1) / np.maximum(rows.count(usual), 1))
        # Without the base, which is judged by these too, unless there is nothing else.
        past = np.where(in_base & (points > in_base.sum(axis=1))[:, None], np.nan, residuals)
        slow = past[:, rows.count(past.T) > 0] * traits.signs[:, None]
        scores = slow / baseline.sigma[:, None]
        return cls(
            model,
            baseline,
            traits.signs,
            level,
            suite,
            shift=rows.pick(model.shifts, rows.pick(baseline.columns, points - 1)),
            host_sigma=host_sigma,
            base_residual=base - level.value,
            base_effect=effect,
            base_runs=in_base.sum(axis=1),
            extreme_scores=np.quantile(
                [np.fmax.reduce(-scores), np.fmax.reduce(scores)], 0.95, axis=1
            ),
            worst_size=float(np.quantile(np.fmax.reduce(slow), 0.95)),
        )

    def compare(self, after: Runs, total_rows: int) -> Departure:
        """Takes the host's effect off where the suite moved no more than usual hosts move it."""
        offsets = self.model.hardware.offsets[:, self.model.hardware.columns(after.hardware)]
        residuals = after.values - offsets - (self.level.value + self.shift)[:, None]
        measured, timed = rows.median(after.values), self.signs != 0
        raw = self._difference(
            measured, residuals, self.host_sigma**2, self.base_effect, total_rows
        )
        voters = timed
        for _ in range(2):
            votes = np.where(voters[:, None], residuals, np.nan)
            slowdown, unusual, real = self._suite_shift(votes, residuals == residuals)
            effects, leverage = self._host_effects(votes)
            extra = self.baseline.sigma**2 * leverage
            adjusted = self._difference(measured, residuals - effects, extra, 0, total_rows)
            differs = adjusted.certain(total_rows) & timed
            odds, alike = self._odds_of_staying(raw, adjusted.size * differs, slowdown, residuals)
            # Where most of a suite has changed, the rest show what the host did.
            rest = differs & (odds > np.where(unusual, 0, CLEAR_ODDS))
            if rest[self.model.reference].sum() < host_factors.min_voters(
                len(self.model.reference)
            ):
                break
            voters = rest
        # One case is far likelier to change alone than all the others are.
        unmoved = (
            differs
            & (odds > -CLEAR_ODDS * (alike > 1))
            & (voters is timed)
            & bool(self.model.hosts)
        )
        own_change = differs & ~unmoved & ~real & ~(unusual & (raw.size * adjusted.size < 0))
        split = timed & ~own_change & ~unusual & (unmoved & ~unusual).any()
        unusual &= ~own_change
        return Departure(adjusted.where(unusual | split, raw), slowdown, unusual, real, split)

    def max_fluke(self, rising: Flags, sigma: Floats, total_rows: int) -> Floats:
        """How far one run may go by chance, going by the spikes of all the suite's timings."""
        slower = (rising == (self.signs > 0)).astype(np.intp)
        spikes = np.maximum(
            rows.pick(self.baseline.reach, rising.astype(np.intp)),
            self.extreme_scores[slower] * self.baseline.sigma * (self.signs != 0),
        )
        by_chance = quantile(FAIL_RISK / total_rows, self.baseline.dof) * sigma
        return np.asarray(np.maximum(by_chance, spike_margin(total_rows) * spikes))

    def on_new_hardware(self, after: Runs, base_hardware: set[str]) -> list[str]:
        """What these runs name and the history cannot speak for."""
        known = self.model.hardware
        named = dict.fromkeys(name for name in after.hardware if name and known.names)
        rare = [name for name in named if known.runs[name] < hardware_offsets.MIN_SWITCHES]
        return [name for name in rare if name not in base_hardware]

    def _suite_shift(self, residuals: Floats, measured: Flags) -> tuple[Floats, Flags, Flags]:
        """Per series, the slowdown of the runs that measured it: unusual, and surely real."""
        timed = self.signs != 0
        per_run = self.model.slowdown(residuals, self.signs)
        slowdown = rows.zeroed(rows.median(np.where(measured, per_run, np.nan))) * timed
        runs = measured.sum(axis=1)
        # A shift that began with the base is not the new runs' doing.
        base = self.model.slowdown((self.base_residual + self.base_effect)[:, None], self.signs)
        base_unusual, base_real = self.suite.exceeds(base)
        from_base = (slowdown - base) * timed
        if base_real[0]:
            return from_base, *self.suite.exceeds(from_base, runs)
        unusual, real = self.suite.exceeds(slowdown, runs)
        if base_unusual[0]:
            real &= self.suite.exceeds(from_base, runs)[1]
            unusual &= np.abs(from_base) > self.suite.sigma
        return slowdown, unusual, real

    def _host_effects(self, residuals: Floats) -> tuple[Floats, float]:
        """On each series in each run, and their variance as a share of the series' own."""
        if self.model.hosts is None:
            return np.zeros(residuals.shape), 0.0
        scores, effects = self.model.hosts.infer(residuals)
        # Loadings are less sure for a host that is unlike those they were fitted to.
        seen = np.maximum((rows.zeroed(self.model.scores) ** 2).sum(axis=1), noise.MIN_SIGMA**2)
        return effects, float((rows.zeroed(scores) ** 2 / seen[:, None]).sum(axis=0).mean())

    def _odds_of_staying(
        self, raw: Difference, changes: Floats, slowdown: Floats, residuals: Floats
    ) -> tuple[Floats, Ints]:
        """With the number of cases that differ from the suite in the same way as each series."""
        rising, cases = np.sign(changes * self.signs), self.model.reference
        alike = np.where(
            rising > 0,
            (rising[cases] > 0).sum(),
            (rising[cases] < 0).sum(),
        ).clip(1)
        scores = slowdown / self.suite.sigma * np.sqrt(rows.count(residuals))
        share = alike / max(len(cases), 2)
        return odds_of_staying(raw.size / raw.error, scores, share), alike

    def _difference(
        self,
        measured: Floats,
        residuals: Floats,
        host_variance: Floats,
        base_effect: Floats | float,
        total_rows: int,
    ) -> Difference:
        past, runs, middle = self.baseline, rows.count(residuals), rows.median(residuals)
        sigma = np.sqrt(past.sigma**2 + host_variance)
        # Runs of one commit that disagree are less sure than the series' noise says.
        spread = rows.median(np.abs(residuals - middle[:, None])) / noise.MEDIAN_DISTANCE
        of_level = np.where(past.dof < MIN_POINTS, np.maximum(past.sigma, spread), past.sigma)
        error = np.sqrt(np.maximum(sigma, spread) ** 2 / runs + of_level**2 / self.level.points)
        error *= np.where(
            self.signs != 0, _scatter((middle / error * self.signs)[self.signs != 0]), 1
        )
        # Spikes count if most of the runs could well have met one.
        reach = past.reach * (past.spike_rate ** (runs[:, None] // 2 + 1) > FAIL_RISK)
        dof = past.dof + (runs - 1) * (past.dof > 0)
        tails = self.extreme_scores[1] / quantile(FAIL_RISK / total_rows, dof)
        tails = np.where(
            (runs == 1) & (self.signs != 0), tails.clip(1, spike_margin(total_rows)), 1
        )
        worst, expected = self.worst_size * (self.signs != 0), measured - middle
        base = expected + self.base_residual + base_effect
        return Difference(expected, measured, base, sigma, error, dof, reach, tails, worst)


def _scatter(scores: Floats) -> float:
    """How many times as widely as usual the timings lie, on the side where they are narrower."""
    if len(scores) < host_factors.CASES_PER_FACTOR:
        return 1
    low, high = np.quantile(scores, [0.25, 0.75])
    return float(np.clip(min(-low, high) / noise.MEDIAN_DISTANCE, 1, MAX_SCATTER))
