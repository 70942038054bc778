"""Joins the parts of a run that came in several files or documents."""

from perfdb.measure.document import RunDocument


def merge_partial_runs(runs: list[RunDocument]) -> list[RunDocument]:
    """Files of one suite and commit make one run, unless they measure the same cases again."""
    joined: list[RunDocument] = []
    latest: dict[object, tuple[RunDocument, set[object]]] = {}
    for run in runs:
        revision = run.commit.id if run.commit else run.started_at and run.started_at.date()
        place = (run.branch, revision, run.base, run.pull_request, run.candidate)
        key = (run.suite, run.environment, *place)
        cases: set[object] = {(e.name, repr(sorted(e.params.items()))) for e in run.entries}
        whole, seen = latest.get(key, (None, set()))
        if whole is None or cases & seen or not _same_host(whole, run):
            joined.append(run)
            latest[key] = (run, cases)
            continue
        whole.entries = whole.entries + run.entries
        whole.system = run.system | whole.system
        whole.started_at = whole.started_at or run.started_at
        seen |= cases
    return joined


def _same_host(*runs: RunDocument) -> bool:
    return len({str(run.system["hostname"]) for run in runs if "hostname" in run.system}) < 2
