"""What to offer someone who is choosing the sides of a comparison or the ends of a report."""

from collections import Counter
from datetime import timedelta
from itertools import combinations
from typing import NamedTuple

from django.db.models import Exists, OuterRef
from django.utils import timezone
from msgspec import Struct

from perfdb.measure.display import short_commit
from perfdb.measure.errors import InvalidInput
from perfdb.projects.models import Project
from perfdb.results.commit_order import microseconds
from perfdb.results.date_spans import format_day, read_span
from perfdb.results.history import tracked_series
from perfdb.results.models import Run
from perfdb.results.param_values import CPU, DEVICE, device_values
from perfdb.results.releases import previous_release, releases
from perfdb.results.tags import TAG_BRANCH

PER_KIND = 8
RECENT_RUNS = 500
SCANNED_SERIES = 2_000
MAX_ENVIRONMENT_PAIRS = 4
DATES = ("today", "yesterday", "1 week ago", "1 month ago", "last quarter")


class Suggestion(Struct):
    name: str
    """What to type."""
    kind: str
    description: str = ""


class Suggestions(Struct):
    results: list[Suggestion]
    next: None = None


class Preset(NamedTuple):
    title: str
    old: str
    new: str


def suggest(project: Project, text: str, *, in_time: bool = False) -> list[Suggestion]:
    """With `in_time`, only what can be an end of a report."""
    kind, colon, rest = text.partition(":")
    kinds = ("branch", "tag", "environment", "commit", "run", "date")
    only, text = (kind, rest) if colon and kind in kinds else ("", text)
    named = [*_names(project, text), *_commits(project, text), *_runs(project, text)]
    meanings = Counter(each.name for each in named)
    found = [each for each in (*named, *_dates(text)) if only in ("", each.kind)]
    for each in found:
        if only or meanings[each.name] > 1:
            each.name = f"{each.kind}:{each.name}"
    if in_time:
        return [each for each in found if each.kind != "environment"]
    return found + ([] if only else _params(project, text))


def presets(project: Project) -> list[Preset]:
    """Comparisons that this project's runs allow."""
    devices, main = device_values(project), f"branch:{project.main_branch}"
    found = [
        Preset(
            "CPU against GPU" if (devices[0], name) == (CPU, "cuda") else f"Device {name}",
            f"{DEVICE}={devices[0]}",
            f"{DEVICE}={name}",
        )
        for name in devices[1:PER_KIND]
    ]
    if listed := releases(project):
        last = listed[-1]
        if earlier := previous_release(listed, last):
            found.append(Preset("The latest release", earlier.spelling, last.spelling))
        found.append(Preset("Since the latest release", last.spelling, main))
    tracks = project.tracks.filter(branch=project.main_branch)
    old = microseconds(timezone.now() - timedelta(days=31))
    if project.runs.filter(track__in=tracks, position__lt=old).exists():
        found.append(Preset("The last month", "1 month ago", main))
    suites: dict[str, set[str]] = {}
    for suite, environment in tracks.values_list("suite", "environment"):
        suites.setdefault(environment, set()).add(suite)
    widest = sorted(suites, key=lambda name: (-len(suites[name]), name))[:PER_KIND]
    pairs = [(a, b) for a, b in combinations(widest, 2) if suites[a] & suites[b]]
    return found + [
        Preset(f"{a} against {b}", f"environment:{a}", f"environment:{b}")
        for a, b in pairs[:MAX_ENVIRONMENT_PAIRS]
    ]


def _names(project: Project, text: str) -> list[Suggestion]:
    tracks = list(project.tracks.order_by("branch", "environment"))
    recent = project.runs.order_by("-id").values_list("branch", flat=True)[:RECENT_RUNS]
    branches = [*(t.branch for t in tracks), *(b for b in recent if not b.startswith(TAG_BRANCH))]
    tags = project.tags.filter(name__icontains=text).order_by("-revision__position")
    names = {
        "branch": branches,
        "tag": list(tags.values_list("name", flat=True)[:PER_KIND]),
        "environment": [track.environment for track in tracks],
    }
    return [
        Suggestion(name, kind)
        for kind, listed in names.items()
        for name in [n for n in dict.fromkeys(listed) if n and text.lower() in n.lower()][:PER_KIND]
    ]


def _commits(project: Project, text: str) -> list[Suggestion]:
    found = project.revisions.filter(
        Exists(Run.objects.filter(revision=OuterRef("pk"))), commit__istartswith=text
    )
    rows = found.order_by("-position").values_list("commit", "message")[:PER_KIND]
    return [Suggestion(short_commit(commit), "commit", message) for commit, message in rows]


def _runs(project: Project, text: str) -> list[Suggestion]:
    number = text.removeprefix("#")
    if not (number.isascii() and number.isdecimal() and len(number) < 18):
        return []
    return [
        Suggestion(number, "run", f"{run.track.suite}, {format_day(run.started_at)}")
        for run in project.runs.filter(pk=int(number)).select_related("track")
    ]


def _dates(text: str) -> list[Suggestion]:
    now = timezone.now()
    try:
        spans = {
            words: read_span(words, now, "q")
            for words in (text, *(each for each in DATES if text.lower() in each))
        }
    except InvalidInput:
        return []
    return [Suggestion(w, "date", format_day(span.end)) for w, span in spans.items() if span]


def _params(project: Project, text: str) -> list[Suggestion]:
    """For the last word, so that `v1.2 dev` gives `v1.2 device=cuda`."""
    start, _, word = text.rpartition(" ")
    values = [f"{DEVICE}={name}" for name in device_values(project)]
    if len(word) > 1:
        series = tracked_series(project).filter(label__contains=word.lower())
        rows = series.values_list("params", flat=True)[:SCANNED_SERIES]
        values += sorted({f"{key}={value}" for params in rows for key, value in params.items()})
    found = [v for v in dict.fromkeys(values) if word.lower() in v.lower() and " " not in v]
    return [Suggestion(f"{start} {value}".strip(), "param") for value in found[:PER_KIND]]
