"""What the public may see of a public project. Text that is not listed here is hidden.

Pages, downloads and API responses all pass through `visible`. Numbers, times and flags are shown.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import cached_property, partial
from types import MethodType
from typing import Any

from django.core.paginator import Page
from django.db.models import Manager, Model, QuerySet
from msgspec import Struct, structs

from perfdb.projects.access import Access
from perfdb.results.redaction import PRIVATE_IP, Redactor
from perfdb.results.system_info import Difference

# Shown unchanged: identifiers, which links and filters use, and perfdb's own fixed words.
LABELS = re.compile(
    "name|case|params|metric|unit|version|better|suites?|environment|branch|pull_request"
    "|id|commit|tags?|parents|base|base_ancestors|last_good|first_bad|suspects|old|new"
    "|kind|state|verdict|proof|goal|outcome|relation|purpose|label|size|present_size|title"
    r"|\w*size_text|get_\w+_display|\w+_at|(commit_)?time|url|next|cron|time_zone|device|calls"
    "|scale|[xy]|[xy]_param"
)
# Free text, shown without host names and addresses. Only the first line, as a log may follow.
FIRST_LINES = re.compile(
    "(proof_)?reason|error|skipped|warnings|notes?|description|ignored|message|author|hardware"
    "|actor|assignee|username|link|op|function|source|q|baseline"
)
ALL_LINES = re.compile("text|command")

# The lists above hold for these models. Any other, such as a worker or a job, shows less.
PUBLIC_MODELS = re.compile(
    "Project|Track|Revision|Tag|Run|RunDetail|Failure|Result|Series|Summary|CandidateVerdict"
    "|Alert|Change|TrailEntry|Experiment|Schedule|User|Annotation"
)
OTHER_MODELS_FIELDS = re.compile(r"suite|environment|hardware|device|kind|state|get_\w+_display")

# A run's `system`, by dotted path. Of an entry's `extras`, only numbers and flags are shown.
SYSTEM_SECTIONS = re.compile(r"(platform|cpu|memory|gpus|software|readings)(\[\d+\])?(\..+)?")
SYSTEM_TEXT = re.compile(
    r"(platform|cpu|memory|gpus)(\[\d+\])?|software\..+|readings\..*throttled_by.*"
    r"|platform\.(system|release|machine|libc|distribution|bits|linkage)"
    r"|(cpu|gpus\[\d+\])\.(model|governor|caches.*|compute_capability|driver|driver_cuda)"
)
HOST_KEY = re.compile("host|node|serial", re.IGNORECASE)


def visible(access: Access, value: Any, name: str | None = "") -> Any:
    """`value`, of the field `name`, as the visitor may see it."""
    return PublicFilter(access).apply(value, name)


class PublicFilter:
    def __init__(self, access: Access) -> None:
        self.access = access

    @cached_property
    def redactor(self) -> Redactor:
        workers = self.access.project.workers
        hosts = self.access.project.runs.values_list("hostname", flat=True)
        return Redactor(hosts.union(workers.values_list("hostname"), workers.values_list("name")))

    def apply(self, value: Any, name: str | None = "") -> Any:
        """With `name` None, bare strings are a view's own words, and only records are filtered."""
        if not self.access.public_only or value is None or isinstance(value, int | float):
            return value
        if isinstance(value, str):
            return value if name is None else self._text(value, name)
        if isinstance(value, Mapping):
            return self._mapping(value, name)
        if isinstance(value, Difference):
            return self._difference(value)
        if isinstance(value, Struct):
            return structs.replace(value, **self._mapping(structs.asdict(value), ""))
        if isinstance(value, Model | Manager) or is_dataclass(value):
            return PublicRecord(value, self)
        if isinstance(value, Page):
            value.object_list = self.apply(list(value), name)
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            return type(value)(*map(self.apply, value, value._fields))
        elif isinstance(value, list | tuple | QuerySet | Iterator):
            items = [(item, self.apply(item, name)) for item in value]
            return [shown for item, shown in items if shown is not None or item is None]
        return value

    def _text(self, text: str, name: str) -> str | None:
        if LABELS.fullmatch(name):
            return text
        if FIRST_LINES.fullmatch(name):
            text = text.partition("\n")[0]
        elif not ALL_LINES.fullmatch(name):
            return None
        return PRIVATE_IP.sub("[host]", self.redactor.redact(text))

    def _mapping(self, fields: Mapping[Any, Any], name: str | None) -> Any:
        if name == "params":
            return fields
        if name == "system":
            return self._fact(fields, "")
        if name == "extras":
            numbers = (pair for pair in fields.items() if isinstance(pair[1], int | float))
            return {self._text(key, "text"): number for key, number in numbers}
        return {k: self.apply(item, None if name is None else k) for k, item in fields.items()}

    def _difference(self, found: Difference) -> Difference | None:
        """Its values are text by now, even where the fact is a number."""
        texts = structs.astuple(found)
        numeric = all(text.replace(".", "", 1).isdigit() for text in texts[1:] if text)
        if self._fact(0 if numeric else "", found.key) is None:
            return None
        return Difference(*(text and self.redactor.redact(text) for text in texts))

    def _fact(self, value: Any, path: str) -> Any:
        if path and (HOST_KEY.search(path) or not SYSTEM_SECTIONS.fullmatch(path)):
            return None
        if isinstance(value, dict):
            facts = {k: self._fact(v, f"{path}.{k}" if path else k) for k, v in value.items()}
            return {self.redactor.redact(k): v for k, v in facts.items() if v is not None}
        if isinstance(value, list):
            items = (self._fact(item, f"{path}[{index}]") for index, item in enumerate(value))
            return [item for item in items if item is not None]
        if isinstance(value, str):
            return self.redactor.redact(value) if SYSTEM_TEXT.fullmatch(path) else None
        return value


class PublicRecord:
    """Wraps a model instance, so that what a template reads through its relations is filtered."""

    def __init__(self, record: Any, public: PublicFilter) -> None:
        self._record, self._public = record, public

    def __getattr__(self, name: str) -> Any:
        value, kind = getattr(self._record, name), type(self._record).__name__
        if isinstance(self._record, Model) and not PUBLIC_MODELS.fullmatch(kind):
            name = name if OTHER_MODELS_FIELDS.fullmatch(name) else ""
        # A schedule's tags name workers, unlike a commit's.
        name = "" if (kind, name) == ("Schedule", "tags") else name
        if isinstance(value, MethodType | partial):
            return lambda: self._public.apply(value(), name)
        return self._public.apply(value, name)

    def __str__(self) -> str:
        return str(self._record) if self.name else ""
