"""Where people's notes, tags and changes of system fall among the runs of a chart or an alert."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from django.db.models import Min
from django.db.models.functions import Left
from msgspec import Struct

from perfdb.projects.models import Project
from perfdb.results.bulk import among, fetch_rows
from perfdb.results.environments import Merges
from perfdb.results.gate.find_base import MIN_PREFIX
from perfdb.results.history import read_systems
from perfdb.results.models import HISTORY_ORDER, Ancestry, Annotation, Run
from perfdb.results.public_fields import PublicFilter
from perfdb.results.system_info import differences
from perfdb.results.tags import TAG_BRANCH

# For each chart, the newest.
MAX_SYSTEM_CHANGES = 40
MAX_FACTS = 6
FACT_CHARS = 90
SHORT_ID = re.compile(rf"[0-9a-fA-F]{{{MIN_PREFIX},39}}")

TrackName = tuple[str, str, str]


class ChartRun(NamedTuple):
    """These sort in history order."""

    position: int
    started_at: datetime
    id: int
    commit: str
    committed_at: datetime | None
    software: int
    uploaded_environment: str
    environment: str
    suite: str
    branch: str

    @property
    def date(self) -> datetime:
        return self.committed_at or self.started_at

    @property
    def track(self) -> TrackName:
        return self.environment, self.suite, self.branch


CHART_RUN_FIELDS = (
    *HISTORY_ORDER,
    *("commit", "revision__time", "software", "uploaded_environment"),
    *("track__environment", "track__suite", "track__branch"),
)


class Marker(Struct, frozen=True):
    kind: Literal["note", "tag", "system"]
    text: str
    """Users' text. A change of system has a line for each fact."""
    run: int | None
    """The first run at or after it. None for a note that is later than every run."""
    at_run: bool
    """It is of that run's own commit, rather than of something before the run."""


class _Commit(NamedTuple):
    position: int
    branches: set[str]
    """Where it was measured, with "" for candidates. Empty if that is not known."""


def read_chart_runs(run_ids: Iterable[int]) -> dict[int, ChartRun]:
    rows = Run.objects.filter(among("id", run_ids)).values_list(*CHART_RUN_FIELDS)
    return {run.id: run for run in map(ChartRun._make, fetch_rows(rows))}


def chart_markers(
    project: Project, charts: Sequence[Iterable[ChartRun]], public: PublicFilter | None = None
) -> list[list[Marker]]:
    """For each chart, the markers among its runs, oldest first, as `public` may see them.

    A chart's runs may be of several tracks. The queries do not grow with charts or runs.
    """
    ordered = [sorted(set(runs)) for runs in charts]
    notes, found = ProjectNotes(project, public), []
    for runs, systems in zip(ordered, _system_changes(ordered, public), strict=True):
        places: dict[int | None, int] = {run.id: place for place, run in enumerate(runs)}
        markers = notes.among(runs) + systems
        found.append(sorted(markers, key=lambda marker: places.get(marker.run, len(places))))
    return found


class ProjectNotes:
    """A project's annotations and tags, read once."""

    def __init__(self, project: Project, public: PublicFilter | None = None) -> None:
        self.public = public
        self.notes = list(project.annotations.order_by("time", "id"))
        self.tags = list(project.tags.order_by("name").values_list("name", "revision__commit"))
        _complete_ids(project, self.notes)
        if narrowed := [note for note in self.notes if note.environment]:
            merges = Merges(project)
            for note in narrowed:
                note.environment = merges.resolve(note.environment)
        timed = any(note.time for note in self.notes)
        self.first_measured = _first_measured(project) if timed else {}
        named = {note.commit for note in self.notes if note.commit}
        self.commits = _read_commits(project, named | {commit for _, commit in self.tags})

    def __bool__(self) -> bool:
        return bool(self.notes or self.tags)

    def among(self, runs: Sequence[ChartRun]) -> list[Marker]:
        """`runs` are in history order. What came before the first of them is left out."""
        if not runs or not self:
            return []
        timeline, markers = _Timeline(runs), []
        for name, commit in self.tags:
            if at := timeline.at_commit(commit, self.commits.get(commit)):
                markers.append(Marker("tag", name, *at))
        scoped = {("", ""): timeline}
        for note in self.notes:
            if (scope := (note.environment, note.suite)) not in scoped:
                scoped[scope] = _Timeline([run for run in runs if _concerns(note, run)])
            if note.time:
                at = scoped[scope].at_time(note.time, self.first_measured)
            else:
                at = scoped[scope].at_commit(note.commit, self.commits.get(note.commit))
            if at:
                text = self.public.apply(note.text, "text") if self.public else note.text
                markers.append(Marker("note", text, *at))
        return markers

    def between(self, good: ChartRun | None, bad: ChartRun) -> list[Marker]:
        """Those that came after one run of a track, and no later than another."""
        if good is None:
            return [marker for marker in self.among([bad]) if marker.run]
        return [marker for marker in self.among([good, bad]) if marker.run == bad.id]


def _concerns(note: Annotation, run: ChartRun) -> bool:
    return note.environment in ("", run.environment) and note.suite in ("", run.suite)


