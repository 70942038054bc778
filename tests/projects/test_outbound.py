"""The address guard. Only servers that these tests start are ever called."""

import threading
import time
from ipaddress import ip_network

import pytest
import requests

from perfdb.measure.errors import InvalidInput
from perfdb.projects.outbound import AddressRefused, guarded, is_allowed, refuse_private_host

PRIVATE = (
    "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 "
    "192.0.0.100 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 "
    "::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::1 2001::1"
)
PUBLIC = "93.184.215.14 172.32.0.1 2606:2800::1 ::ffff:93.184.215.14 64:ff9b::93.184.215.14"


def test_only_public_addresses_are_allowed_by_default():
    assert [each for each in f"{PRIVATE} {PUBLIC}".split() if is_allowed(each)] == PUBLIC.split()


def test_the_setting_allows_the_networks_that_it_lists_and_no_more(settings):
    settings.PERFDB_OUTBOUND_ALLOW = [ip_network("10.1.0.0/16"), ip_network("127.0.0.1/32")]
    allowed = [each for each in PRIVATE.split() if is_allowed(each)]
    assert allowed == ["127.0.0.1", "10.1.2.3", "::ffff:127.0.0.1"]


@pytest.mark.parametrize(
    "host", ["localhost", "a.LOCALHOST.", "10.0.0.1", "[::1]", "127.1", "2130706433", "0x7f.0.0.1"]
)
def test_an_evidently_private_host_is_refused_without_a_lookup(host):
    refuse_private_host("chat.example.com", "url")
    with pytest.raises(InvalidInput, match=r"url: .* PERFDB_OUTBOUND_ALLOW"):
        refuse_private_host(host, "url")


def test_a_name_is_judged_by_what_it_resolves_to(serve, settings):
    server = serve()
    url = server.url.replace("127.0.0.1", "localhost")
    with guarded():
        assert requests.post(url).ok
    settings.PERFDB_OUTBOUND_ALLOW = []
    with pytest.raises(AddressRefused, match="not a public address"), guarded():
        requests.post(url)
    assert len(server.asked) == 1


def test_a_redirect_to_a_private_address_is_refused(serve):
    first, second = serve(), serve("127.0.0.2")
    first.status, first.extra_headers = 307, {"Location": second.url}
    with pytest.raises(AddressRefused, match=r"127\.0\.0\.2"), guarded():
        requests.post(first.url)
    assert (len(first.asked), second.asked) == (1, [])


def test_other_threads_and_later_calls_are_left_alone(serve):
    server = serve("127.0.0.2")
    with guarded():
        thread = threading.Thread(target=requests.post, args=[server.url])
        thread.start()
        thread.join()
    requests.post(server.url)
    assert len(server.taken) == 2


def test_an_answer_that_never_ends_is_cut_off(serve):
    server, start = serve(), time.monotonic()
    server.drips = True
    with pytest.raises(TimeoutError, match=r"0\.2 seconds"), guarded(0.2):
        requests.post(server.url, timeout=5)
    assert time.monotonic() - start < 5
