"""Recognises the runs of an earlier import, so that a file that has grown adds only the rest."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Q

from perfdb.measure.document import Entry, RunDocument
from perfdb.measure.measurements import canonical_params, flatten
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.models import Failure, Run, Series
from perfdb.results.packing import case_key, unpack_floats, unpack_ids
from perfdb.results.parsed_run import ParsedRun
from perfdb.results.tracks import branch_of, suite_and_environment

# A run that had no date was given the time of its upload.
UNDATED = timedelta(minutes=10)


def find_imported(
    project: Project, parsed_runs: Sequence[ParsedRun], fingerprints: Sequence[str]
) -> dict[int, Run]:
    """By place in the upload. A run without a fingerprint is always new."""
    if not any(fingerprints):
        return {}
    same = project.runs.filter(among("fingerprint", filter(None, fingerprints)))
    exact = {run.fingerprint: run for run in same.select_related("track")}
    found = {index: exact[each] for index, each in enumerate(fingerprints) if each in exact}
    others = {i: parsed_runs[i] for i, each in enumerate(fingerprints) if each and i not in found}
    return found | (
        _find_renamed(project, others, {run.pk for run in exact.values()}) if others else {}
    )


def _find_renamed(
    project: Project, wanted: dict[int, ParsedRun], taken: set[int]
) -> dict[int, Run]:
    """Runs with the same values, which were read with other names or fewer facts at the time."""
    commits = {run.document.commit.id for run in wanted.values() if run.document.commit}
    starts = [run.started_at for run in wanted.values()]
    undated = Q(revision=None, started_at__range=(min(starts), max(starts)))
    earlier = project.runs.exclude(fingerprint="").filter(Q(among("commit", commits)) | undated)
    by_place = defaultdict(list)
    for run in earlier.select_related("track", "packed"):
        environment = run.uploaded_environment or run.track.environment
        by_place[run.track.suite, environment, run.branch, run.commit].append(run)
    pairs = [
        (index, run)
        for index, parsed in wanted.items()
        for run in by_place.get(_place(parsed.document), [])
        if run.started_at == parsed.started_at or abs(run.received_at - run.started_at) < UNDATED
    ]
    contents = _contents({run.pk: run for _, run in pairs if run.pk not in taken})
    found: dict[int, Run] = {}
    for index, run in pairs:
        if index not in found and run.pk in contents and _holds(contents[run.pk], wanted[index]):
            found[index] = run
            del contents[run.pk]
    return found


def _place(document: RunDocument) -> tuple[str, str, str, str]:
    commit = document.commit.id if document.commit else ""
    return *suite_and_environment(document), branch_of(document), commit


def _contents(runs: dict[int, Run]) -> dict[int, dict[int, set[float]]]:
    """For each run, each case's values. A case that failed has none."""
    ids = {pk: unpack_ids(run.packed.series_ids).tolist() for pk, run in runs.items()}
    series = Series.objects.filter(among("id", {each for own in ids.values() for each in own}))
    cases = dict(series.values_list("id", "case_key"))
    contents: dict[int, dict[int, set[float]]] = {pk: {} for pk in runs}
    for pk, run in runs.items():
        for series_id, value in zip(
            ids[pk], unpack_floats(run.packed.numbers).tolist(), strict=True
        ):
            contents[pk].setdefault(cases[series_id], set()).add(value)
    for pk, case in Failure.objects.filter(among("run", runs)).values_list("run", "case_key"):
        contents[pk].setdefault(case, set())
    return contents


def _holds(stored: dict[int, set[float]], parsed: ParsedRun) -> bool:
    entries: dict[int, list[Entry]] = defaultdict(list)
    for entry in parsed.document.entries:
        entries[case_key(entry.name, canonical_params(entry.params))].append(entry)
    # Namesakes were stored as samples of one, so their values are not there.
    pooled = {entry.name for entry in parsed.document.entries if "occurrence" in entry.params}
    for key, own in entries.items():
        formers = [
            case_key(each.name, canonical_params(each.params)) for each in own[0].renamed_from
        ]
        known = [stored[each] for each in (key, *formers) if each in stored]
        if own[0].name in pooled:
            continue
        converted = {metric.name for metric in own[0].metrics if metric.renamed_from}
        measured = flatten(RunDocument(own)).measurements
        values = {
            each.value for each in measured if each.metric not in converted or len(measured) < 2
        }
        if not any(values <= each for each in known):
            return False
    return True
