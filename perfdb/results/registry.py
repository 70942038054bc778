"""Finds or creates the tracks and series that an upload names. Hold the project's lock."""

from collections import Counter
from collections.abc import Sequence
from itertools import repeat

from django.conf import settings
from msgspec import Struct

from perfdb.measure.display import format_case
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.measurements import Measurement
from perfdb.projects.models import Project, usual_branches
from perfdb.projects.rows import where
from perfdb.results.bulk import among, fetch_rows, save_all
from perfdb.results.models import Series, Track
from perfdb.results.packing import case_key
from perfdb.results.reanalysis import reanalyze

DEFAULT = "default"

SeriesName = tuple[int, int, str]
"""Track id, key and variant."""


class Known(Struct, gc=False):
    id: int
    unit: str
    better: str | None


def branch_of(document: RunDocument) -> str:
    return (document.branch or "").strip().removeprefix("refs/heads/")


def find_tracks(project: Project, documents: Sequence[RunDocument]) -> list[Track]:
    """Each document's track."""
    names = [_track_name(project, document) for document in documents]
    suites = {suite for suite, _, _ in names}
    slots = ", ".join(["%s"] * len(suites))
    stored = where(Track, f"project_id = %s AND suite IN ({slots})", project.pk, *suites)
    tracks = {(track.suite, track.environment, track.branch): track for track in stored}
    new = []
    for suite, environment, branch in names:
        name = (suite, environment, project.main_branch if branch is None else branch)
        if name not in tracks:
            tracks[name] = Track(
                project=project, suite=suite, environment=environment, branch=name[2]
            )
            new.append(tracks[name])
    Track.objects.bulk_create(new)
    return [
        tracks[suite, environment, project.main_branch if branch is None else branch]
        for suite, environment, branch in names
    ]


def _track_name(project: Project, document: RunDocument) -> tuple[str, str, str | None]:
    """Suite, environment and branch, which is empty for a candidate and None for the default."""
    named = branch_of(document)
    branch = named or None
    if document.base or document.pull_request or (named and not project.tracks_branch(named)):
        branch = ""
    elif not project.default_branch and _can_be_default(project, named):
        if not project.tracks.filter(branch=named).exists():
            # Runs that named no branch were on this one all along.
            project.tracks.filter(branch=project.main_branch).update(branch=named)
        project.default_branch = named
        project.save(update_fields=["default_branch"])
    suite, environment = (document.suite or "").strip(), (document.environment or "").strip()
    return suite or DEFAULT, environment or DEFAULT, branch


def _can_be_default(project: Project, branch: str) -> bool:
    """`main` or `master` where one of them is tracked, so that a release branch never is."""
    usual = [name for name in usual_branches() if project.tracks_branch(name)]
    return branch in (usual or project.tracked_branches)


def series_names(
    track: Track, keys: list[int], measurements: list[Measurement]
) -> list[SeriesName]:
    variants = repeat("") if track.has_history else (f"{m.unit}|{m.better}" for m in measurements)
    return list(zip(repeat(track.pk), keys, variants))


def find_series(
    project: Project, tracks: Sequence[Track], wanted: dict[SeriesName, Measurement]
) -> dict[SeriesName, Known]:
    """The series of each name. One that was merged answers with the series it was merged into."""
    counts = {track.pk: track.series_count for track in tracks}
    stored = Series.objects.filter(among("track", counts))
    # An upload usually brings a whole suite, and then one scan beats a probe for each key.
    if sum(counts.values()) > 2 * len(wanted):
        stored = stored.filter(among("key", {key for _, key, _ in wanted}))
    rows = stored.values_list("track", "key", "variant", "id", "merged_into", "unit", "better")
    known = {
        (track, key, variant): Known(merged_into or pk, unit, better)
        for track, key, variant, pk, merged_into, unit, better in fetch_rows(rows)
    }
    _update_directions(known, wanted)
    new = {name: _new_series(name, wanted[name]) for name in wanted if name not in known}
    if new:
        _count(project, Counter(track for track, _, _ in new))
        Series.objects.bulk_create(new.values(), batch_size=20_000)
        known |= {name: Known(made.pk, made.unit, made.better) for name, made in new.items()}
    return known


def _update_directions(
    known: dict[SeriesName, Known], wanted: dict[SeriesName, Measurement]
) -> None:
    turned = [
        (name[0], series.id, measurement.better)
        for name, measurement in wanted.items()
        if (series := known.get(name))
        and measurement.better not in (None, series.better)
        and measurement.unit == series.unit
    ]
    if turned:
        for direction in ("lower", "higher"):
            ids = [pk for _, pk, better in turned if better == direction]
            Series.objects.filter(among("id", ids)).update(better=direction)
        reanalyze(track for track, _, _ in turned)


def _count(project: Project, added: Counter[int]) -> None:
    current = list(project.tracks.all())
    total = sum(track.series_count for track in current) + added.total()
    if total > settings.PERFDB_SERIES_LIMIT:
        raise InvalidInput(
            f"the project would pass its limit of {settings.PERFDB_SERIES_LIMIT:,} series. "
            "Do names or params hold something that changes in every run?",
            "entries",
        )
    for track in current:
        track.series_count += added[track.pk]
    save_all([track for track in current if track.pk in added])


def _new_series(name: SeriesName, measurement: Measurement) -> Series:
    track, key, variant = name
    return Series(
        track_id=track,
        key=key,
        variant=variant,
        case_key=case_key(measurement.name, measurement.params),
        name=measurement.name,
        params=measurement.params,
        metric=measurement.metric,
        version=measurement.version,
        label=f"{format_case(measurement.name, measurement.params)} {measurement.metric}".lower(),
        unit=measurement.unit,
        better=measurement.better,
    )
