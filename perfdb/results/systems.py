"""What a run's system info says: its hardware, how it differs from another's, what is public."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from perfdb.results.packing import hash_key

System = dict[str, Any]

# Keys that differ between equal machines, or between two runs on one.
PASSING = {"hostname", "readings", "uuid", "bus_id", "available", "mhz", "serial_identifier"}
PUBLIC_SECTIONS = {"platform", "cpu", "memory", "gpus", "software", "readings"}
HOST_KEY = re.compile(r"host|node|serial", re.IGNORECASE)
ADDRESS = re.compile(r"\s?<?[\w.+-]{1,64}@[\w-]{1,63}(\.[\w-]{1,63})+>?")


class Difference(NamedTuple):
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


def public_system(system: System) -> System:
    """Only known sections, since an uploader's own may hold host names and paths."""
    return {key: _without_hosts(part) for key, part in system.items() if key in PUBLIC_SECTIONS}


def public_text(text: str, *hostnames: str) -> str:
    """An author or a failure for the public: no addresses, no log after the first line, and none
    of these hosts, with or without a domain."""
    line = without_addresses(text.partition("\n")[0])
    for hostname in filter(None, hostnames):
        # The parts of an IP address mean nothing by themselves.
        name = hostname if hostname[0].isdigit() else hostname.partition(".")[0] or hostname
        line = re.sub(rf"(?i)(?<![\w-]){re.escape(name)}(\.[\w-]+)*(?![\w-])", "[host]", line)
    return line


def without_addresses(text: str) -> str:
    return ADDRESS.sub("", text)


def _without_hosts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_hosts(v) for key, v in value.items() if not HOST_KEY.search(key)}
    return [_without_hosts(item) for item in value] if isinstance(value, list) else value


def _facts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, child in value.items():
            if name not in PASSING:
                yield from _facts(child, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, child in enumerate(value):
            yield from _facts(child, f"{key}[{index}]")
    elif value is not None:
        yield key, str(value)
