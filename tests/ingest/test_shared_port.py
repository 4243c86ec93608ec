import socket
from types import SimpleNamespace

import pytest
from aioice import stun
from aiortc.rate import RateCounter
from hypothesis import given
from hypothesis import strategies as st

from adheed.ingest import aiortc_patches
from adheed.ingest.shared_port import SharedPort


@given(st.lists(st.tuples(st.integers(0, 1500), st.integers(1, 1200)), max_size=60))
def test_the_bitrate_is_aiortcs(packets):
    ours, theirs, now_ms = aiortc_patches._Bitrate(), RateCounter(1000, 8000), 5
    for wait_ms, size in packets:
        now_ms += wait_ms
        assert ours.rate(now_ms) == theirs.rate(now_ms)
        ours.add(size, now_ms)
        theirs.add(size, now_ms)
        assert ours.rate(now_ms) == theirs.rate(now_ms)


class Link:
    def __init__(self, user):
        self.user, self.password, self.addresses, self.got = user, f"{user}'s secret".encode(), set(), []

    def use(self, ours, send):
        pass

    def receive(self, data, address):
        self.got.append((data, address))


def request(user, password):
    message = stun.Message(stun.Method.BINDING, stun.Class.REQUEST)
    message.attributes["USERNAME"] = f"{user}:theirs"
    message.add_message_integrity(password)
    return bytes(message)


@pytest.fixture(scope="module")
def udp():
    with socket.socket(type=socket.SOCK_DGRAM) as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


ADDRESSES = st.tuples(st.just("127.0.0.1"), st.integers(1, 3))
CLAIMS = st.tuples(st.sampled_from("ab"), st.booleans())
DAMAGE = st.tuples(st.integers(2, 50), st.integers(1, 255)).map(
    lambda flip: bytes(byte ^ flip[1] * (n == flip[0]) for n, byte in enumerate(request("a", b"a guess")))
)


@given(st.lists(st.tuples(ADDRESSES, CLAIMS | DAMAGE | st.binary(max_size=40)), max_size=30))
def test_a_datagram_reaches_only_the_viewer_who_last_signed_from_its_address(udp, datagrams):
    port, links, owners = SharedPort(udp), {user: Link(user) for user in "ab"}, {}
    port.transport, expected = SimpleNamespace(sendto=None), {user: [] for user in links}
    for link in links.values():
        port.attach(link, "127.0.0.1")
    for address, data in datagrams:
        if isinstance(data, tuple):
            user, signed = data
            data = request(user, links[user].password if signed else b"a guess")
            if signed:
                owners[address] = user
                expected[user].append((data, address))
        elif data and address in owners and data[:2] != b"\x00\x01":
            expected[owners[address]].append((data, address))
        port.route(data, address)
    assert {user: link.got for user, link in links.items()} == expected
    for link in links.values():
        port.detach(link)
    assert not port._by_address
