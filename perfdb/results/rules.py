"""Floors and mutes by name pattern."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from django.utils import timezone

from perfdb.measure.display import format_case
from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.results.models import Rule
from perfdb.results.reanalysis import reanalyze


def matches(pattern: str, suite: str, name: str, case: str, metric: str) -> bool:
    """Whether a pattern names a series, by `name`, `name [params]`, either with ` metric` after
    it, or any of those after `suite/`. Only `*` and `?` are special, and case is ignored."""
    names = (name, case, f"{name} {metric}", f"{case} {metric}")
    # Brackets belong to cases' names, so they must not open a character class.
    glob = _compile(pattern.strip().replace("[", "[[]"))
    return any(glob.match(text) or glob.match(f"{suite}/{text}") for text in names)


@lru_cache(maxsize=1024)
def _compile(glob: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(glob), re.IGNORECASE)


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


def policy_of(
    rules: Sequence[Rule], suite: str, name: str, params: dict[str, str], metric: str
) -> Policy:
    """What the rules say now."""
    if not rules:
        return NO_POLICY
    names = (suite, name, format_case(name, params), metric)
    return policy_at([rule for rule in rules if matches(rule.pattern, *names)], timezone.now())


def save_rule(rule: Rule) -> Rule:
    if rule.mute and not rule.reason.strip():
        raise InvalidInput("say why these series are muted", "reason")
    if not (rule.mute or rule.relative_floor or rule.absolute_floor):
        raise InvalidInput("give a floor, or mute", "relative_floor")
    with locked(rule.project_id) as project:
        rule.save()
        reanalyze(project.tracks.values_list("id", flat=True))
    return rule


def delete_rule(rule: Rule) -> None:
    with locked(rule.project_id) as project:
        rule.delete()
        reanalyze(project.tracks.values_list("id", flat=True))
