"""Adds a key rule, and joins the stored series that it gives one key, in one transaction."""

from collections import defaultdict
from typing import Any

from django.db.models import F, QuerySet

from perfdb.measure.display import format_case, natural_key
from perfdb.measure.errors import InvalidInput
from perfdb.projects.locks import locked
from perfdb.projects.models import Project
from perfdb.results import series_cache
from perfdb.results.assign_series import delete_unused_series, series_relations
from perfdb.results.bulk import among, batched, fetch_rows, insert_rows, save_all
from perfdb.results.key_rules import Params, rename_cases, stable_name
from perfdb.results.models import (
    Churn,
    Failure,
    KeyRule,
    Result,
    RunDetail,
    RunValues,
    Series,
    Track,
)
from perfdb.results.packing import (
    case_key,
    hash_key,
    pack_notes,
    pack_values,
    unpack_ids,
    unpack_notes,
    unpack_values,
)
from perfdb.results.reanalysis import reanalyze

MAX_RULES = 100
RUNS_AT_ONCE = 100
SERIES_AT_ONCE = 2_000


def add_key_rule(rule: KeyRule) -> KeyRule:
    with locked(rule.project_id) as project:
        _check(project, rule)
        rule.save()
        tracks = list(project.tracks.filter(suite=rule.suite))
        changed = [track.pk for track in tracks if _join(track, rule)]
        if not changed:
            reason = f"no series of this suite has {rule.subject}"
            raise InvalidInput(reason, "part" if rule.part else "param")
        for track in tracks:
            _rename_failures_and_notes(track, rule)
        series_cache.clear(changed)
        reanalyze(changed)
        project.churn.filter(suite=rule.suite, kind=Churn.Kind.KEY, param=rule.param).delete()
        _note_change(project)
    return rule


def remove_key_rule(rule: KeyRule) -> None:
    """Later uploads keep their names. What was joined stays joined."""
    with locked(rule.project_id) as project:
        rule.delete()
        _note_change(project)


def _note_change(project: Project) -> None:
    Project.objects.filter(pk=project.pk).update(key_rules_version=F("key_rules_version") + 1)


def _check(project: Project, rule: KeyRule) -> None:
    if not rule.param and not rule.part:
        raise InvalidInput("give a param, or a part of the name", "param")
    if rule.part and ("*" not in rule.part or "**" in rule.part):
        raise InvalidInput("put one * for each word that changes, as in /tmp/*", "part")
    if not project.tracks.filter(suite=rule.suite).exists():
        raise InvalidInput("the project has no runs of this suite", "suite")
    if project.key_rules.filter(suite=rule.suite, param=rule.param, part=rule.part).exists():
        raise InvalidInput("this is out of the key already", "part" if rule.part else "param")
    if project.key_rules.count() >= MAX_RULES:
        raise InvalidInput(f"a project has at most {MAX_RULES} key rules", "suite")


def _join(track: Track, rule: KeyRule) -> bool:
    """Whether the rule applies to any of the track's series."""
    fields = ("id", "merged_into", "key", "variant", "name", "params", "metric", "version")
    # The one that takes the new name is live and recent, if there is such a one.
    rows = track.series.order_by(F("merged_into").asc(nulls_first=True), "archived", "-id")
    heirs = {(key, variant): into or pk for pk, into, key, variant in rows.values_list(*fields[:4])}
    renamed: dict[int, tuple[str, Params]] = {}
    joined: dict[int, int] = {}
    cases: dict[int, tuple[str, Params]] = {}
    for pk, into, _, variant, name, params, metric, version in rows.values_list(*fields):
        # PostgreSQL returns an object's keys in an order of its own.
        old = name, dict(sorted(params.items()))
        if (new := stable_name([rule], *old)) == old:
            continue
        cases[case_key(*old)] = new
        key = hash_key(*new, metric, version), variant
        if key not in heirs:
            heirs[key], renamed[pk] = into or pk, new
        elif not into and heirs[key] != pk:
            joined[pk] = heirs[key]
    # An old name may lead to a series that itself joins another.
    joined = {pk: joined.get(heir, heir) for pk, heir in joined.items()}
    joined = {pk: heir for pk, heir in joined.items() if heir not in joined}
    _leave_out_clashes(track, rule, joined)
    _move_results(joined)
    _move_references(joined)
    delete_unused_series(track.pk, joined)
    _rename_series(renamed)
    _rename_acceptances(track, cases)
    return bool(cases)


