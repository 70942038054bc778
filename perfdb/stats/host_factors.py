"""Infers what the host did to a run, from how the run's benchmarks moved together.

A host has a score on each of a few factors, and each series a loading on each: its effect is the
sum of their products. The first factor is plain speed. Others let benchmarks respond differently,
such as those that wait for memory and those that do not.
"""

from dataclasses import dataclass

import numpy as np

from perfdb.stats import noise, rows, steps
from perfdb.stats.rows import Floats, Ints
from perfdb.stats.segments import Segments

# Of fewer cases, no majority can outvote one that has changed.
MIN_CASES = 3
# The scores come from this many cases at most, as more cost time and add no precision.
MAX_CASES = 96
# A further factor needs this many more cases and runs, or it would fit their own noise.
CASES_PER_FACTOR = 8
MAX_FACTORS = 4
# The model is used only if it leaves at most this share of the movement from run to run.
MAX_LEFT = 0.97
# Robust fits have converged by then.
ITERATIONS = 5
# A point this far out has a quarter of the weight, which keeps 95% of least squares' efficiency.
OUTLIER_SIGMAS = 3.8


@dataclass(frozen=True, slots=True)
class Hosts:
    # A row for each series and a column for each factor. Their typical size is 1.
    loadings: Floats
    # The series that the scores come from, and their own noise.
    reference: Ints
    sigmas: Floats

    def infer(self, residuals: Floats) -> tuple[Floats, Floats]:
        """The scores of some runs, a row for each factor, and their effect on each series."""
        loadings, seen = self.loadings[self.reference], residuals[self.reference].T
        start = np.zeros((len(seen), loadings.shape[1]))
        following = np.abs(loadings[:, 0]) >= np.median(np.abs(loadings[:, 0])) / 2
        start[:, 0] = rows.zeroed(rows.densest_middle(seen[:, following] / loadings[following, 0]))
        scores, weights, inverse = _regress(seen, loadings, self.sigmas, start, 0)
        # A run with too few cases says nothing of its host.
        scores[unknown := rows.count(seen) < MIN_CASES] = 0
        effects = np.einsum("sk,tk->st", self.loadings, scores)
        # What the other series say of the host, so that none explains its own change away.
        leverage = weights * (loadings @ inverse * loadings).sum(axis=2)
        own = rows.zeroed(seen - effects[self.reference].T) * leverage / (1 - leverage)
        effects[self.reference] -= np.where(unknown[:, None], 0, own).T
        return np.where(unknown, np.nan, scores.T), effects


@dataclass(frozen=True, slots=True)
class HostFit:
    hosts: Hosts
    # A column for each run: its scores, their effect on each series, and the level of each
    # reference series once that is taken off.
    scores: Floats
    effects: Floats
    levels: Floats


