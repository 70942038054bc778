"""Groups the changes that have no alert to group them, which are mostly improvements."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from perfdb.alerts.models import Change
from perfdb.results.models import Run


@dataclass
class Group:
    """Changes whose suspects overlap. The cause lies after `last_good`, up to `first_bad`."""

    changes: list[Change]
    last_good: Run | None
    first_bad: Run


def group_by_commit(changes: Sequence[Change], runs: Mapping[int, Run]) -> list[Group]:
    """The commit that most series point to takes every change whose range holds it, and so on."""

    def place(change: Change) -> tuple[bool, int, int]:
        run, last = runs[change.run_id], runs.get(change.last_good_id or 0)
        # A step between two runs of one commit is of that one run.
        own = run.pk if last and last.position == run.position else 0
        return bool(change.worse), run.position, own

    def holds(change: Change, worse: bool, position: int, own: int) -> bool:
        if own or place(change)[2] or change.worse != worse:
            return False
        last = runs.get(change.last_good_id or 0)
        return bool(last and last.position < position <= runs[change.first_bad_id].position)

    left, groups = [(change, place(change)) for change in changes], []
    for at, _ in Counter(own for _, own in left).most_common():
        if members := [change for change, own in left if own == at]:
            series = {change.series_id for change in members}
            members += [c for c, _ in left if c.series_id not in series and holds(c, *at)]
            taken = {change.pk for change in members}
            left = [each for each in left if each[0].pk not in taken]
            goods = [runs[change.last_good_id] for change in members if change.last_good_id]
            last_good = max(goods, key=lambda run: run.order, default=None)
            first_bad = min((runs[c.first_bad_id] for c in members), key=lambda run: run.order)
            groups.append(Group(members, last_good, first_bad))
    return groups