def _leave_out_clashes(track: Track, rule: KeyRule, joined: dict[int, int]) -> None:
    """Series of one run cannot be joined. In a history, that shows the rule to be wrong."""
    packed = RunValues.objects.filter(run__track=track).values_list("run", "series_ids")
    for run, stored in packed if joined else ():
        groups = defaultdict(list)
        for pk in unpack_ids(stored).tolist():
            groups[joined.get(pk, pk)].append(pk)
        for members in (each for each in groups.values() if len(each) > 1):
            if track.has_history:
                first, second = Series.objects.filter(pk__in=members[:2]).order_by("id")
                reason = (
                    f"only this tells {first.case[:200]!r} from {second.case[:200]!r} in run "
                    f"{run}; give just the part that changes"
                )
                raise InvalidInput(reason, "part" if rule.part else "param")
            for pk in members:
                joined.pop(pk, None)


def _move_results(joined: dict[int, int]) -> None:
    run_ids = set()
    for ids in batched(joined, lambda _: 1, SERIES_AT_ONCE):
        results = Result.objects.filter(among("series", ids))
        rows = fetch_rows(results.values_list("series", "run", "value", "samples"))
        results.delete()
        insert_rows(Result, ((joined[pk], *rest) for pk, *rest in rows))
        run_ids |= {run for _, run, *_ in rows}
    for ids in batched(run_ids, lambda _: 1, RUNS_AT_ONCE):
        repacked = []
        for packed in RunValues.objects.filter(among("run", ids)):
            values = unpack_values(packed.series_ids, packed.numbers)
            moved = {joined.get(pk, pk): value for pk, value in values.items()}
            repacked.append(RunValues(run_id=packed.run_id, **pack_values(moved)))
        save_all(repacked)


def _move_references(joined: dict[int, int]) -> None:
    """Changes, with their alerts and triage; experiments; and the names that were merged in."""
    for key in (each for each in series_relations() if not each.one_to_one):
        rows: QuerySet[Any] = key.model._base_manager.all()
        used = rows.filter(among(key.name, joined)).values_list(key.name, flat=True)
        for pk in set(used):
            rows.filter(**{key.name: pk}).update(**{key.name: joined[pk]})


def _rename_series(renamed: dict[int, tuple[str, Params]]) -> None:
    for ids in batched(renamed, lambda _: 1, SERIES_AT_ONCE):
        members = list(Series.objects.filter(among("id", ids)))
        for series in members:
            series.name, series.params = renamed[series.pk]
            series.key = hash_key(series.name, series.params, series.metric, series.version)
            series.case_key = case_key(series.name, series.params)
            series.label = str(series).lower()
            series.sort_key = natural_key(series.label)
        save_all(members)


def _rename_acceptances(track: Track, cases: dict[int, tuple[str, Params]]) -> None:
    own = track.project.acceptances.filter(suite=track.suite, environment=track.environment)
    acceptances = list(own.filter(among("case_key", cases)))
    for each in acceptances:
        new = cases[each.case_key]
        each.case_key, each.case = case_key(*new), format_case(*new)
    save_all(acceptances)


def _rename_failures_and_notes(track: Track, rule: KeyRule) -> None:
    """They name their case, and not a series."""
    for ids in batched(list(track.runs.values_list("id", flat=True)), lambda _: 1, RUNS_AT_ONCE):
        failures = []
        for each in Failure.objects.filter(among("run", ids)):
            old = each.name, dict(sorted(each.params.items()))
            if (new := stable_name([rule], *old)) != old:
                each.name, each.params, each.case_key = *new, case_key(*new)
                failures.append(each)
        save_all(failures)
        details = RunDetail.objects.filter(among("run", ids)).values_list("run", "notes")
        for run, stored in details:
            notes = unpack_notes(stored)
            if (stable := rename_cases([rule], notes)) != notes:
                RunDetail.objects.filter(run=run).update(notes=pack_notes(stable))
