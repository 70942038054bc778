"""What a GPU's readings around a case say of its measurement."""

from collections.abc import Sequence
from typing import Any

from perfdb.measure.document import Entry

# Each reading that is kept, with how to find the one that was worst for speed.
WORST = {
    "sm_mhz": min,
    "memory_mhz": min,
    "celsius": max,
    "watts": max,
    "power_limit_watts": min,
    "other_processes": max,
}


def add_card_states(entry: Entry, states: Sequence[dict[str, Any]]) -> None:
    """A card that was throttled or shared makes the entry `disturbed`."""
    if entry.error is not None or entry.skipped is not None:
        return
    extras = {}
    for name, worst in WORST.items():
        if known := [state[name] for state in states if state.get(name) is not None]:
            extras[f"gpu_{name}"] = worst(known)
    causes = []
    if throttles := sorted({name for state in states for name in state.get("throttled_by") or ()}):
        extras["gpu_throttled_by"] = ", ".join(throttles)
        causes.append(f"the GPU was throttled: {extras['gpu_throttled_by']}")
    if others := extras.get("gpu_other_processes"):
        causes.append(f"the GPU was shared with {others} other process{'es' * (others > 1)}")
    entry.extras, entry.warnings = entry.extras | extras, entry.warnings + causes
    entry.disturbed = entry.disturbed or bool(causes)