def min_voters(cases: int) -> int:
    """How many of a suite's cases must agree to say what its host did, against the others."""
    return max(MIN_CASES, cases // CASES_PER_FACTOR)


def reference_series(scaled: Floats, signs: Ints, cases: Ints) -> Ints:
    """One timing of each case, since a case's metrics share their noise and their regressions."""
    timed = np.flatnonzero((signs != 0) & (rows.count(scaled) > 1))
    timed = timed[np.argsort(-rows.count(scaled[timed]), kind="stable")]
    chosen = np.sort(timed[np.unique(cases[timed], return_index=True)[1]])
    return np.asarray(
        chosen[np.unique(np.arange(MAX_CASES) * len(chosen) // MAX_CASES)[: len(chosen)]]
    )


def fit(scaled: Floats, signs: Ints, reference: Ints) -> HostFit | None:
    """None where runs do not move as a whole."""
    values = scaled[reference]
    if np.count_nonzero(rows.count(values) > noise.MIN_DOF) < MIN_CASES:
        return None
    moves = _moves(values)
    if not _move_together(moves, signs[reference]):
        return None
    hosts = Hosts(*_factors(moves, signs[reference]))
    # Scores need each series' levels, and levels are found once the host is out of the way.
    residuals = values - rows.median(values)[:, None]
    _, effects = hosts.infer(residuals)
    before, after = (rows.zeroed(np.abs(m)).sum(axis=1) for m in (moves, _moves(values - effects)))
    # Each factor takes about one run's share of the movement by chance alone.
    by_chance = (1 + hosts.loadings.shape[1]) / np.maximum(rows.count(values), 1)
    if np.mean((after + noise.MIN_SIGMA) / (before + noise.MIN_SIGMA) + by_chance) > MAX_LEFT:
        return None
    found = levels(values - effects)
    scores, effects = hosts.infer(values - found)

    loadings = np.zeros((len(scaled), len(scores)))
    loadings[reference] = hosts.loadings
    if len(rest := np.setdiff1d(np.flatnonzero(signs), reference)):
        others, columns = rows.compact(np.where(np.isnan(scores[0]), np.nan, scaled[rest]))
        features = np.diff(rows.zeroed(scores).T[columns], axis=1)
        loadings[rest] = _loadings(np.diff(others), features, signs[rest])
    all_effects = np.einsum("sk,kt->st", loadings, rows.zeroed(scores))
    all_effects[reference] = effects
    return HostFit(Hosts(loadings, reference, hosts.sigmas), scores, all_effects, found)


def levels(scaled: Floats) -> Floats:
    """At each point, the level of its segment."""
    values, columns = rows.compact(scaled)
    cuts = steps.find_cuts(values)
    found = Segments.between(values, cuts).level[cuts.cumsum().reshape(cuts.shape) - 1]
    return rows.expand(np.where(values == values, found, np.nan), columns)


def _moves(scaled: Floats) -> Floats:
    """From each series' last value. Unlike distances from a level, a step spoils only one."""
    values, columns = rows.compact(scaled)
    return rows.expand(np.diff(values, prepend=np.nan), columns)


def _move_together(moves: Floats, signs: Ints) -> bool:
    """Whether the series go the same way more often than by chance. This only saves time."""
    votes = np.sign(rows.zeroed(moves)) * signs[:, None]
    by_chance = np.abs(votes).sum()
    error = np.sqrt(2 / moves.shape[1])
    return bool((votes.sum(axis=0) ** 2).sum() > by_chance * (1 + error))


def _factors(moves: Floats, signs: Ints) -> tuple[Floats, Ints, Floats]:
    scores = rows.zeroed(rows.median((moves * signs[:, None]).T))[:, None]
    runs = int(np.median(rows.count(moves)))
    most = min(1 + min(len(moves), runs) // CASES_PER_FACTOR, MAX_FACTORS)
    while True:
        loadings = _loadings(moves, scores, signs)
        residuals = moves - np.einsum("sk,tk->st", loadings, scores)
        sigmas = np.maximum(noise.sigma(np.sort(residuals)), noise.MIN_SIGMA)
        # No one quiet series may decide the scores alone.
        sigmas = np.maximum(sigmas, np.median(sigmas) / 2)
        if scores.shape[1] == most or (further := _next_factor(residuals, sigmas, runs)) is None:
            break
        loadings = np.column_stack([loadings, further])
        start = np.column_stack([scores, np.zeros(len(scores))])
        scores = _regress(moves.T, loadings, sigmas, start, 0)[0]
    # A move holds the noise of two runs.
    return loadings, np.arange(len(moves)), sigmas / np.sqrt(2)


def _next_factor(residuals: Floats, sigmas: Floats, runs: int) -> Floats | None:
    """The loadings of the first principal component, if it is stronger than chance."""
    bulk = rows.zeroed(residuals / sigmas[:, None]).clip(-noise.SPIKE_SIGMAS, noise.SPIKE_SIGMAS)
    # By power iteration, as a decomposition wakes BLAS threads, which then spin on other cores.
    products = np.einsum("at,bt->ab", bulk, bulk) / runs
    vector = np.abs(products).sum(axis=0) == np.abs(products).sum(axis=0).max()
    for _ in range(3 * ITERATIONS):
        vector = (products * vector).sum(axis=1)
        vector /= (strength := np.sqrt((vector**2).sum())) or 1
    # Independent series reach this edge (Marchenko and Pastur), and their moves half as far again,
    # as neighbouring moves share a run.
    if strength < 1.5 * (1 + np.sqrt(len(bulk) / runs)) ** 2:
        return None
    return np.asarray(vector * sigmas / np.sqrt(np.mean((vector * sigmas) ** 2)))


def _loadings(moves: Floats, features: Floats, signs: Ints) -> Floats:
    """Until a series shows otherwise, it follows the host's speed and no other factor."""
    prior = np.zeros((len(moves), features.shape[-1]))
    prior[:, 0] = signs
    return _regress(moves, features, np.full(1, noise.MIN_SIGMA), prior, prior)[0]


def _regress(
    targets: Floats, features: Floats, sigmas: Floats, start: Floats, prior: Floats | int
) -> tuple[Floats, Floats, Floats]:
    """Each row's coefficients, with the weights and the inverse of the normal equations.

    Outliers get next to no weight (Geman and McClure's), and a coefficient is about within 1 of
    its prior.
    """
    known, filled, found = targets == targets, rows.zeroed(targets), start
    transposed, spread = features.swapaxes(-1, -2), np.full((len(targets), 1), np.inf)
    for _ in range(ITERATIONS):
        scores = (targets - (features @ found[..., None])[..., 0]) / sigmas
        # It never widens, or a large minority would draw the fit towards it step by step.
        spread = np.fmax(rows.median(np.abs(scores))[:, None] / noise.MEDIAN_DISTANCE, 1).clip(
            max=spread
        )
        outlying = 1 + (rows.zeroed(scores) / spread / OUTLIER_SIGMAS) ** 2
        weights = known / (sigmas * spread * outlying) ** 2
        weighted = transposed * weights[:, None, :]
        inverse = np.linalg.inv(weighted @ features + np.eye(features.shape[-1]))
        found = (inverse @ ((weighted @ filled[..., None])[..., 0] + prior)[..., None])[..., 0]
    return found, weights, inverse
