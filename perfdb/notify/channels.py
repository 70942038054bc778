"""What the outbox needs of a channel. A new channel is one more entry in `outbox.CHANNELS`."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from perfdb.events.models import Event
from perfdb.notify.models import Delivery
from perfdb.projects.models import Project


class ChannelDown(Exception):
    """Nothing can be sent on this channel for now. Any other error concerns one delivery."""


class Undeliverable(Exception):
    """This delivery can never succeed, so it is not retried."""


class NotTaken(Exception):
    """A receiver did not take a delivery. The message is shown to people, and holds no secret."""


class Channel(NamedTuple):
    deliveries_for: Callable[[Project, Sequence[Event]], Iterable[Delivery]]
    is_still_wanted: Callable[[Delivery], bool]
    send: Callable[[list[Delivery]], None]
