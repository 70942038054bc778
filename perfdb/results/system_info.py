"""What a run's system info says: its hardware, and how it differs from another's."""

from collections.abc import Collection, Iterator
from typing import Any

from msgspec import Struct

from perfdb.results.packing import hash_key

System = dict[str, Any]

# Keys that differ between equal machines, or between two runs on one.
VOLATILE_KEYS = {
    *("hostname", "readings", "uuid", "bus_id", "available", "mhz", "serial_identifier"),
    "CUDA_VISIBLE_DEVICES",
}


class Difference(Struct):
    key: str
    before: str | None
    after: str | None


def hardware(system: System) -> str:
    """The CPU and GPU models, or nothing when the run does not give them."""
    gpus = system.get("gpus")
    parts = [system.get("cpu"), *(gpus if isinstance(gpus, list) else [])]
    models = [str(part["model"]) for part in parts if isinstance(part, dict) and part.get("model")]
    return ", ".join(dict.fromkeys(models))[:500]


def stable_hash(system: System) -> int:
    """Equal for two runs between which `differences` finds nothing."""
    return hash_key(sorted(_facts(system))) if system else 0


def with_environment(system: System, environment: str) -> System:
    """Where merged environments meet in a history, the name is one more fact that changed."""
    software = system.get("software")
    facts = software if isinstance(software, dict) else {}
    return system | {"software": facts | {"environment": environment}}


def differences(before: System, after: System) -> list[Difference]:
    old, new = dict(_facts(before)), dict(_facts(after))
    keys = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    return [Difference(key, old.get(key), new.get(key)) for key in keys]


def flatten(value: Any, skip: Collection[str] = (), path: str = "") -> Iterator[tuple[str, Any]]:
    """Nested values by their dotted paths, such as `gpus[0].model`."""
    if isinstance(value, dict):
        for name in sorted(value.keys() - skip):
            yield from flatten(value[name], skip, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, child in enumerate(value):
            yield from flatten(child, skip, f"{path}[{index}]")
    elif value is not None:
        yield path, value


def _facts(system: System) -> Iterator[tuple[str, str]]:
    return ((path, str(value)) for path, value in flatten(system, VOLATILE_KEYS))
