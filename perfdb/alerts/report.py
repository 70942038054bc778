"""What got better and worse in a period, at which commit, and what was done about it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from django.db.models import Prefetch

from perfdb.alerts import report_changes
from perfdb.alerts.models import Alert, Change, TrailEntry
from perfdb.alerts.proof.evidence import bisections_of
from perfdb.alerts.report_groups import group_by_commit
from perfdb.alerts.report_periods import BEGINNING, End, Period
from perfdb.alerts.report_records import Handling, Report, ReportEnd, SeriesMove, Step, Totals
from perfdb.alerts.size_and_rank import DEFAULT_RATIO, MAX_RATIO
from perfdb.measure.display import size_ratio
from perfdb.measure.document import Better
from perfdb.measure.errors import InvalidInput
from perfdb.projects.links import page_url
from perfdb.projects.models import Project
from perfdb.results.bulk import among
from perfdb.results.models import Run, Series

MAX_STEP_CHANGES = 10
# Steps that undo each other seldom do so exactly.
MIN_NET_MOVE = 0.01

Wanted = Callable[[Series, Change | None], bool]
"""Whether to report a series, or one change of it."""


def build_report(
    project: Project,
    period: Period,
    suite: str = "",
    environment: str = "",
    branch: str = "",
    wanted: Wanted = lambda series, change: True,
) -> Report:
    filters = {"suite": suite, "environment": environment, "branch": branch}
    filters = {name: value for name, value in filters.items() if value}
    for name, value in filters.items():
        if not project.tracks.exclude(branch="").filter(**{name: value}).exists():
            raise InvalidInput(f"no history has the {name} {value[:80]!r}", name)
    branch = branch or period.until.branch or project.main_branch
    runs = report_changes.runs_of_branch(
        project, project.tracks.filter(**filters | {"branch": branch})
    )
    measured = report_changes.measured_in(period, runs)
    changes = report_changes.changes_in(period, runs)
    found = report_changes.series_with_direction(
        {*measured.series_ids, *(change.series_id for change in changes)}
    )
    series = {pk: each for pk, each in found.items() if wanted(each, None)}
    changes = [c for c in changes if c.series_id in series and wanted(series[c.series_id], c)]
    for change in changes:
        change.series = series[change.series_id]
    steps = _steps(project, changes)
    doubted = {s.alert.id for s in steps if s.alert and s.alert.state == Alert.State.FALSE_ALARM}
    moves = _net_moves(changes, doubted)
    ends = {"since": period.since.text, "until": period.until.text}
    return Report(
        title=period.title,
        url=page_url("report", project.slug, **ends, **filters),
        branch=branch,
        since=_end(period.since),
        until=_end(period.until),
        runs=measured.runs,
        totals=_totals("", "", list(series.values()), moves),
        suites=_by_suite(series.values(), moves),
        improvements=[step for step in steps if step.verdict == "better"],
        regressions=[step for step in steps if step.verdict == "worse"],
        moves=moves,
    )


def _end(end: End) -> ReportEnd:
    return ReportEnd(end.label, None if end is BEGINNING else end.time)


def _steps(project: Project, changes: Sequence[Change]) -> list[Step]:
    """An alert is one step, and so are the improvements that share a commit. Largest first."""
    alerts = _alerts({c.alert_id for c in changes if c.is_regression and c.alert_id})
    ranges: list[Change | Alert] = [*changes, *alerts.values()]
    ids = {pk for each in ranges for pk in (each.first_bad_id, each.last_good_id) if pk}
    ids |= {change.run_id for change in changes}
    runs = {r.pk: r for r in Run.objects.filter(among("id", ids)).select_related("revision")}
    by_alert = defaultdict(list)
    for change in changes:
        by_alert[change.alert_id if change.is_regression else None].append(change)
    others, steps = by_alert.pop(None, []), []

    fixed = report_changes.alerts_fixed_by([change for change in others if not change.worse])
    for group in group_by_commit(others, runs):
        steps.append(step := _step(group.changes, group.first_bad, group.last_good))
        step.fixes = sorted({fixed[change.pk] for change in group.changes if change.pk in fixed})
    bisections = bisections_of(list(alerts.values()))
    for pk, alert in alerts.items():
        step = _step(by_alert[pk], runs[alert.first_bad_id], runs.get(alert.last_good_id or 0))
        step.alert = _handling(project, alert)
        if (found := bisections.get(pk)) and len(found.commits) == 1:
            (culprit,) = found.commits
            step.commit, step.last_good, step.time = culprit.id, None, culprit.time or step.time
            step.message = (culprit.message or "").partition("\n")[0]
            step.author = culprit.author or ""
        steps.append(step)
    return sorted(steps, key=_rank, reverse=True)


def _rank(step: Step) -> float:
    """By size and breadth, as the inbox ranks alerts."""
    return math.log1p(100 * (_size(step.changes[0]) - 1)) * (1 + math.log10(step.series_count))


def _step(changes: list[Change], run: Run, last: Run | None) -> Step:
    moves = [_move(each.series, each.before or 0.0, each.after or 0.0) for each in changes]
    moves.sort(key=_size, reverse=True)
    revision, same = run.revision, bool(last and run.commit and last.commit == run.commit)
    exact = revision and last and revision.parents[:1] == [last.commit]
    return Step(
        verdict="worse" if changes[0].worse else "better",
        commit=run.commit,
        last_good=last.commit or None if last and not exact else None,
        run=run.pk,
        time=revision.time if revision and revision.time and not same else run.started_at,
        message=revision.message if revision and not same else "",
        author=revision.author if revision and not same else "",
        series_count=len({move.series for move in moves}),
        ratio=geometric_mean(move.ratio for move in moves),
        changes=moves[:MAX_STEP_CHANGES],
    )


def _alerts(ids: set[int]) -> dict[int, Alert]:
    kinds = (TrailEntry.Kind.STATE, TrailEntry.Kind.COMMENT)
    trail = Prefetch("trail", TrailEntry.objects.filter(kind__in=kinds))
    alerts = Alert.objects.filter(among("id", ids)).select_related("assignee")
    return {alert.pk: alert for alert in alerts.prefetch_related(trail)}


def _handling(project: Project, alert: Alert) -> Handling:
    """Who gave the alert its state, and their last comment; else anyone's, or perfdb's reason."""
    trail = list(alert.trail.all())[::-1]
    state = next((each for each in trail if each.kind == TrailEntry.Kind.STATE), None)
    comments = [each for each in trail if each.kind == TrailEntry.Kind.COMMENT]
    actor = state.actor if state else ""
    reason = next((each.text for each in comments if each.actor == actor), "")
    if not reason and state and alert.state != Alert.State.FIXED:
        reason = state.text.partition(": ")[2]
    if not reason and comments:
        reason = f"{comments[0].actor}: {comments[0].text}"
    if not reason and state:
        reason = state.text.partition(": ")[2]
    url, assignee = page_url("alert", project.slug, alert.pk), alert.assignee
    name = assignee.get_username() if assignee else None
    return Handling(alert.pk, url, alert.state, actor, reason, name, alert.link)


def _net_moves(changes: Sequence[Change], false_alarms: set[int]) -> list[SeriesMove]:
    by_series = defaultdict(list)
    for change in changes:
        if not change.withdrawn:
            by_series[change.series].append(change)
    moves = []
    for series, own in by_series.items():
        real = [c for c in own if not (c.is_regression and c.alert_id in false_alarms)]
        # What follows a false alarm is most often its end, and no improvement.
        if len(real) < len(own) and not any(change.worse for change in real):
            real = [] if any(change.recovered for change in own) else real
        if not real:
            continue
        before, after = real[0].before or 0.0, real[-1].after or 0.0
        margin = sum((c.own_high or 0) - (c.own_low or 0) for c in (real[0], real[-1])) / 2
        one_way = len({change.worse for change in real}) == 1
        if abs(after - before) > (0 if one_way else max(margin, MIN_NET_MOVE * abs(before))):
            moves.append(_move(series, before, after))
    return sorted(moves, key=_size, reverse=True)


def _move(series: Series, before: float, after: float) -> SeriesMove:
    size = size_ratio(before, after)
    size = min(size, MAX_RATIO) if math.isfinite(size) else DEFAULT_RATIO
    ratio = size if (after > before) == (series.better == "lower") else 1 / size
    track = series.track
    where = (series.pk, track.suite, track.environment, series.name, series.params, series.metric)
    better: Better = "lower" if series.better == "lower" else "higher"
    return SeriesMove(*where, series.unit, better, before, after, ratio)


def _size(move: SeriesMove) -> float:
    return max(move.ratio, 1 / move.ratio)


def _by_suite(series: Iterable[Series], moves: list[SeriesMove]) -> list[Totals]:
    members, moved = defaultdict(list), defaultdict(list)
    for each in series:
        members[each.track.suite, each.track.environment].append(each)
    for move in moves:
        moved[move.suite, move.environment].append(move)
    return [_totals(*where, members[where], moved[where]) for where in sorted(members)]


def _totals(suite: str, environment: str, series: list[Series], moves: list[SeriesMove]) -> Totals:
    # A series that a branch carries on from another is one series.
    count = len({(s.track.suite, s.track.environment, s.key, s.unit) for s in series})
    worse = sum(move.ratio > 1 for move in moves)
    ratio = math.exp(sum(math.log(move.ratio) for move in moves) / max(count, 1))
    return Totals(suite, environment, count, len(moves) - worse, worse, ratio)
