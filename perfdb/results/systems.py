"""What a run's system info says: its hardware, and how it differs from another's."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from perfdb.results.packing import hash_key

System = dict[str, Any]

# Keys that differ between equal machines, or between two runs on one.
VOLATILE_KEYS = {"hostname", "readings", "uuid", "bus_id", "available", "mhz", "serial_identifier"}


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


def lasting_hash(system: System) -> int:
    """Equal for two runs between which `differences` finds nothing."""
    return hash_key(sorted(_facts(system))) if system else 0


def differences(before: System, after: System) -> list[Difference]:
    old, new = dict(_facts(before)), dict(_facts(after))
    keys = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    return [Difference(key, old.get(key), new.get(key)) for key in keys]


def _facts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, child in value.items():
            if name not in VOLATILE_KEYS:
                yield from _facts(child, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, child in enumerate(value):
            yield from _facts(child, f"{key}[{index}]")
    elif value is not None:
        yield key, str(value)
