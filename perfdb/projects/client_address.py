"""The visitor's network address, which a reverse proxy hides behind its own."""

import ipaddress
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def client_address(request: HttpRequest) -> str:
    """For counting attempts. One visitor commonly holds a whole /64 of IPv6."""
    address = peer = _parse(request.META.get("REMOTE_ADDR") or "")
    # Each proxy appends the address that it saw. The visitor can invent those before them.
    forwarded = request.headers.get("X-Forwarded-For", "").split(",")
    if proxies := _count_proxies(peer):
        address = _parse(forwarded[-min(proxies, len(forwarded))]) or peer
    if isinstance(address, ipaddress.IPv6Address):
        return str(ipaddress.ip_network((address, 64), strict=False).network_address)
    return str(address or "0.0.0.0")


def _count_proxies(peer: Address | None) -> int:
    """Unless it is stated, one is assumed only where the request cannot have come directly."""
    if settings.PERFDB_PROXIES is not None:
        return int(settings.PERFDB_PROXIES)
    if peer is None or peer.is_global:
        return 0
    url = urlsplit(settings.PERFDB_URL)
    host = _parse(url.hostname or "")
    is_local = url.hostname == "localhost" or (host is not None and host.is_loopback)
    # The service itself speaks no TLS.
    return int(url.scheme == "https" or (peer.is_loopback and not is_local))


def _parse(text: str) -> Address | None:
    text = text.strip()
    # Some proxies add the port.
    if text.startswith("[") or text.count(":") == 1:
        text = text.rpartition(":")[0].strip("[]")
    try:
        address = ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
