import pytest

from perfdb.measure.errors import InvalidInput
from perfdb.measure.experiments import (
    FAILS,
    BisectionStep,
    ExperimentRow,
    SlowdownInterval,
    TargetSeries,
)
from tests.support.experiments import CostRepo
from workers.experiments.bisection import Bisector
from workers.experiments.revisions import Revisions
from workers.processes.supervisor import OutOfTime, Supervisor
from workers.subjects.ancestry import Ancestry
from workers.subjects.repository import Repository
from workers.subjects.target import RunOptions


@pytest.fixture
def costs(tmp_path):
    return CostRepo(tmp_path)


@pytest.fixture
def bisect(costs, tmp_path):
    def run(good, bad, metric="wall_time", steps=()):
        with Supervisor() as supervisor:
            repository = Repository(str(costs.path), tmp_path / "cache", supervisor)
            repository.fetch()
            revisions = Revisions.of_repository(repository, "costs", RunOptions(), supervisor)
            target_series = TargetSeries("work", {}, metric)
            found = Bisector(revisions, Ancestry(repository), target_series, 60, steps).run(
                good, bad
            )
        return found.outcome, [commit.id for commit in found.commits]

    return run


def test_commits_that_do_not_build_are_stepped_round(costs, bisect):
    commits = costs.add(100, "broken", "broken", "broken", 100, 120, 120)
    assert bisect(commits[0], commits[-1]) == ("commit", [commits[5]])


def test_a_step_within_an_unbuildable_stretch_is_a_range(costs, bisect):
    commits = costs.add(100, 100, "broken", "broken", 120)
    assert bisect(commits[0], commits[-1]) == ("range", commits[2:])


def test_a_gradual_slowdown_blames_no_one_commit(costs, bisect):
    commits = costs.add(*range(100, 113, 2))
    assert bisect(commits[0], commits[-1]) == ("range", commits[1:])


def test_a_wrong_turn_is_caught_by_the_comparison_with_the_parent(costs, bisect):
    commits = costs.add(100, 100, 100, 120)
    fluke = ExperimentRow(
        "work", {}, "wall_time", "worse", "", slowdown=SlowdownInterval(0.2, 0.15, 0.25)
    )
    steps = [BisectionStep(commits[0], commits[2], "place", fluke)]
    assert bisect(commits[0], commits[-1], steps=steps) == ("commit", [commits[3]])


def test_the_search_goes_on_into_a_merged_branch(costs, bisect):
    (good,) = costs.add(100)
    costs.git("switch", "--quiet", "--create", "side")
    side = costs.add(100, 120, 120)
    costs.git("switch", "--quiet", "main")
    costs.commit({"other": ""})
    costs.git("merge", "--quiet", "--no-edit", "side")
    assert bisect(good, costs.git("rev-parse", "HEAD")) == ("commit", [side[1]])


def test_a_merge_that_is_slower_than_both_its_parents_is_the_culprit(costs, bisect):
    (good,) = costs.add(100)
    costs.git("switch", "--quiet", "--create", "side")
    costs.commit({"other": ""})
    costs.git("switch", "--quiet", "main")
    costs.git("merge", "--quiet", "--no-ff", "--no-commit", "side")
    (merge,) = costs.add(120)
    assert bisect(good, merge) == ("commit", [merge])


def test_a_failure_is_bisected_like_a_slowdown(costs, bisect):
    commits = costs.add(100, "fail", "fail")
    assert bisect(commits[0], commits[-1], FAILS) == ("commit", [commits[1]])


def test_ends_that_are_the_same_or_swapped_blame_nobody(costs, bisect):
    commits = costs.add(100, 120, 100)
    assert bisect(commits[0], commits[-1]) == ("not_reproduced", [])
    with pytest.raises(InvalidInput, match="swapped"):
        bisect(commits[1], commits[0])


def test_when_time_runs_out_the_answer_is_the_range_that_was_proven(costs, bisect, monkeypatch):
    commits = costs.add(100, 100, 120)
    (costs.folder / "hold-1").touch()

    def check(supervisor):
        if (costs.folder / "held").exists():
            raise OutOfTime

    monkeypatch.setattr(Supervisor, "check", check)
    assert bisect(commits[0], commits[-1]) == ("range", commits[1:])
