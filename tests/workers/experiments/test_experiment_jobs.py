"""What a worker agrees to build, and what it says of torch's ops."""

import pytest

from perfdb.measure.experiments import ExperimentSpec, TargetSeries
from perfdb.measure.job_specs import Subject
from tests.support.experiments import CostRepo
from workers.experiments.experiment_job import run_experiment

MODEL = """
    import torch
    from perfdb.harness import case

    @case(devices=["cpu"])
    def scores():
        values = torch.rand(20_000)
        return lambda: {work}
"""


@pytest.mark.parametrize("approved", [False, True])
def test_a_commit_off_the_tracked_branches_runs_only_if_approved(tmp_path, approved):
    repo = CostRepo(tmp_path)
    (old,) = repo.add(100)
    repo.git("switch", "--quiet", "--create", "unreviewed")
    (new,) = repo.add(120)
    repo.git("switch", "--quiet", "main")
    subject, target_series = Subject("git", str(repo.path)), [TargetSeries("work", {}, "wall_time")]
    spec = ExperimentSpec("confirm", "costs", subject, old, new, target_series, branches=["main"])
    spec.approved = approved
    finding, _ = run_experiment(spec, cache=tmp_path / "cache")
    assert (tmp_path / "measured").exists() == approved
    assert [row.verdict for row in finding.rows] == ["worse"] * approved
    assert ("not on a tracked branch" in finding.problem) != approved


@pytest.mark.parametrize("name", ["main", "--output=made", "$(touch made)", "0" * 40])
def test_a_revision_that_is_no_known_commit_id_is_declined(tmp_path, name):
    repo = CostRepo(tmp_path)
    (old,) = repo.add(100)
    spec = ExperimentSpec("confirm", "costs", Subject("git", str(repo.path)), old, name, [])
    finding, _ = run_experiment(spec, cache=tmp_path / "cache")
    assert finding.problem and not (tmp_path / "measured").exists()


def test_the_op_that_grew_is_named_with_its_line(repo, tmp_path):
    config = {"perfdb.toml": '[suites.model]\nmodule = "model"'}
    old = repo.commit(config | {"model.py": MODEL.format(work="values.sum()")})
    new = repo.commit({"model.py": MODEL.format(work="values.sort()[0].sum()")})
    # Memory is counted, so the comparison is over in the fewest rounds.
    target_series = TargetSeries(
        "scores", {"device": "cpu", "size": "smoke", "threads": "1"}, "peak_memory"
    )
    spec = ExperimentSpec(
        "explain", "model", Subject("git", str(repo.path)), old, new, [target_series]
    )
    finding, _ = run_experiment(spec, cache=tmp_path / "cache")
    assert [(row.verdict, row.rounds) for row in finding.rows] == [("worse", 4)]
    grown = finding.ops[0]
    assert (grown.op, grown.old_count, grown.source) == ("aten::sort", 0, "model.py:8")
    assert "aten::sum" not in [each.op for each in finding.ops]
