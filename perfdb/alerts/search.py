"""Finds alerts by their number, their series and their suspect commits."""

import re

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from perfdb.alerts.models import Alert, Change
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.commit_search import revisions_starting
from perfdb.results.models import Ancestry, Run

MAX_WORDS = 20
NUMBER = re.compile(r"#([0-9]{1,18})")
# As in git. A shorter word would match some commit in every wide range.
SHORT_ID = re.compile(r"[0-9a-f]{4,64}")


def search_alerts(project: Project, alerts: QuerySet[Alert], text: str) -> QuerySet[Alert]:
    """Those that each word matches."""
    for word in text.lower().split()[:MAX_WORDS]:
        if number := NUMBER.fullmatch(word):
            # An alert whose changes went to another leads to that one.
            heir = project.alerts.filter(pk=number[1]).values("merged_into")
            alerts = alerts.filter(Q(pk=number[1]) | Q(pk__in=heir))
            continue
        found = _by_series(project, word) | _by_commit(project, word)
        alerts = alerts.filter(found | Q(pk=word) if NUMBER.fullmatch(f"#{word}") else found)
    return alerts


def _by_series(project: Project, word: str) -> Q:
    tracks = project.tracks.filter(Q(suite__icontains=word) | Q(environment__icontains=word))
    named = Q(series__label__contains=word) | Q(series__track__in=tracks)
    return Q(pk__in=Change.objects.filter(named, alert__project=project).values("alert"))


def _by_commit(project: Project, word: str) -> Q:
    """A suspect may have been measured by any suite, be known only as the parent of one that was,
    or have been found by a bisection."""
    is_short_id = bool(SHORT_ID.fullmatch(word))
    exact = project.revisions.filter(commit__iexact=word)
    named = Q(revision__in=revisions_starting(project, word) if is_short_id else exact)
    named |= Q(revision__in=project.tags.filter(name__iexact=word).values("revision"))
    lookup = "parent__istartswith" if is_short_id else "parent__iexact"
    tracked = project.runs.exclude(track__branch="")
    links = Ancestry.objects.filter(project=project, **{lookup: word})
    links = links.exclude(parent__in=tracked.values("commit"))
    named |= Q(commit__in=links.values("child"))
    # Read first, or each alert would look for them again.
    ids = list(tracked.filter(named).values_list("id", flat=True))
    in_range = Run.objects.filter(
        among("id", ids),
        Q(position__gt=Coalesce(OuterRef("last_good__position"), OuterRef("first_bad__position")))
        | Q(revision=OuterRef("first_bad__revision")),
        track__branch=OuterRef("first_bad__track__branch"),
        position__lte=OuterRef("first_bad__position"),
    )
    culprits = "job__output__finding__bisection__commits"
    bisected = Q(**{f"{culprits}__0__id__istartswith": word})
    if is_short_id:
        bisected |= Q(**{f"{culprits}__iregex": f'"id": ?"{word}'})
    return (
        Q(Exists(in_range))
        | Q(first_bad__commit__istartswith=word)
        | Q(pk__in=project.experiments.filter(bisected).values("alert"))
    )
