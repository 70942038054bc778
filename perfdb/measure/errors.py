"""Errors whose message is written for the user, and is shown without a traceback."""


class PerfdbError(Exception):
    """Something could not be done, and the message says why."""


class InvalidInput(PerfdbError):
    """Input that is refused. `field` is the place in it, such as `entries[5].name` or `line 3`."""

    def __init__(self, reason: str, field: str = "") -> None:
        super().__init__(f"{field}: {reason}" if field else reason)
        self.reason = reason
        self.field = field


class TooLarge(InvalidInput):
    """Input past a size limit."""


class Conflict(InvalidInput):
    """Input that is well formed, but contradicts what is stored."""
