"""Floors and mutes by name pattern."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.results.models import Rule
from perfdb.results.patterns import SeriesName, matches
from perfdb.results.reanalysis import reanalyze


class Policy(NamedTuple):
    """What the rules say of one series. Where several match, the highest floor holds."""

    relative_floor: float = 0.0
    absolute_floor: float = 0.0
    muted: str = ""
    """The reason, if it is muted."""

    def floor(self, level: float) -> float:
        return max(self.absolute_floor, self.relative_floor * abs(level))


NO_POLICY = Policy()


def policy_at(rules: Iterable[Rule], moment: datetime) -> Policy:
    live = [rule for rule in rules if rule.expires_at is None or moment < rule.expires_at]
    return Policy(
        max((rule.relative_floor for rule in live), default=0.0),
        max((rule.absolute_floor for rule in live), default=0.0),
        next((rule.reason for rule in live if rule.mute), ""),
    )


def policy_of(rules: Sequence[Rule], series: SeriesName) -> Policy:
    """What the rules say now."""
    if not rules:
        return NO_POLICY
    return policy_at([rule for rule in rules if matches(rule, series)], timezone.now())


def save_rule(rule: Rule) -> Rule:
    if rule.mute and not rule.reason.strip():
        raise InvalidInput("say why these series are muted", "reason")
    if not (rule.mute or rule.relative_floor or rule.absolute_floor):
        raise InvalidInput("give a floor, or mute", "relative_floor")
    if rule.expires_at and rule.expires_at <= timezone.now():
        raise InvalidInput("this time has passed", "expires_at")
    with locked(rule.project_id) as project:
        rule.save()
        reanalyze(project.tracks.values_list("id", flat=True))
    return rule


def delete_rule(rule: Rule) -> None:
    with locked(rule.project_id) as project:
        rule.delete()
        reanalyze(project.tracks.values_list("id", flat=True))
