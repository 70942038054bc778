"""Reads an export into a new project: all of it, or nothing."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress
from typing import IO, Any

import msgspec
import numpy as np
import psycopg
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError, connection, transaction
from django.db.models import Field
from django.utils import timezone

from perfdb.alerts.detector_upgrade import mark_upgrade
from perfdb.alerts.models import Alert, DetectorUpgrade, Experiment
from perfdb.alerts.state import transition
from perfdb.events.log import append_event
from perfdb.jobs.credentials import move_stored_logins
from perfdb.jobs.models import Job, Notice, Slot
from perfdb.jobs.schedules import next_due
from perfdb.maintenance.export_format import (
    ExportReader,
    Id,
    Person,
    Section,
    Time,
    exported_tables,
)
from perfdb.maintenance.import_ids import NO_IDS, IdMap
from perfdb.maintenance.import_users import import_users
from perfdb.maintenance.project_tables import ModelType, columns, rows_of, table_name
from perfdb.measure import limits
from perfdb.measure.errors import Conflict, InvalidInput
from perfdb.notify.models import Subscription, new_secret
from perfdb.projects.models import Project, Token
from perfdb.results.bulk import among, batched, insert_rows

BATCH_BYTES = 2 * limits.MIB
TYPES: dict[str, Any] = {
    "BinaryField": bytes,
    "BooleanField": bool,
    "DateTimeField": Time,
    "FloatField": float,
    "JSONField": Any,
}

# The names in exports of earlier releases.
RENAMED_TABLES = {"alerts.event": "alerts.trailentry", "notify.message": "notify.delivery"}
RENAMED_COLUMNS = {
    "alerts.change": {
        "brief": "transient",
        "counts": "is_regression",
        "eased_to": "best_level_since",
    },
    "notify.message": {"email": "address"},
}
# 0.1.0 had the column `mail_due` in these tables, where there is now an event to dispatch.
MAIL_DUE_EVENTS: dict[ModelType, str] = {Alert: "alert.updated", Notice: "schedule.missed"}

Columns = dict[str, list[Any]]


@dataclass
class Import:
    slug: str
    ids: IdMap
    notes: list[str] = field(default_factory=list)
    counts: dict[ModelType, int] = field(default_factory=dict)
    mail_due: list[tuple[ModelType, int]] = field(default_factory=list)
    is_copy: bool = False
    """Its subscriptions are here already, in the project that it was exported from."""

    def read(self, section: Section, lines: Iterator[bytes]) -> None:
        if section.section == "people":
            people = [p for line in lines for p in msgspec.json.decode(line, type=list[Person])]
            users, notes = import_users(people)
            self.ids.match(User, users)
            self.notes += notes
        elif section.section == "ids":
            parts = [np.array(msgspec.json.decode(line, type=list[Id]), np.int64) for line in lines]
            self.ids.reserve(_table(section), np.concatenate([NO_IDS, *parts]))
        elif section.section == "rows":
            table = _table(section)
            for given in _batches(table, _column_names(section), lines):
                self._insert(table, given)

    def _insert(self, table: ModelType, given: Columns) -> None:
        count = len(next(iter(given.values())))
        values = {
            each.attname: self.ids.column(each, given[each.attname])
            if each.attname in given
            else [each.get_default() for _ in range(count)]
            for each in columns(table)
        }
        if table is Project:
            values["slug"] = [self.slug] * count
        elif table is Token:
            self._revoke_duplicates(values)
        elif table is Subscription:
            taken = _taken(Subscription, "secret", values)
            values["secret"] = [new_secret() if s in taken else s for s in values["secret"]]
            self.is_copy |= bool(taken)
        if "mail_due" in given:
            self.mail_due += [(table, pk) for pk in compress(values["id"], given["mail_due"])]
        insert_rows(table, zip(*values.values(), strict=True))
        self.counts[table] = self.counts.get(table, 0) + count

    def _revoke_duplicates(self, tokens: Columns) -> None:
        """One token cannot open two projects, and the one that is here already keeps it."""
        taken = _taken(Token, "digest", tokens)
        # Only this installation's admin may share a worker.
        taken |= set(compress(tokens["digest"], tokens["shared"]))
        for index, digest in enumerate(tokens["digest"]):
            if digest in taken:
                tokens["digest"][index] = secrets.token_hex(32)
                tokens["revoked_at"][index] = tokens["revoked_at"][index] or timezone.now()
        if taken:
            self.notes.append(
                f"Tokens revoked, being shared or in use by another project: {len(taken)}."
            )


def import_project(file: IO[bytes], slug: str = "") -> tuple[Project, list[str]]:
    """The project, and what its operator should know.

    In a database that has no project, every id is kept, and so is every link to a page.
    """
    reader = ExportReader(file)
    slug = slug or reader.header.project
    try:
        with transaction.atomic():
            _check_slug(slug)
            work = Import(slug, IdMap(keep=not Project.objects.exists()))
            for section, lines in reader.sections():
                work.read(section, lines)
            _check_complete(work)
            project = Project.objects.get(slug=slug)
            # Only an export from before the present detector lacks this table.
            if DetectorUpgrade not in work.ids.known:
                mark_upgrade(project)
            move_stored_logins(project=project.pk)
            notes = work.notes + _carry_over_mail(project, work) + _stop_unfinished_work(project)
    except (DataError, IntegrityError, psycopg.DataError, ValueError, OverflowError) as error:
        reason = str(error).partition("\n")[0]
        raise InvalidInput(f"the export is damaged: {reason}") from None
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE {', '.join(t._meta.db_table for t in exported_tables())}")
    return project, notes


def _check_slug(slug: str) -> None:
    try:
        Project._meta.get_field("slug").clean(slug, None)
    except ValidationError as error:
        raise InvalidInput(" ".join(error.messages), "slug") from None
    if Project.objects.filter(slug=slug).exists():
        raise Conflict(f"there is a project {slug!r} already; delete it, or choose another slug")


def _check_complete(work: Import) -> None:
    if work.counts.get(Project) != 1:
        raise InvalidInput("the export holds no project")
    for table in exported_tables():
        if table._meta.auto_field and work.counts.get(table, 0) != work.ids.count(table):
            raise InvalidInput("the export lacks some of its rows", table_name(table))


def _table(section: Section) -> ModelType:
    name = RENAMED_TABLES.get(section.table, section.table)
    for table in exported_tables():
        known = {each.attname for each in columns(table)}
        known |= {"mail_due"} if table in MAIL_DUE_EVENTS else set()
        if table_name(table) == name and known.issuperset(_column_names(section)):
            return table
    raise InvalidInput("it has data that this release does not know; upgrade", section.table)


def _column_names(section: Section) -> list[str]:
    renamed = RENAMED_COLUMNS.get(section.table, {})
    return [renamed.get(name, name) for name in section.columns]


def _batches(table: ModelType, names: list[str], lines: Iterable[bytes]) -> Iterator[Columns]:
    types = {"mail_due": bool} | {each.attname: _type(each) for each in columns(table)}
    row: Any = tuple[*(types[name] for name in names)]  # type: ignore[misc]
    # Not strict, so that "inf" is read as a float.
    decoder = msgspec.json.Decoder(list[row], strict=False)
    for batch in batched(lines, len, BATCH_BYTES):
        if rows := [row for line in batch for row in decoder.decode(line)]:
            yield dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def _type(column: "Field[Any, Any]") -> Any:
    name = column.get_internal_type()
    whole = column.is_relation or name.endswith(("IntegerField", "AutoField"))
    kind = int if whole else TYPES.get(name, str)
    return kind | None if column.null and kind is not Any else kind


def _taken(table: ModelType, name: str, values: Columns) -> set[str]:
    return set(table._base_manager.filter(among(name, values[name])).values_list(name, flat=True))


def _carry_over_mail(project: Project, work: Import) -> list[str]:
    """Mail that was waiting is sent from here, unless the original is here to send it."""
    for table, pk in work.mail_due:
        append_event(project.pk, MAIL_DUE_EVENTS[table], **{table.__name__.lower(): pk})
    # Exports of 0.1.0 lack this column.
    emailed = project.deliveries.exclude(sent_at=None, due_at=None).values("alert")
    for alert in project.alerts.filter(pk__in=emailed, announced=False):
        transition(alert, announced=True)
    events = project.events.filter(dispatched=False)
    waiting = project.deliveries.exclude(due_at=None)
    if not work.is_copy:
        return [f"Unsent messages, which will be sent: {n}."] if (n := waiting.count()) else []
    for alert in project.alerts.filter(among("id", {e.data.get("alert", 0) for e in events})):
        transition(alert, announce_at=None)
    events.update(dispatched=True)
    return [f"Unsent messages left to the original: {n}."] if (n := waiting.delete()[0]) else []


def _stop_unfinished_work(project: Project) -> list[str]:
    """Whatever was under way stays with the service that was doing it."""
    now = timezone.now()
    project.runs.filter(analyzed=False).update(imported=True)
    cancelled = project.jobs.filter(state__in=Job.LIVE).update(
        state=Job.State.CANCELLED, ended_at=now, lease_ends_at=None, error="the project was moved"
    )
    rows_of(Slot, project.pk).filter(settled=False).update(settled=True)
    unsettled = rows_of(Experiment, project.pk).filter(settled=False)
    unsettled.update(settled=True, reason="the project was moved before this was judged")
    for schedule in project.schedules.filter(next_due_at__lte=now):
        schedule.next_due_at = next_due(schedule, now)
        schedule.save(update_fields=["next_due_at"])
    return [f"Unfinished jobs cancelled: {cancelled}."] if cancelled else []
