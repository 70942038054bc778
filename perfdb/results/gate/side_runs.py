"""From the text of one side of a comparison to its runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from django.db.models import Case, OuterRef, QuerySet, Subquery, When

from perfdb.measure.display import short_commit
from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.ancestors import usable_runs
from perfdb.results.bulk import among
from perfdb.results.commit_order import microseconds
from perfdb.results.models import NEWEST_FIRST, Run, RunValues, Series, Track
from perfdb.results.packing import unpack_ids
from perfdb.results.param_values import DEVICE, device_values, has_values
from perfdb.results.places import Place, find_place, unknown_place
from perfdb.results.run_windows import TrackWindow, read_track_windows

PARAM = re.compile(r"([^\s=]+)=(\S+)")
MAX_PARAMS = 8
# A suite's devices may take turns, so this many runs are searched for one that has a param's value.
SEARCHED_RUNS = 20


@dataclass(frozen=True)
class Side:
    place: Place | None
    """None stands for the newest runs of the default branch."""
    params: dict[str, str] = field(default_factory=dict)
    """It holds only the series that have these values."""

    @property
    def kind(self) -> str:
        return self.place.kind if self.place else ""

    @property
    def label(self) -> str:
        words = [self.place.label] if self.place else []
        return " ".join(words + [f"{key}={value}" for key, value in self.params.items()])


def read_side(project: Project, text: str, name: str) -> Side:
    """A place, any number of `param=value`, or both."""
    if place := find_place(project, text, name):
        return Side(place)
    params = {m[1]: m[2] for word in text.split() if (m := PARAM.fullmatch(word))}
    rest = " ".join(word for word in text.split() if not PARAM.fullmatch(word))
    if len(params) > MAX_PARAMS:
        raise InvalidInput(f"a side takes at most {MAX_PARAMS} params", name)
    if not params and text.lower() in device_values(project):
        return Side(None, {DEVICE: text.lower()})
    place = find_place(project, rest, name) if params and rest else None
    if not params or (rest and not place):
        raise unknown_place(rest, name)
    return Side(place, params)


def runs_of(project: Project, side: Side, suite: str, environment: str, name: str) -> list[Run]:
    """Within a track they are newest first, and the tracks that speak best for it come first."""
    place = side.place or Place("branch", project.main_branch)
    environment = {"environment": place.name, "run": ""}.get(place.kind, environment)
    given = {"suite": suite, "environment": environment}
    tracks = project.tracks.filter(**{key: value for key, value in given.items() if value})
    if place.run:
        found = [place.run]
    elif place.revision:
        found = _of_revision(project, tracks, place)
    else:
        branch = place.name if place.kind == "branch" else project.main_branch
        found = newest_runs(tracks.filter(branch=branch), place.span.end if place.span else None)
        if side.params:
            found = _newest_with(found, side.params)
        elif place.kind == "branch":
            found = _with_siblings(found)
        if place.kind == "branch" and not found:
            found = _with_siblings(_newest_candidates(tracks, branch))
    if not (found := _having(found, side.params)):
        where = "".join(f" in {key} {value[:80]!r}" for key, value in given.items() if value)
        when = "is as old as" if place.span else "matches"
        raise InvalidInput(f"no run {when} {side.label[:80]!r}{where}", name)
    return found


def side_notes(side: Side, runs: Sequence[Run]) -> list[str]:
    if side.place is None:
        return []
    notes, revision = [side.place.note], side.place.revision
    if revision and (earlier := [run for run in runs if run.revision_id != revision.pk]):
        nearest = max(earlier, key=lambda run: run.order)
        notes.append(
            f"Where {side.place.label} was not measured, the last run before it stands in, "
            f"such as run {nearest.pk} of {short_commit(nearest.commit) or 'no commit'}."
        )
    return [note for note in notes if note]


def newest_runs(tracks: QuerySet[Track], until: datetime | int | None = None) -> list[Run]:
    """Each track's last run, up to a time or a position."""
    runs = Run.objects.filter(track=OuterRef("pk"), exclusion=None).order_by(*NEWEST_FIRST)
    if isinstance(until, datetime):
        # A revision may have been measured before that time and after it.
        later = Case(When(started_at__gt=until, then=1), default=0)
        runs = runs.filter(position__lte=microseconds(until))
        runs = runs.order_by("-position", later, "-started_at", "-id")
    elif until is not None:
        runs = runs.filter(position__lte=until)
    return _first_of_each(tracks, runs)


def _first_of_each(tracks: QuerySet[Track], runs: QuerySet[Run]) -> list[Run]:
    ids = tracks.values(run_id=Subquery(runs.values("id")[:1]))
    return list(usable_runs().filter(pk__in=ids))


def _newest_candidates(tracks: QuerySet[Track], branch: str) -> list[Run]:
    runs = usable_runs().filter(track=OuterRef("pk"), branch=branch)
    return _first_of_each(tracks.filter(branch=""), runs)


def _of_revision(project: Project, tracks: QuerySet[Track], place: Place) -> list[Run]:
    assert place.revision
    # A commit that was a candidate before it was merged is judged by its tracked runs.
    found = sorted(
        usable_runs().filter(revision=place.revision, track__in=tracks),
        key=lambda run: (not run.track.has_history, run.track.branch != project.main_branch),
    )
    branch = found[0].track.branch if found else project.main_branch
    is_tag = place.kind == "tag" or (not found and place.revision.tags.exists())
    if not is_tag or not branch or not place.revision.anchored:
        return found
    # A nightly suite seldom runs at the very commit of a release.
    measured = {(run.track.suite, run.track.environment) for run in found}
    earlier = newest_runs(tracks.filter(branch=branch), place.revision.position)
    return found + [r for r in earlier if (r.track.suite, r.track.environment) not in measured]


def _with_siblings(runs: list[Run]) -> list[Run]:
    """With the other runs of each one's commit, so that a branch compares as its last commit."""
    wanted = {(run.track_id, run.revision_id, run.base) for run in runs}
    revisions = among("revision", {run.revision_id for run in runs if run.revision_id})
    others = usable_runs().filter(revisions, revision__anchored=True)
    return runs + [
        run
        for run in others.exclude(among("id", [run.pk for run in runs]))
        if (run.track_id, run.revision_id, run.base) in wanted
    ]


def _newest_with(newest: list[Run], params: Mapping[str, str]) -> list[Run]:
    windows = read_track_windows(TrackWindow(r.track_id, SEARCHED_RUNS, r.pk) for r in newest)
    recent = usable_runs().filter(among("id", [pk for ids in windows.values() for pk in ids]))
    return list({run.track_id: run for run in _having(list(recent), params)[::-1]}.values())[::-1]


def _having(runs: list[Run], params: Mapping[str, str]) -> list[Run]:
    if not params:
        return runs
    series = Series.objects.filter(among("track", {run.track_id for run in runs}))
    ids = [pk for pk, own in series.values_list("id", "params") if has_values(own, params)]
    stored = RunValues.objects.filter(among("run", [run.pk for run in runs]))
    lists = {run: bytes(packed) for run, packed in stored.values_list("run", "series_ids")}
    holding = {each for each in set(lists.values()) if np.isin(unpack_ids(each), ids).any()}
    return [run for run in runs if lists.get(run.pk) in holding]
