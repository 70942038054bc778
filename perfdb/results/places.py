"""What a typed word names in a project: a branch, tag, date, commit, run or environment."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from django.db.models import Q
from django.utils import timezone

from perfdb.measure.display import short_commit
from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.date_spans import Span, read_span
from perfdb.results.environments import Merges
from perfdb.results.gate.find_base import revisions_named
from perfdb.results.models import Revision, Run
from perfdb.results.tags import tag_name

MAX_CHOICES = 6
# As in git.
SHORT_HASH = re.compile(r"[0-9a-fA-F]{4,5}")
KINDS = "branch, tag, date, commit, run or environment"


@dataclass(frozen=True)
class Place:
    kind: str
    name: str
    revision: Revision | None = None
    run: Run | None = None
    span: Span | None = None
    note: str = ""
    """What else the word could have meant."""

    @property
    def spelling(self) -> str:
        """Text that names nothing else."""
        return f"{self.kind}:{short_commit(self.name)}"

    @property
    def label(self) -> str:
        named = self.kind in ("run", "environment", "branch")
        return f"{self.kind} {self.name}" if named else short_commit(self.name)


def find_place(project: Project, text: str, field: str) -> Place | None:
    """`KIND:NAME`, or a word that has one meaning. A commit's whole id always means that commit."""
    found = _commits(project, text)
    exact = next((place for place in found if place.name == text), None)
    kind, colon, name = text.partition(":")
    if colon and kind == "date":
        return _date(name, field)
    if colon and kind in FINDERS:
        found, exact = FINDERS[kind](project, name.strip()), None
    else:
        found += [p for k, find in FINDERS.items() if k != "commit" for p in find(project, text)]
    found = _distinct(found)
    if exact:
        others = " or ".join(place.spelling for place in found if place is not exact)
        note = f"{text!r} was read as a commit id. Write {others} if you meant that."
        return replace(exact, note=note if others else "")
    if not found and (date := _date(text, field)):
        return date
    found = found or _distinct(_near_misses(project, text))
    if len(found) > 1:
        raise InvalidInput(f"{text[:80]!r} may mean {_listed(found)}; write one of those", field)
    return found[0] if found else None


def unknown_place(text: str, field: str) -> InvalidInput:
    return InvalidInput(f"no {KINDS} matches {text[:80]!r}", field)


def _distinct(places: list[Place]) -> list[Place]:
    """A tag and the id of its commit are one meaning."""
    meanings: dict[object, Place] = {}
    for place in places:
        meanings.setdefault(place.revision or place.spelling, place)
    return list(meanings.values())


def _listed(places: list[Place]) -> str:
    names = [place.spelling for place in places[:MAX_CHOICES]]
    if len(set(names)) < len(names):
        names = [f"{place.kind}:{place.name}" for place in places[:MAX_CHOICES]]
    names += ["others"] * (len(places) > MAX_CHOICES)
    return f"{', '.join(names[:-1])} or {names[-1]}"


def _commits(project: Project, name: str) -> list[Place]:
    found = list(revisions_named(project, name).order_by("commit")[: MAX_CHOICES + 1])
    if not found and SHORT_HASH.fullmatch(name):
        revisions = project.revisions.filter(commit__startswith=name.lower())
        found = list(revisions.order_by("commit")[: MAX_CHOICES + 1])
    return [Place("commit", revision.commit, revision) for revision in found]


def _tags(project: Project, name: str) -> list[Place]:
    tags = project.tags.filter(name=tag_name(name)).select_related("revision")
    return [Place("tag", tag.name, tag.revision) for tag in tags]


def _branches(project: Project, name: str) -> list[Place]:
    name = name.removeprefix("refs/heads/")
    known = project.runs.filter(Q(branch=name) | Q(track__branch=name)).exists()
    return [Place("branch", name)] if name and known else []


def _environments(project: Project, name: str) -> list[Place]:
    return [Place("environment", name)] if project.tracks.filter(environment=name).exists() else []


def _runs(project: Project, name: str) -> list[Place]:
    number = re.fullmatch(r"(?:#|run ?#?)?([0-9]{1,17})", name, re.IGNORECASE)
    runs = project.runs.select_related("track").filter(pk=int(number[1])) if number else []
    return [Place("run", str(run.pk), run=run) for run in runs]


def _date(text: str, field: str) -> Place | None:
    span = read_span(text, timezone.now(), field)
    return Place("date", text.strip(), span=span) if span else None


def _near_misses(project: Project, text: str) -> list[Place]:
    """In another case, as a remote's branch, by an old name, or with or without a version's `v`."""
    merged_into = Merges(project).resolve(text)
    other = text[1:] if re.match(r"[vV]\d", text) else f"v{text}"
    tags = project.tags.filter(name__iexact=text) | project.tags.filter(name__iexact=other)
    found = [Place("tag", tag.name, tag.revision) for tag in tags.select_related("revision")]
    if "." in text:
        found += _commits(project, other)
    for branch, environment in project.tracks.values_list("branch", "environment").distinct():
        if branch and branch.lower() == text.lower().removeprefix("origin/"):
            found.append(Place("branch", branch))
        if environment.lower() == merged_into.lower():
            found.append(Place("environment", environment))
    return found


FINDERS: dict[str, Callable[[Project, str], list[Place]]] = {
    "commit": _commits,
    "tag": _tags,
    "branch": _branches,
    "environment": _environments,
    "run": _runs,
}
