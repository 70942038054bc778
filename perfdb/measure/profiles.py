"""Where a slowdown's time went. Jobs store these records as JSON, so their keys never change.

Every amount is a share of the old side's whole time, so the new side's add up to the slowdown.
"""

from typing import Annotated

from msgspec import Meta, Struct

from perfdb.measure import limits
from perfdb.measure.display import format_case, format_value
from perfdb.measure.document import Label, Name

MAX_LISTED = 8
MAX_FRAMES = 400
MAX_DEPTH = 32
MAX_SHARE = 1e12
NOTHING_GREW = "No function grew by more than the noise of sampling."

# The bounds also keep NaN out.
Share = Annotated[float, Meta(ge=0, le=MAX_SHARE)]


class Growth(Struct, omit_defaults=True):
    """The own time of a function, or of one line of it. It includes calls into libraries."""

    function: Label
    old: Share
    new: Share
    source: Label = ""
    """The file, relative to the checkout, and for a line its number at the new revision."""
    code: Label = ""


class FlameFrame(Struct, omit_defaults=True):
    """A function at one place in the call tree. `old` and `new` include all that it calls."""

    function: Label
    depth: Annotated[int, Meta(ge=0, lt=MAX_DEPTH)]
    old: Share
    new: Share
    source: Label = ""
    growth: Annotated[float, Meta(ge=-MAX_SHARE, le=MAX_SHARE)] = 0.0
    """Of its own time. Zero where the change could be noise."""


class ProfileDiff(Struct, omit_defaults=True):
    """The profiles of one row, compared. If there are none, `note` says why."""

    name: Name
    params: Annotated[dict[Name, str], Meta(max_length=limits.PARAMS)]
    metric: Name
    seconds: Annotated[float, Meta(gt=0, le=MAX_SHARE)] | None = None
    """The old side's time for one call. None if a whole command was profiled."""
    functions: Annotated[list[Growth], Meta(max_length=MAX_LISTED)] = []
    lines: Annotated[list[Growth], Meta(max_length=MAX_LISTED)] = []
    frames: Annotated[list[FlameFrame], Meta(max_length=MAX_FRAMES)] = []
    """Each one is followed by those that it calls."""
    note: Annotated[str, Meta(max_length=limits.NAME_CHARS)] = ""

    @property
    def label(self) -> str:
        return f"{format_case(self.name, self.params)} {self.metric}"

    @property
    def basis(self) -> str:
        if self.seconds:
            return "Times are per iteration."
        return "Times are shares of the old revision’s whole profile."

    def amount(self, share: float, *, signed: bool = False) -> str:
        text = format_value(share * self.seconds, "s") if self.seconds else f"{share:.1%}"
        return f"+{text}" if signed and share > 0 else text

    def cells(self, growth: Growth) -> dict[str, str]:
        return {
            "function": growth.function,
            "source": growth.source or "",
            "code": growth.code or "",
            "time": f"{self.amount(growth.old)} → {self.amount(growth.new)}",
            "growth": self.amount(growth.new - growth.old, signed=True),
        }

    @property
    def function_cells(self) -> list[dict[str, str]]:
        return [self.cells(each) for each in self.functions]

    @property
    def line_cells(self) -> list[dict[str, str]]:
        return [self.cells(each) for each in self.lines]
