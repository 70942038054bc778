"""Choosing some of a suite's cases."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from perfdb.measure.errors import InvalidInput
from perfdb.measure.measurements import canonical_params


class NothingSelected(InvalidInput):
    """The filter leaves no case."""


class Selection(Struct, frozen=True):
    """Any of the name patterns, any of the tags, and one of the values of each param."""

    names: Sequence[str] = ()
    tags: Sequence[str] = ()
    params: Mapping[str, Sequence[str]] = {}

    def matches(self, name: str, params: Mapping[str, object], tags: Sequence[str] = ()) -> bool:
        texts = canonical_params(params)
        # A name such as test_sort[1000] is also a pattern, though not one that matches itself.
        named = any(name == pattern or fnmatchcase(name, pattern) for pattern in self.names)
        return (
            (named or not self.names)
            and (not self.tags or not set(tags).isdisjoint(self.tags))
            and all(
                key in texts and texts[key].lower() in [value.lower() for value in values]
                for key, values in self.params.items()
            )
        )

    def no_match_error(self, suite: str, names: Sequence[str]) -> NothingSelected:
        known = list(dict.fromkeys(names))
        listed = ", ".join(known[:30]) + (", ..." if len(known) > 30 else "")
        return NothingSelected(f"no case of {suite} matches the filter; it has {listed}")
