"""Keeps the calls that a project configures, to channels and forges, off private networks.

The check is on the address that a socket is about to connect to. So it holds after name resolution
and after redirects, and for whichever HTTP library makes the call.
"""

import ipaddress
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.conf import settings

from perfdb.measure.errors import PerfdbError

# IPv6 ranges whose last 32 bits are an IPv4 address: compatible, mapped, translated and NAT64.
EMBEDS_IPV4 = [
    ipaddress.ip_network(text)
    for text in ("::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96")
]
SOCKET_EVENTS = {"socket.connect", "socket.sendto", "socket.sendmsg"}

_refused: ContextVar[list[str] | None] = ContextVar("refused", default=None)


class AddressRefused(PerfdbError):
    """A call would have gone to an address that is neither public nor allowed."""


def is_allowed(text: str) -> bool:
    """Whether an IP address is public, or listed in PERFDB_OUTBOUND_ALLOW."""
    address = ipaddress.ip_address(text.partition("%")[0])
    if any(address in network for network in settings.PERFDB_OUTBOUND_ALLOW):
        return True
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in EMBEDS_IPV4):
            return is_allowed(str(ipaddress.IPv4Address(address.packed[-4:])))
        if address.sixtofour:
            return is_allowed(str(address.sixtofour))
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


@contextmanager
def guarded() -> Iterator[None]:
    """Refuses this thread's connections to private addresses. Keep Redis and SMTP out of it.

    Raises AddressRefused if the block then fails, whatever the library made of the refusal.
    """
    refused: list[str] = []
    token = _refused.set(refused)
    try:
        yield
    except Exception:
        if not refused:
            raise
        raise AddressRefused(
            f"{refused[0]} is not a public address, and PERFDB_OUTBOUND_ALLOW does not list it"
        ) from None
    finally:
        _refused.reset(token)


def _check_socket_call(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in SOCKET_EVENTS or (refused := _refused.get()) is None or arguments[1] is None:
        return
    sock, target = arguments
    host = str(target[0] if sock.family in (socket.AF_INET, socket.AF_INET6) else target)
    try:
        allowed = is_allowed(host)
    except ValueError:
        # A path, or a name that the socket would resolve out of sight.
        allowed = False
    if not allowed:
        refused.append(host)
        # An OSError, so that the host's next address is tried.
        raise PermissionError(f"{host} is not allowed")


sys.addaudithook(_check_socket_call)
