"""Applies a project's key rules to the names in an upload."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from msgspec.structs import replace

from perfdb.measure.measurements import canonical_params
from perfdb.projects.models import Project
from perfdb.results.models import KeyRule

Params = dict[str, str]


class Named(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def params(self) -> Mapping[str, Any]: ...


Case = TypeVar("Case", bound=Named)


def rules_by_suite(project: Project) -> dict[str, list[KeyRule]]:
    """Oldest first. A project that never had one pays no query."""
    found: dict[str, list[KeyRule]] = defaultdict(list)
    for rule in project.key_rules.order_by("id") if project.key_rules_version else ():
        found[rule.suite].append(rule)
    return found


def stable_name(rules: Sequence[KeyRule], name: str, params: Params) -> tuple[str, Params]:
    for rule in rules:
        if not rule.param:
            name = mask(rule.part, name)
        elif rule.param in params and rule.part:
            params = params | {rule.param: mask(rule.part, params[rule.param])}
        elif rule.param in params:
            params = {key: value for key, value in params.items() if key != rule.param}
    return name, params


def rename_cases(rules: Sequence[KeyRule], cases: Sequence[Case]) -> list[Case]:
    """Copies of these structs. Cases that only a ruled-out part tells apart keep their names, as
    they would otherwise be pooled as repeats of one."""
    given = [(case.name, canonical_params(case.params)) for case in cases]
    stable = [stable_name(rules, *each) for each in given]
    pairs = {(_hashable(*old), _hashable(*new)) for old, new in zip(given, stable, strict=True)}
    sources = Counter(new for _, new in pairs)
    return [
        replace(case, name=name, params=params)  # type: ignore[type-var]
        if sources[_hashable(name, params)] == 1
        else case
        for case, (name, params) in zip(cases, stable, strict=True)
    ]


def mask(part: str, text: str) -> str:
    """The text with the pattern itself wherever the pattern matches."""
    return _compile(part).sub(lambda _: part.removesuffix("$"), text)


@lru_cache(maxsize=1024)
def _compile(part: str) -> re.Pattern[str]:
    """A `*` is letters, digits, `_` and `-`, less the one of those two that it follows."""
    first, *rest = literals = part.removesuffix("$").split("*")
    pattern = re.escape(first) if first else r"(?<![\w-])"
    for before, after in zip(literals, rest, strict=False):
        word = {"_": r"(?:[^\W_]|-)", "-": r"\w"}.get(before[-1:], r"[\w-]")
        # Without backtracking, so that no pattern can make an upload slow.
        pattern += f"(?>{word}+?{re.escape(after)})" if after else f"{word}++"
    return re.compile(pattern + (r"\Z" if part.endswith("$") else ""))


def _hashable(name: str, params: Params) -> tuple[Any, ...]:
    return name, *params.items()