def _complete_ids(project: Project, notes: Sequence[Annotation]) -> None:
    """A short id stays short in a note that was made before its commit was measured."""
    short = [note for note in notes if SHORT_ID.fullmatch(note.commit)]
    revisions = project.revisions.annotate(start=Left("commit", MIN_PREFIX))
    starts = {note.commit[:MIN_PREFIX].lower() for note in short}
    commits = list(revisions.filter(among("start", starts)).values_list("commit", flat=True))
    for note in short:
        whole = [commit for commit in commits if commit.startswith(note.commit.lower())]
        note.commit = whole[0] if len(whole) == 1 else note.commit


class _Timeline:
    """Finds the run that a commit or a time comes to. Each answer is `Marker.run` and `at_run`."""

    def __init__(self, runs: Sequence[ChartRun]) -> None:
        self.runs = runs
        self.tracks = {run.track for run in runs}
        self.branches = {run.branch for run in runs}
        self.first_runs = {run.commit: run.id for run in reversed(runs)}
        self.positions = [run.position for run in runs]
        # The earliest from each run onwards, as a backfill measures old commits late.
        self.measured = list(accumulate((run.started_at for run in reversed(runs)), min))[::-1]
        self.dates = list(accumulate((run.date for run in reversed(runs)), min))[::-1]

    def at_commit(self, commit: str, known: _Commit | None) -> tuple[int | None, bool] | None:
        if commit in self.first_runs:
            return self.first_runs[commit], True
        if known is None or (known.branches and known.branches.isdisjoint(self.branches)):
            return None
        place = bisect_left(self.positions, known.position)
        return (self.runs[place].id, False) if 0 < place < len(self.runs) else None

    def at_time(
        self, time: datetime, first_measured: dict[TrackName, datetime]
    ) -> tuple[int | None, bool] | None:
        """After the last run that was measured before it, as a new driver affects what is measured
        later. A history that was all measured later is taken by the dates of its commits."""
        if not self.runs:
            return None
        is_live = any(first_measured.get(track, time) < time for track in self.tracks)
        times = self.measured if is_live else self.dates
        place = bisect_left(times, time)
        if place == len(self.runs):
            return None, False
        return (self.runs[place].id, False) if place or times[0] == time else None


def _first_measured(project: Project) -> dict[TrackName, datetime]:
    tracks = project.tracks.exclude(branch="").annotate(first=Min("runs__started_at"))
    return {(t.environment, t.suite, t.branch): t.first for t in tracks if t.first}


def _read_commits(project: Project, commits: set[str]) -> dict[str, _Commit]:
    """A commit that is known only as a parent takes the place of its first child."""
    if not commits:
        return {}
    links = Ancestry.objects.filter(among("parent", commits), project=project)
    parents = list(links.values_list("parent", "child"))
    revisions = project.revisions.filter(among("commit", commits | {c for _, c in parents}))
    rows = revisions.values_list("commit", "position", "runs__track__branch", "runs__branch")
    found: dict[str, _Commit] = {}
    for commit, position, tracked, branch in rows.distinct():
        branches = found.setdefault(commit, _Commit(position, set())).branches
        # A tag's own CI job does not say which branch holds the commit.
        if tracked or (tracked is not None and TAG_BRANCH not in branch):
            branches.add(tracked)
    children = defaultdict(list)
    for parent, child in parents:
        if child in found:
            children[parent].append(found[child])
    for parent, later in children.items():
        tracked_later = [child for child in later if any(child.branches)]
        if parent not in found:
            found[parent] = min(tracked_later or later, key=lambda child: child.position)
        elif found[parent].branches:
            found[parent].branches.update(*(child.branches for child in tracked_later))
    return found


def _system_changes(
    charts: Sequence[Sequence[ChartRun]], public: PublicFilter | None
) -> list[list[Marker]]:
    steps = [_system_steps(runs) for runs in charts]
    systems = read_systems({run for own in steps for step in own for run in step})
    if public:
        systems = {run: public.apply(system, "system") for run, system in systems.items()}

    def markers(own: list[tuple[int, int]]) -> Iterator[Marker]:
        for before, after in own:
            found = differences(systems.get(before, {}), systems.get(after, {}))[:MAX_FACTS]
            lines = [f"{d.key}: {d.before or 'none'} → {d.after or 'none'}" for d in found]
            if lines:
                text = "\n".join(" ".join(line.split())[:FACT_CHARS] for line in lines)
                yield Marker("system", text, after, at_run=True)

    return [list(markers(own)) for own in steps]


def _system_steps(runs: Sequence[ChartRun]) -> list[tuple[int, int]]:
    """Neighbours in one track whose systems differ, or where merged environments meet."""
    tracks = defaultdict(list)
    for run in runs:
        tracks[run.track].append(run)
    steps, joins = [], []
    for own in tracks.values():
        described = [run for run in own if run.software]
        steps += [(b, a) for a, b in pairwise(described) if a.software != b.software]
        joins += [(b, a) for a, b in pairwise(own) if _uploaded_as(a) != _uploaded_as(b)]
    newest = sorted(steps)[-MAX_SYSTEM_CHANGES:] + sorted(joins)[-MAX_SYSTEM_CHANGES:]
    return list(dict.fromkeys((before.id, after.id) for after, before in newest))


def _uploaded_as(run: ChartRun) -> str:
    return run.uploaded_environment or run.environment
