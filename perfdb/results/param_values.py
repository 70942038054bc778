"""The values of params, for comparisons that pair series across one."""

from collections.abc import Mapping

from django.db.models.fields.json import KT

from perfdb.projects.models import Project
from perfdb.results.models import Series

DEVICE = "device"
CPU = "cpu"


def value_of(params: Mapping[str, str], key: str) -> str | None:
    """A suite that is a command names its device only when that is not the CPU."""
    return params.get(key, CPU if key == DEVICE else None)


def has_values(params: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return all(value_of(params, key) == value for key, value in wanted.items())


def without(params: Mapping[str, str], keys: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(pair for pair in params.items() if pair[0] not in keys))


def device_values(project: Project) -> list[str]:
    """The CPU first. Empty if no series names a device."""
    series = Series.objects.filter(track__project=project, archived=False).exclude(track__branch="")
    named = set(series.values_list(KT(f"params__{DEVICE}"), flat=True).distinct())
    if not named - {None}:
        return []
    return sorted({str(name or CPU) for name in named}, key=lambda name: (name != CPU, name))
