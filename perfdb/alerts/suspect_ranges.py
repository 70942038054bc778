"""Suspect ranges, and when two of them overlap."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from perfdb.measure.display import short_commit
from perfdb.results.bulk import among
from perfdb.results.models import Run


class RunPosition(NamedTuple):
    """A run, with what places it in time and among revisions."""

    position: int
    started_at: datetime
    id: int
    commit: str
    revision_position: int | None
    revision_measured_at: datetime | None
    branch: str
    environment: str
    exclusion: int | None
    rewritten: bool | None
    """Its branch no longer holds its commit."""

    @property
    def revision_order(self) -> tuple[int, datetime]:
        return self.revision_position or 0, self.revision_measured_at or self.started_at


class RunPositions(dict[int, RunPosition]):
    def load(self, run_ids: Iterable[int | None]) -> None:
        wanted = {run_id for run_id in run_ids if run_id and run_id not in self}
        rows = Run.objects.filter(among("id", wanted)).values_list(
            "position",
            "started_at",
            "id",
            "commit",
            "revision__position",
            "revision__first_measured_at",
            "track__branch",
            "track__environment",
            "exclusion",
            "exclusion__rewritten",
        )
        self.update({row[2]: RunPosition._make(row) for row in rows})

    def between(self, good: int | None, bad: int) -> "SuspectRange":
        return SuspectRange(self[good] if good else None, self[bad])


class SuspectRange(NamedTuple):
    """The revisions after `good`, up to and including `bad`. If both are runs of one revision, or
    of none, the suspect is whatever happened to their environment in between."""

    good: RunPosition | None
    bad: RunPosition

    @property
    def by_revision(self) -> bool:
        return bool(self.bad.commit) and (self.good is None or self.good.commit != self.bad.commit)

    @property
    def start(self) -> tuple[int, datetime]:
        return self._order(self.good or self.bad)

    @property
    def end(self) -> tuple[int, datetime]:
        return self._order(self.bad)

    def _order(self, place: RunPosition) -> tuple[int, datetime]:
        return place.revision_order if self.by_revision else (0, place.started_at)

    def shared_with(self, other: "SuspectRange") -> "SuspectRange | None":
        if self.by_revision != other.by_revision or self.bad.branch != other.bad.branch:
            return None
        if not self.by_revision and self.bad.environment != other.bad.environment:
            return None
        later = max(self, other, key=lambda suspects: suspects.start)
        sooner = min(self, other, key=lambda suspects: suspects.end)
        # A rollback to an older build runs backwards, and shares only its own last revision.
        same_commit = self.by_revision and self.bad.commit == other.bad.commit
        overlap = same_commit or self.bad.id == other.bad.id or later.start < sooner.end
        return SuspectRange(later.good, sooner.bad) if overlap else None

    def __str__(self) -> str:
        if self.by_revision:
            good = f"{short_commit(self.good.commit)}.." if self.good and self.good.commit else ""
            return good + short_commit(self.bad.commit)
        return f"runs {self.good.id} to {self.bad.id}" if self.good else f"run {self.bad.id}"
