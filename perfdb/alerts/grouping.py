"""Puts changes that share a suspect into one alert. Hold the project's lock."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from django.db.models import Q
from django.utils import timezone

from perfdb.alerts.models import Alert, Change, TrailEntry
from perfdb.alerts.sizes import change_ratio
from perfdb.alerts.standing import update_standing
from perfdb.alerts.suspects import Places, Suspects
from perfdb.projects.models import Project
from perfdb.results.bulk import among, save_all


@dataclass
class Group:
    alert: Alert
    suspects: Suspects
    standing: bool
    """Whether any change bounds its range. If none does, the range is a leftover."""
    touched: bool = False
    """Whether `members` is loaded, and the alert is to be saved."""
    members: list[Change] = field(default_factory=list)


def regroup(
    project: Project,
    changes: Sequence[Change],
    newsworthy: Collection[int],
    places: Places,
    last_old_run: int,
) -> list[Alert]:
    """Bring the alerts up to date with these saved changes, and return those that were touched.

    A new alert is announced only if one of its changes is among the `newsworthy` ids. Runs up
    to the id `last_old_run` were stored before the detector was upgraded.
    """
    grouper = Grouper(project, places, newsworthy, last_old_run)
    homeless = [change for change in changes if change.counts and change.alert_id is None]
    homeless += grouper.refit({change.alert_id for change in changes if change.alert_id})
    grouper.house(homeless)
    grouper.merge()
    return grouper.save()


class Grouper:
    def __init__(
        self, project: Project, places: Places, newsworthy: Collection[int], last_old_run: int
    ) -> None:
        self.last_old_run = last_old_run
        self.project, self.places, self.newsworthy = project, places, newsworthy
        self.groups: dict[int, Group] = {}
        self.events: list[TrailEntry] = []

    def refit(self, alert_ids: set[int]) -> list[Change]:
        """Narrow these alerts to what their changes share, and return those that no longer fit."""
        self._load(among("id", alert_ids))
        for alert_id in alert_ids:
            self.groups[alert_id].touched, self.groups[alert_id].standing = True, False
        strays = []
        for alert_id, members in self._members(alert_ids).items():
            group = self.groups[alert_id]
            group.suspects, group.standing = self._suspects(members[0]), True
            for change in members:
                if shared := group.suspects.shared_with(self._suspects(change)):
                    group.suspects = shared
                    group.members.append(change)
                else:
                    strays.append(change)
        return strays

    def house(self, changes: list[Change]) -> None:
        ranges = [self._suspects(change) for change in changes]
        self._load_neighbours(ranges + [g.suspects for g in self.groups.values() if g.members])
        joined = defaultdict(list)
        # Soonest end first, which covers intervals with the fewest groups.
        for suspects, change in sorted(zip(ranges, changes, strict=True), key=lambda p: p[0].end):
            group = self._join(change, suspects) or self._open(change, suspects)
            if change.alert_id is None and change.pk in self.newsworthy:
                group.alert.announce_at = group.alert.announce_at or timezone.now()
            joined[group.alert.pk].append(change)
        self._touch(set(joined))
        for alert_id, members in joined.items():
            self._move(members, self.groups[alert_id])

    def merge(self) -> None:
        """Two alerts' ranges can come to overlap as their estimates move."""
        live = [g for _, g in sorted(self.groups.items()) if g.standing]
        for position, younger in enumerate(live):
            for older in live[:position]:
                if not (younger.touched or older.touched) or older.alert.merged_into_id:
                    continue
                if older.alert.kind != younger.alert.kind:
                    continue
                shared = older.suspects.shared_with(younger.suspects)
                held = younger.members or filter(None, [younger.alert.worst])
                fits = shared and all(self._can_hold(older.alert, change) for change in held)
                if shared and fits and _untriaged(younger.alert):
                    self._touch({older.alert.pk, younger.alert.pk})
                    older.suspects = shared
                    older.alert.announce_at = older.alert.announce_at or younger.alert.announce_at
                    self._move(younger.members, older)
                    younger.members, younger.alert.merged_into = [], older.alert
                    break

    def save(self) -> list[Alert]:
        touched = [group for group in self.groups.values() if group.touched]
        for group in touched:
            self.events += update_standing(group.alert, group.members, group.suspects, self.places)
        save_all([group.alert for group in touched])
        TrailEntry.objects.bulk_create(self.events)
        return [group.alert for group in touched]

    def _suspects(self, change: Change) -> Suspects:
        return self.places.between(change.last_good_id, change.first_bad_id)

    def _load(self, condition: Q) -> None:
        found = self.project.alerts.filter(condition).select_related("worst").order_by("id")
        alerts = [alert for alert in found if alert.pk not in self.groups]
        self.places.load(run for a in alerts for run in (a.last_good_id, a.first_bad_id))
        for alert in alerts:
            suspects = self.places.between(alert.last_good_id, alert.first_bad_id)
            self.groups[alert.pk] = Group(alert, suspects, standing=not alert.withdrawn)

    def _load_neighbours(self, ranges: list[Suspects]) -> None:
        ends = [place for suspects in ranges for place in suspects if place]
        if ends:
            later = Q(first_bad__started_at__gte=min(place.started_at for place in ends))
            later |= Q(
                first_bad__revision__position__gte=min(
                    p.revision_order[0] or p.position for p in ends
                )
            )
            self._load(later & Q(merged_into=None))

    def _members(self, alert_ids: set[int]) -> dict[int, list[Change]]:
        changes = list(Change.objects.filter(among("alert", alert_ids), counts=True).order_by("id"))
        self.places.load(run for c in changes for run in (c.last_good_id, c.first_bad_id))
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

    def _join(self, change: Change, suspects: Suspects) -> Group | None:
        # A withdrawn alert is taken up again before a new one is made: its mail went out already.
        groups = sorted(self.groups.values(), key=lambda g: (not g.standing, g.alert.pk))
        for group in groups:
            shared = group.suspects.shared_with(suspects)
            if shared and self._can_hold(group.alert, change):
                group.suspects, group.standing = shared if group.standing else suspects, True
                return group
        return None

    def _can_hold(self, alert: Alert, change: Change) -> bool:
        if alert.kind != _alert_kind(change) or alert.merged_into_id:
            return False
        if alert.state == Alert.State.FIXED and self.places[alert.first_bad_id].rewritten:
            return False
        if alert.state in Alert.UNRESOLVED or alert.worst is None:
            return True
        if alert.decision in Alert.UNRESOLVED:
            # The data closed it, and a new detector's view of old runs must not open it again.
            return change.recovered or change.run_id > self.last_old_run
        # Whoever closed an alert did not judge a change that is much larger than any it held.
        return change_ratio(change) - 1 <= 2 * (change_ratio(alert.worst) - 1)

    def _open(self, change: Change, suspects: Suspects) -> Group:
        alert = Alert(
            project=self.project,
            kind=_alert_kind(change),
            last_good_id=change.last_good_id,
            first_bad_id=change.first_bad_id,
            withdrawn=True,
        )
        note = str(suspects)
        if change.alert_id:
            # What people decided goes with the change. If they were told, they are not told again.
            origin = self.groups[change.alert_id].alert
            for name in ("state", "decision", "outcome", "assignee_id", "link"):
                setattr(alert, name, getattr(origin, name))
            if not origin.messages.exclude(sent_at=None).exists():
                alert.announce_at = origin.announce_at
            note += f", split from alert {origin.pk}"
        alert.save()
        self.events.append(TrailEntry(alert=alert, kind=TrailEntry.Kind.OPENED, text=note))
        self.groups[alert.pk] = Group(alert, suspects, standing=True, touched=True)
        return self.groups[alert.pk]

    def _move(self, changes: list[Change], group: Group) -> None:
        Change.objects.filter(among("id", [c.pk for c in changes])).update(alert=group.alert)
        for change in changes:
            change.alert = group.alert
        group.members += changes


def _alert_kind(change: Change) -> str:
    return Alert.Kind.FAILURE if change.kind == Change.Kind.FAILURE else Alert.Kind.REGRESSION


def _untriaged(alert: Alert) -> bool:
    return alert.proof is None and not alert.trail.exclude(actor="").exists()
