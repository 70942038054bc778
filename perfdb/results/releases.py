"""A project's releases: its tags or, where it has none, its revisions that are versions."""

import re

from packaging.version import Version

from perfdb.projects.models import Project
from perfdb.results.places import Place
from perfdb.results.version_order import version_of

# Tags such as `nightly` and `latest` move, and are no releases.
NUMBERED = re.compile(r"\d.*")


def releases(project: Project) -> list[Place]:
    """Oldest first. Release candidates count only where there is no final version."""
    tags = project.tags.select_related("revision").order_by("revision__position", "name")
    places = [Place("tag", tag.name, tag.revision) for tag in tags if NUMBERED.search(tag.name)]
    if not places:
        dotted = project.revisions.filter(commit__contains=".").order_by("position")
        places = [Place("commit", each.commit, each) for each in dotted if version_of(each.commit)]
    versions = [(version, place) for place in places if (version := _version(place))]
    final = [each for each in versions if not each[0].is_prerelease] or versions
    return [place for _, place in sorted(final, key=lambda each: each[0])] or places


def previous_release(listed: list[Place], place: Place) -> Place | None:
    own, revision = _version(place), place.revision
    earlier = [
        each
        for each in listed
        if revision and each.revision and each.revision.position < revision.position
        if not (own and (version := _version(each)) and version >= own)
    ]
    return earlier[-1] if earlier else None


def _version(place: Place) -> Version | None:
    found = NUMBERED.search(place.name)
    return version_of(found[0]) if found else None
