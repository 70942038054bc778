"""Keeps the calls that a project configures, to channels and forges, off private networks.

The check is on the address that a socket is about to connect to. So it holds after name resolution
and after redirects, and for whichever HTTP library makes the call.
"""

import ipaddress
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings

from perfdb.measure.errors import InvalidInput, PerfdbError

# IPv6 ranges whose last 32 bits are an IPv4 address: compatible, mapped, translated and NAT64.
EMBEDS_IPV4 = [
    ipaddress.ip_network(text)
    for text in ("::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96")
]
# Python takes some or all of these for public, but clouds keep their hosts' own services there.
CLOUD_INTERNAL = [ipaddress.ip_network(text) for text in ("192.0.0.0/24", "168.63.129.16/32")]
SOCKET_EVENTS = {"socket.connect", "socket.sendto", "socket.sendmsg"}


@dataclass
class _Call:
    has_limit: bool
    refused: str = ""
    timed_out: bool = False
    sockets: list[socket.socket] = field(default_factory=list)

    def cut_off(self) -> None:
        self.timed_out = True
        for each in self.sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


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
    if any(address in network for network in CLOUD_INTERNAL):
        return False
    return address.is_global and not address.is_multicast


def refuse_private_host(host: str, field: str) -> None:
    """An early error for an address that is being saved. Names are left to `guarded`, as what
    they resolve to can change."""
    host = host.strip("[]").rstrip(".").lower()
    if host == "localhost" or host.endswith(".localhost"):
        addresses = ["127.0.0.1", "::1"]
    else:
        try:
            # It also reads the short, octal and hexadecimal forms, as the resolver does.
            addresses = [socket.inet_ntoa(socket.inet_aton(host))]
        except (OSError, ValueError):
            addresses = [host]
    with suppress(ValueError):
        if not any(map(is_allowed, addresses)):
            raise InvalidInput(_refusal(host), field)


@contextmanager
def guarded(max_seconds: float | None = None) -> Iterator[None]:
    """Refuses this thread's connections to private addresses. Keep Redis and SMTP out of it.

    Raises AddressRefused if the block then fails, whatever the library made of the refusal.
    After `max_seconds` its connections are cut, and it raises TimeoutError. A library's own
    timeout is for each read, which a server that answers byte by byte never reaches.
    """
    call = _Call(has_limit=max_seconds is not None)
    token = _call.set(call)
    timer = threading.Timer(max_seconds or 0, call.cut_off)
    timer.daemon = True
    if call.has_limit:
        timer.start()
    try:
        yield
    except Exception:
        if call.refused:
            raise AddressRefused(_refusal(call.refused)) from None
        if not call.timed_out:
            raise
    finally:
        _call.reset(token)
        timer.cancel()
        for each in call.sockets:
            each.close()
    # Even if the block did not fail, as an answer that was cut short can pass for a whole one.
    if call.timed_out:
        raise TimeoutError(f"no answer within {max_seconds:g} seconds")


def _refusal(host: str) -> str:
    return f"{host} is not a public address, and PERFDB_OUTBOUND_ALLOW does not list it"


def _check_socket_call(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in SOCKET_EVENTS or (call := _call.get()) is None or arguments[1] is None:
        return
    sock, target = arguments
    host = str(target[0] if sock.family in (socket.AF_INET, socket.AF_INET6) else target)
    try:
        allowed = is_allowed(host)
    except ValueError:
        # A path, or a name that the socket would resolve out of sight.
        allowed = False
    # Where a host's next address is allowed, the refusal of the first explains no later failure.
    call.refused = "" if allowed else host
    if not allowed:
        # An OSError, so that the host's next address is tried.
        raise PermissionError(f"{host} is not allowed")
    if call.timed_out:
        raise TimeoutError
    if call.has_limit:
        # A copy, as TLS takes over the original.
        call.sockets.append(socket.fromfd(sock.fileno(), sock.family, sock.type))


sys.addaudithook(_check_socket_call)
