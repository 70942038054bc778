"""Puts changes that share a suspect into one alert. Hold the project's lock."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from perfdb.alerts.models import Alert, Change, TrailEntry
from perfdb.alerts.queries import HANDLED_BY_A_PERSON
from perfdb.alerts.size_and_rank import change_ratio, set_size_and_rank
from perfdb.alerts.state import TrailLine, is_closed
from perfdb.alerts.suspect_ranges import RunPositions, SuspectRange
from perfdb.projects.models import Project
from perfdb.results.bulk import among


@dataclass
class Group:
    """An alert while its changes are regrouped, with the inputs of its next transition."""

    alert: Alert
    suspects: SuspectRange
    active: bool
    """Whether any change bounds its range. If none does, the range is a leftover."""
    announce_at: datetime | None
    merged_into: int | None = None
    touched: bool = False
    """Whether `members` is loaded, and the alert is to be saved."""
    members: list[Change] = field(default_factory=list)
    lines: list[TrailLine] = field(default_factory=list)


@dataclass
class Grouper:
    project: Project
    positions: RunPositions
    to_announce: Collection[int]
    """Ids of changes. An alert is announced only if it holds one of them."""
    last_old_run: int
    """Runs up to this id were stored before the detector was upgraded."""
    groups: dict[int, Group] = field(default_factory=dict)

    def regroup(self, changes: Sequence[Change]) -> list[Group]:
        """The groups that these saved changes touch, each with its alert changed but not saved."""
        unassigned = [each for each in changes if each.is_regression and each.alert_id is None]
        unassigned += self._narrow({change.alert_id for change in changes if change.alert_id})
        self._assign(unassigned)
        self._merge()
        touched = [group for group in self.groups.values() if group.touched]
        for group in touched:
            if group.members:
                self._set_range(group)
                set_size_and_rank(group.alert, group.members)
        return touched

    def _narrow(self, alert_ids: set[int]) -> list[Change]:
        """Narrow these alerts to what their changes share, and return those that no longer fit."""
        self._load(among("id", alert_ids))
        for alert_id in alert_ids:
            self.groups[alert_id].touched, self.groups[alert_id].active = True, False
        outside = []
        for alert_id, members in self._members(alert_ids).items():
            group = self.groups[alert_id]
            group.suspects, group.active = self._suspects(members[0]), True
            for change in members:
                if shared := group.suspects.shared_with(self._suspects(change)):
                    group.suspects = shared
                    group.members.append(change)
                else:
                    outside.append(change)
        return outside

    def _assign(self, changes: list[Change]) -> None:
        ranges = [self._suspects(change) for change in changes]
        self._load_neighbours(ranges + [g.suspects for g in self.groups.values() if g.members])
        joined = defaultdict(list)
        # Soonest end first, which covers intervals with the fewest groups.
        for suspects, change in sorted(zip(ranges, changes, strict=True), key=lambda p: p[0].end):
            group = self._join(change, suspects) or self._open(change, suspects)
            if change.alert_id is None and change.pk in self.to_announce:
                group.announce_at = group.announce_at or timezone.now()
            joined[group.alert.pk].append(change)
        self._touch(set(joined))
        for alert_id, members in joined.items():
            self._move(members, self.groups[alert_id])

    def _merge(self) -> None:
        """Two alerts' ranges can come to overlap as their estimates move."""
        live = [g for _, g in sorted(self.groups.items()) if g.active]
        for position, younger in enumerate(live):
            for older in live[:position]:
                if not (younger.touched or older.touched) or older.merged_into:
                    continue
                shared = older.suspects.shared_with(younger.suspects)
                held = younger.members or filter(None, [younger.alert.worst])
                fits = shared and all(self._can_hold(older, change) for change in held)
                if shared and fits and _untriaged(younger.alert):
                    self._touch({older.alert.pk, younger.alert.pk})
                    older.suspects = shared
                    older.announce_at = older.announce_at or younger.announce_at
                    self._move(younger.members, older)
                    younger.members, younger.merged_into = [], older.alert.pk
                    break

    def _set_range(self, group: Group) -> None:
        alert, new = group.alert, group.suspects
        ends = alert.last_good_id, alert.first_bad_id
        old = self.positions.between(*ends) if alert.breadth else new
        # A closed alert's range widens only if one of the runs at its ends was excluded.
        included = all(end and not end.exclusion for end in old)
        if is_closed(alert.state, alert.decision) and included and old.shared_with(new) == old:
            new = old
        if str(old) != str(new):
            group.lines.append((TrailEntry.Kind.RANGE, str(new)))
        alert.last_good_id, alert.first_bad_id = new.good.id if new.good else None, new.bad.id

    def _suspects(self, change: Change) -> SuspectRange:
        return self.positions.between(change.last_good_id, change.first_bad_id)

    def _load(self, condition: Q) -> None:
        found = self.project.alerts.filter(condition).select_related("worst").order_by("id")
        alerts = [alert for alert in found if alert.pk not in self.groups]
        self.positions.load(run for a in alerts for run in (a.last_good_id, a.first_bad_id))
        for alert in alerts:
            suspects = self.positions.between(alert.last_good_id, alert.first_bad_id)
            self.groups[alert.pk] = Group(
                alert, suspects, not alert.withdrawn, alert.announce_at, alert.merged_into_id
            )

    def _load_neighbours(self, ranges: list[SuspectRange]) -> None:
        ends = [place for suspects in ranges for place in suspects if place]
        if ends:
            later = Q(first_bad__started_at__gte=min(place.started_at for place in ends))
            earliest = min(place.revision_order[0] or place.position for place in ends)
            later |= Q(first_bad__revision__position__gte=earliest)
            self._load(later & Q(merged_into=None))

    def _members(self, alert_ids: set[int]) -> dict[int, list[Change]]:
        changes = list(
            Change.objects.filter(among("alert", alert_ids), is_regression=True).order_by("id")
        )
        self.positions.load(run for c in changes for run in (c.last_good_id, c.first_bad_id))
        members = defaultdict(list)
        for change in changes:
            members[change.alert_id or 0].append(change)
        return members

    def _touch(self, alert_ids: set[int]) -> None:
        untouched = {alert_id for alert_id in alert_ids if not self.groups[alert_id].touched}
        members = self._members(untouched)
        for alert_id in untouched:
            self.groups[alert_id].touched = True
            self.groups[alert_id].members = members[alert_id]

    def _join(self, change: Change, suspects: SuspectRange) -> Group | None:
        # Restore a withdrawn alert rather than open a new one, which would be announced again.
        groups = sorted(self.groups.values(), key=lambda g: (not g.active, g.alert.pk))
        for group in groups:
            shared = group.suspects.shared_with(suspects)
            if shared and self._can_hold(group, change):
                group.suspects, group.active = shared if group.active else suspects, True
                return group
        return None

    def _can_hold(self, group: Group, change: Change) -> bool:
        alert = group.alert
        if alert.kind != _alert_kind(change) or group.merged_into:
            return False
        if alert.state == Alert.State.FIXED and self.positions[alert.first_bad_id].rewritten:
            return False
        if alert.state in Alert.UNRESOLVED or alert.worst is None:
            return True
        if alert.decision in Alert.UNRESOLVED:
            # The data closed it, and a new detector's view of old runs must not open it again.
            return change.recovered or change.run_id > self.last_old_run
        # Whoever closed an alert did not judge a change that is much larger than any it held.
        return change_ratio(change) - 1 <= 2 * (change_ratio(alert.worst) - 1)

    def _open(self, change: Change, suspects: SuspectRange) -> Group:
        alert = Alert(project=self.project, kind=_alert_kind(change))
        alert.last_good_id, alert.first_bad_id = change.last_good_id, change.first_bad_id
        note, announce_at = str(suspects), None
        if change.alert_id:
            # It starts as a copy of the alert that the change leaves, with what people decided.
            origin = self.groups[change.alert_id]
            for name in ("state", "decision", "outcome", "assignee_id", "link"):
                setattr(alert, name, getattr(origin.alert, name))
            alert.split_from_id = origin.alert.split_from_id or origin.alert.pk
            note, announce_at = f"{note}, split from alert {origin.alert.pk}", origin.announce_at
        alert.save()
        self.groups[alert.pk] = group = Group(alert, suspects, True, announce_at, touched=True)
        group.lines.append((TrailEntry.Kind.OPENED, note))
        return group

    def _move(self, changes: list[Change], group: Group) -> None:
        Change.objects.filter(among("id", [c.pk for c in changes])).update(alert=group.alert)
        for change in changes:
            change.alert = group.alert
        group.members += changes


def _alert_kind(change: Change) -> str:
    return Alert.Kind.FAILURE if change.kind == Change.Kind.FAILURE else Alert.Kind.REGRESSION


def _untriaged(alert: Alert) -> bool:
    return alert.proof is None and not Alert.objects.filter(HANDLED_BY_A_PERSON, pk=alert.pk)
