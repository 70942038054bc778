import csv
import io

import pytest


@pytest.fixture
def original(samples):
    return (samples / "google-benchmark/repetitions.csv").read_text()


def test_aggregates_are_not_among_the_results(original, measured, omitted):
    assert {m.name for m in measured(original)} == {"s/8", "s/64", "real_mean"}
    assert measured(original)[0].samples == pytest.approx([1096.73e-9, 429.153e-9])
    assert [o.name for o in omitted(original)] == ["err"]


def test_a_spreadsheets_copy_reads_the_same(original, runs):
    text = original[original.index("name,") :].replace("true", "TRUE")
    rows = csv.reader(text.replace("real_time", "Real Time").splitlines())
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=";", quoting=csv.QUOTE_ALL)
    for row in rows:
        writer.writerows([["remark", *(cell.replace(".", ",") for cell in row)], ["", ""]])
    assert repr(runs(saved.getvalue())) == repr(runs(original[original.index("name,") :]))


def test_a_row_that_is_cut_short_is_refused(original, refusal):
    assert "middle of this row" in refusal(original + '"late",10,12')


def test_with_a_commit_column_it_is_a_history(runs):
    header = "commit,name,iterations,real_time,cpu_time,time_unit,error_occurred\n"
    found = runs(header + "c1,a,9,1,1,ms,\nc2,a,9,2,2,ms,\n")
    assert [run.commit.id for run in found] == ["c1", "c2"]
