"""An uploaded run, with everything that is worked out before the project's lock is taken."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import repeat
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from perfdb.measure import limits
from perfdb.measure.display import format_case, format_value
from perfdb.measure.document import Entry, Metric, RunDocument
from perfdb.measure.measurements import Measurement, Omission, canonical_params, flatten
from perfdb.projects.priority import pause
from perfdb.results.commit_order import clamp
from perfdb.results.models import Failure
from perfdb.results.packing import case_key, hash_keys, pack_floats

IDENTITY = ("name", "params", "metric", "version")


class EarlyWrite(NamedTuple):
    """Results that were written before the project's lock was taken."""

    run_id: int
    track_id: int
    series_version: int
    cached: bool


@dataclass
class ParsedRun:
    document: RunDocument
    started_at: datetime
    measurements: list[Measurement]
    series_digest: str
    """Equal for two parsed runs whose measurements differ only in their numbers."""
    failures: list[Failure]
    values: dict[int, float] = field(default_factory=dict)
    """By series id."""
    samples: list[bytes | None] = field(default_factory=list)
    """Packed, and in the order of `values`."""
    merged_names: list[int] = field(default_factory=list)
    """The ids of the merged series whose names it used."""
    series_warnings: list[str] = field(default_factory=list)
    """Warnings about where its measurements were stored."""
    early: EarlyWrite | None = None
    created_series: bool = False
    sent_entries: list[Entry] | None = None
    """As they were uploaded, if key rules have renamed them."""

    @classmethod
    def of(cls, document: RunDocument, now: datetime, imported: bool = False) -> "ParsedRun":
        flat = flatten(document)
        series_digest = _series_digest(flat.measurements)
        failures = [_to_failure(omission) for omission in flat.omissions]
        # An old run that does not say when it was measured is as old as its commit.
        committed = document.commit.time if imported and document.commit else None
        started_at = clamp(document.started_at or committed or now, now)
        parsed = cls(document, started_at, flat.measurements, series_digest, failures)
        for measurement in flat.measurements:
            limited = measurement.min_value is not None or measurement.max_value is not None
            if limited and (reason := _broken_limit(measurement)):
                parsed.fail(measurement, reason, Failure.Kind.LIMIT)
        return parsed

    @cached_property
    def keys(self) -> Sequence[int]:
        return hash_keys(map(attrgetter(*IDENTITY), self.measurements))

    def keep_all(self, series_ids: list[int]) -> None:
        values = [measurement.value for measurement in self.measurements]
        self.values = dict(zip(series_ids, values, strict=True))
        self.samples = [pack_floats(each.samples) or None for each in self.measurements]

    def keep(self, measurement: Measurement, series_id: int) -> None:
        self.values[series_id] = measurement.value
        self.samples.append(pack_floats(measurement.samples) or None)

    def result_rows(self, run_id: int) -> Iterator[tuple[int, int, float, bytes | None]]:
        pause()
        yield from zip(self.values, repeat(run_id), self.values.values(), self.samples)

    def fail(self, measurement: Measurement, reason: str, kind: str = Failure.Kind.ERROR) -> None:
        omission = Omission(measurement.name, measurement.params, measurement.metric, reason)
        self.failures.append(_to_failure(omission, kind))

    @property
    def is_dated(self) -> bool:
        """Whether the same content sent twice can be told from a second measurement."""
        return bool(self.document.commit or self.document.started_at)

    def fingerprint(self) -> str:
        """Without what other runs of its file may have had a say in."""
        sent = self.sent_entries or self.document.entries
        entries = [replace(e, renamed_from=[]) if e.renamed_from else e for e in sent]
        own = replace(self.document, entries=entries, continues=None)
        # Not every client sends the address or tags, and the run is the same without them.
        own.commit = own.commit and replace(own.commit, author_email=None, tags=[])
        return hashlib.sha256(msgspec.json.encode(own, order="sorted")).hexdigest()

    def notes(self) -> list[Entry]:
        """What the entries say besides their measurements."""
        return [
            Entry(
                entry.name,
                dict(canonical_params(entry.params)),
                iters=entry.iters,
                extras=entry.extras,
                metrics=_limits(entry),
                warnings=entry.warnings,
                profile=entry.profile,
                disturbed=entry.disturbed,
            )
            for entry in self.document.entries
            if entry.iters is not None
            or entry.extras
            or entry.warnings
            or entry.profile
            or entry.disturbed
            or (entry.metrics and _limits(entry))
        ]

    def warnings(self) -> list[str]:
        found = self.series_warnings + [
            f"{failure.case} {failure.metric}: {failure.reason}"
            for failure in self.failures
            if failure.metric
        ]
        for entry in self.document.entries:
            notes = entry.warnings
            if not entry.samples and _is_bare(entry):
                notes = [*notes, "has no wall_time, cpu_time, throughput, samples or metrics"]
            for note in notes:
                found.append(f"{format_case(entry.name, entry.params)}: {note}")
        return found


def _series_digest(measurements: list[Measurement]) -> str:
    digest, describe = hashlib.sha256(), attrgetter(*IDENTITY, "unit", "better")
    # In parts, as all of a large upload's names together can take more memory than its body.
    for start in range(0, len(measurements), 1000):
        digest.update(msgspec.json.encode(list(map(describe, measurements[start : start + 1000]))))
    return digest.hexdigest()


def _is_bare(entry: Entry) -> bool:
    told = (entry.wall_time, entry.cpu_time, entry.throughput, entry.error, entry.skipped)
    return not entry.metrics and all(value is None for value in told)


def _limits(entry: Entry) -> list[Metric]:
    return [
        Metric(each.name, unit=each.unit, min_value=each.min_value, max_value=each.max_value)
        for each in entry.metrics
        if each.min_value is not None or each.max_value is not None
    ]


def _to_failure(omission: Omission, kind: str = Failure.Kind.ERROR) -> Failure:
    return Failure(
        kind=Failure.Kind.SKIPPED if omission.skipped else kind,
        case_key=case_key(omission.name, omission.params),
        name=omission.name,
        params=omission.params,
        metric=omission.metric or "",
        reason=omission.reason[: limits.TEXT_CHARS],
    )


def _broken_limit(measurement: Measurement) -> str | None:
    value, low, high = measurement.value, measurement.min_value, measurement.max_value
    if low is not None and value < low:
        side, limit = "below its minimum", low
    elif high is not None and value > high:
        side, limit = "above its maximum", high
    else:
        return None
    unit = measurement.unit
    return f"{format_value(value, unit)} is {side} of {format_value(limit, unit)}"
