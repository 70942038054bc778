"""Experiment rows and side-by-side uploads, as `perfdb ci` posts them."""

import math

import msgspec

from perfdb.measure.experiments import FAILS, ExperimentRow, Percentiles, SlowdownInterval
from perfdb.measure.side_by_side import SideBySide


def level(value):
    return Percentiles(value, value, value)


def measured(name, ratio, spread=0.01, metric="wall_time", unit="s", params=None):
    """From 100 to `ratio` times that. A wide `spread` leaves it inconclusive."""
    size = math.log(ratio)
    verdict = "worse" if size > spread else "same" if spread < 0.03 else "inconclusive"
    row = ExperimentRow(name, params or {}, metric, verdict, "in 6 rounds", unit, "lower", 6)
    row.old, row.new, row.ratio = level(100.0), level(100.0 * ratio), ratio
    row.low, row.high = math.exp(size - spread), math.exp(size + spread)
    row.slowdown = SlowdownInterval(size, size - spread, size + spread)
    return row


def failing(name):
    row = ExperimentRow(name, {}, FAILS, "worse", "in 4 rounds", "", "lower", 4, error="it crashed")
    row.old, row.new = level(0.0), level(1.0)
    return row


def gone(name):
    reason = "only the old revision measures it"
    return ExperimentRow(name, {}, "wall_time", "inconclusive", reason, "s", old=level(100.0))


def in_turns(rows, commit="pr1", base="c20", problem="", **fields):
    outcome = SideBySide(base, commit, rows, problem)
    run = {"suite": "suite", "branch": "topic", "commit": {"id": commit}, "base": base}
    return msgspec.to_builtins(
        {"run": run | {"entries": outcome.entries()} | fields, "outcome": outcome}
    )


def post_in_turns(api, *arguments, **fields):
    return api.send("runs/side-by-side/", in_turns(*arguments, **fields))
