from importlib import metadata

import pytest

from perfdb.dashboards import torch_suites
from perfdb.measure.codec import dump_json, load_json, to_document
from perfdb.measure.errors import InvalidInput, PerfdbError
from perfdb.measure.job_specs import BUILT_IN_SUITES, SuiteSpec
from perfdb.measure.measurements import flatten
from workers import sysinfo
from workers.suite_job import run_suite_job

FAMILIES = {
    "cast": "cast cast_into",
    "rnn": "lstm_unrolled lstm_fused half_length state_layout graph_creation",
    "sparse_csr": "matrix_vector sparse_by_dense sparse_by_sparse dense_to_csr csr_to_dense",
    "data": "meta batch filter from_tensor_slices interleave list_files map prefetch range",
    "matmul": "matmul_compute matmul_compute_and_transfer",
}


@pytest.mark.parametrize("suite", BUILT_IN_SUITES)
def test_smoke_size_measures_every_family(suite, tmp_path, brief):
    (document,) = run_suite_job(SuiteSpec(suite), cache=tmp_path).documents
    flat = flatten(to_document(load_json(dump_json(document))))
    assert {each.reason for each in flat.omissions} <= {"runs on a GPU only"}
    times = [each for each in flat.measurements if each.metric == "wall_time"]
    assert all(each.value > 0 and len(each.samples) > 1 for each in times)
    for family in FAMILIES[suite].split():
        assert any(each.name.startswith(family) for each in times), family
    for panel in (each for each in torch_suites.PANELS if each.x and each.suite == suite):
        wanted = {tuple(param.split("=")) for param in panel.params}
        drawn = [
            each.params[panel.x]
            for each in flat.measurements
            if each.name.startswith(panel.name or panel.q) and wanted <= each.params.items()
            if each.metric == (panel.metric or "wall_time")
        ]
        assert len(set(drawn)) > 1, panel.title
    assert document.commit.id.startswith(metadata.version("torch"))
    assert (document.commit.time, document.commit.parents, document.branch) == (None, [], None)
    assert (document.suite, document.environment) == (suite, None)


@pytest.mark.skipif(bool(sysinfo.gpus()), reason="there is a GPU")
def test_without_a_gpu_nothing_runs_in_its_place(tmp_path):
    with pytest.raises(PerfdbError, match="no GPU can be used"):
        run_suite_job(SuiteSpec("cast", device="cuda"), cache=tmp_path)


def test_an_unknown_suite_lists_the_known_ones(tmp_path):
    with pytest.raises(InvalidInput, match="unknown suite 'os': choose from cast, rnn"):
        run_suite_job(SuiteSpec("os"), cache=tmp_path)
