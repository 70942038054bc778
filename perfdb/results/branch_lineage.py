"""A branch's runs together with those it inherits from the branches that it grew out of.

A track inherits from the nearest run, on another tracked branch, that measured an ancestor of its
own first commit. That covers a fork and a rename alike. It is worked out on each read, so late
uploads and exclusions cannot leave it out of date. An inherited run always comes earlier in the
history order than the run that inherits it, so a lineage is in order and has no cycle.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Subquery

from perfdb.projects.models import Project
from perfdb.results.ancestors import Search, find_ancestors
from perfdb.results.bulk import among
from perfdb.results.models import HISTORY_ORDER, Run, RunDetail, Track
from perfdb.results.run_windows import TrackWindow, read_track_windows

# Forks and renames that are followed. Each costs a few queries, and real chains have one to three.
MAX_FORKS = 8


class Segment(NamedTuple):
    """A track's runs up to `last`, or to its end."""

    track: int
    last: Run | None = None
    exclusion: int | None = None
    """Set for the runs that one force-push took off the branch."""


Lineage = tuple[Segment, ...]
"""Newest segment first."""


class LineageWindow(NamedTuple):
    """`length` runs of a lineage: its last ones, those up to `anchor`, or those after it."""

    lineage: Lineage
    length: int
    anchor: Run | None = None
    after: bool = False


class Lineages:
    """The lineages of some of a project's suites."""

    def __init__(self, project: Project, suites: Iterable[str]) -> None:
        self.project = project
        self._families: dict[tuple[str, str], list[Track]] = defaultdict(list)
        for track in Track.objects.filter(among("suite", set(suites)), project=project):
            self._families[track.suite, track.environment].append(track)
        self._origins: dict[int, Run | None] = {}
        self._first_dropped: dict[int, Run] = {}
        self._candidates: dict[int, Run] = {}

    def learn_from(self, candidate: Run, base: Run) -> None:
        """The candidate's list of its base's ancestors may show where the base's track began."""
        self._candidates[base.track_id] = candidate

    def family(self, track: Track) -> list[Track]:
        """The tracks of the same suite and environment, with this one and the candidates'."""
        return self._families[track.suite, track.environment]

    def in_other_environments(self, track: Track) -> list[Track]:
        return [
            other
            for (suite, environment), family in self._families.items()
            if suite == track.suite and environment != track.environment
            for other in family
        ]

    def of_track(self, track: Track) -> Lineage:
        self._trace([track])
        return (Segment(track.pk), *self._inherited(track.pk))

    def of_runs(self, runs: Sequence[Run]) -> list[Lineage]:
        """The lineage that each of these tracked runs lies in, which may go on past it."""
        self._load_dropped(runs)
        self._trace([run.track for run in runs])
        return [(*self._segments(run, None), *self._inherited(run.track_id)) for run in runs]

    def _segments(self, run: Run, last: Run | None) -> Lineage:
        if first := self._first_dropped.get(run.exclusion_id or 0):
            return Segment(run.track_id, last, run.exclusion_id), Segment(run.track_id, first)
        return (Segment(run.track_id, last),)

    def _inherited(self, track_id: int) -> Lineage:
        found: Lineage = ()
        for _ in range(MAX_FORKS):
            if (origin := self._origins.get(track_id)) is None:
                break
            found += self._segments(origin, origin)
            track_id = origin.track_id
        return found

    def _trace(self, tracks: list[Track]) -> None:
        """Find where these tracks began, then where those began, and so on."""
        for _ in range(MAX_FORKS):
            others = {
                track.pk: [t for t in self.family(track) if t.has_history and t.pk != track.pk]
                for track in tracks
                if track.pk not in self._origins
            }
            self._origins |= dict.fromkeys(others)
            firsts = _first_runs([pk for pk, family in others.items() if family])
            searches = [
                Search(commits, others[run.track_id], run)
                for run, commits in zip(firsts, self._known_ancestors(firsts), strict=True)
            ]
            for run, found in zip(firsts, find_ancestors(self.project, searches), strict=True):
                self._origins[run.track_id] = found.tracked
            origins = [origin for pk in others if (origin := self._origins[pk])]
            if not origins:
                return
            self._load_dropped(origins)
            tracks = [origin.track for origin in origins]

    def _known_ancestors(self, firsts: list[Run]) -> list[set[str]]:
        """Parents alone stop at the first commit that was not measured, such as a version bump."""
        sources = [(run, self._candidates.get(run.track_id, run)) for run in firsts]
        ids = {run.pk for pair in sources for run in pair}
        details = RunDetail.objects.filter(among("run", ids))
        sent = dict(details.values_list("run", "base_ancestors"))
        return [{run.commit, *sent[run.pk], *sent[other.pk]} for run, other in sources]

    def _load_dropped(self, runs: Sequence[Run]) -> None:
        unknown = {run.exclusion_id for run in runs if run.exclusion_id} - set(self._first_dropped)
        if not unknown:
            return
        first = Run.objects.filter(exclusion=OuterRef("pk")).order_by(*HISTORY_ORDER)
        rewrites = self.project.exclusions.filter(among("id", unknown), rewritten=True)
        ids = rewrites.values(first=Subquery(first.values("id")[:1]))
        firsts = Run.objects.filter(pk__in=ids)
        self._first_dropped |= {run.exclusion_id or 0: run for run in firsts}


def _first_runs(track_ids: list[int]) -> list[Run]:
    """Of each track, its first run that names a commit, if another branch has a run as early."""
    if not track_ids:
        return []
    runs = Run.objects.filter(track=OuterRef("pk"), exclusion=None).exclude(commit="")
    first = Subquery(runs.order_by(*HISTORY_ORDER).values("id")[:1])
    ids = Track.objects.filter(among("id", track_ids)).values(first=first)
    earlier = Run.objects.filter(track=OuterRef("pk"), position__lte=OuterRef(OuterRef("position")))
    others = Track.objects.exclude(branch="").exclude(pk=OuterRef("track"))
    older_tracks = others.filter(
        Exists(earlier),
        project=OuterRef("project"),
        suite=OuterRef("track__suite"),
        environment=OuterRef("track__environment"),
    )
    return list(Run.objects.filter(Exists(older_tracks), pk__in=ids))


def holds(lineage: Lineage, run: Run) -> bool:
    """Whether the run lies in the lineage, or would if nobody had excluded it."""
    dropped = run.exclusion is not None and run.exclusion.rewritten
    return any(
        segment.track == run.track_id
        and segment.exclusion == (run.exclusion_id if dropped else None)
        and (segment.last is None or run.order <= segment.last.order)
        for segment in lineage
    )


def read_lineage_windows(windows: Sequence[LineageWindow]) -> list[list[int]]:
    """Each window's run ids, oldest first, in one query."""
    parts = [_track_windows(window) for window in windows]
    found = read_track_windows(part for each in parts for part in each)
    lists = []
    for window, track_windows in zip(windows, parts, strict=True):
        ids = [run_id for part in reversed(track_windows) for run_id in found[part]]
        lists.append(ids[: window.length] if window.after else ids[-window.length :])
    return lists


def _track_windows(window: LineageWindow) -> list[TrackWindow]:
    parts, anchor = [], window.anchor
    for track, last, exclusion in window.lineage:
        if anchor and window.after:
            until = last.pk if last else None
            parts.append(TrackWindow(track, window.length, anchor.pk, True, until, exclusion))
        else:
            end = min(filter(None, [anchor, last]), key=lambda run: run.order, default=None)
            pk = end.pk if end else None
            parts.append(TrackWindow(track, window.length, pk, exclusion=exclusion))
    return parts
