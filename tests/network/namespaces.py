"""Two network namespaces joined by one cable, so that a test can block and lose packets without touching the host."""

import ctypes
import json
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.tools import program

SERVER_IP, VIEWER_IP = "192.0.2.1", "192.0.2.2"
SERVICE_PORT = 8080  # Nothing else is there to have taken it.
_CLONE_NEWNET = 0x40000000


def ip(*words, text=None):
    done = subprocess.run([program("ip"), *words], input=text, capture_output=True, text=True, timeout=20, check=False)
    if done.returncode:
        raise OSError(f"ip {' '.join(words)}: {done.stderr.strip()}")
    return done.stdout


def _enter(file):
    if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), _CLONE_NEWNET):  # os.setns needs Python 3.12.
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Packets(NamedTuple):
    arrived: int
    dropped: int


@dataclass(frozen=True)
class Namespace:
    name: str

    @contextmanager
    def entered(self):
        """The sockets that this thread opens meanwhile, and the programs that it starts, stay in the namespace."""
        with Path("/proc/thread-self/ns/net").open() as before, Path("/run/netns", self.name).open() as inside:
            _enter(inside)
            try:
                yield
            finally:
                _enter(before)

    @contextmanager
    def dropping(self, match):
        """Drops matching packets as they arrive, where their sender cannot tell. Gives a function that counts."""
        table = f"t{secrets.token_hex(4)}"
        rules = f"""table inet {table} {{
            chain arriving {{
                type filter hook input priority 0;
                iifname cable counter {match} counter drop
            }}
        }}"""

        def counts():
            *_, last = json.loads(self._nft("--json", "list", "table", "inet", table))["nftables"]
            return Packets(*(part["counter"]["packets"] for part in last["rule"]["expr"] if "counter" in part))

        self._nft("-f", "-", text=rules)
        try:
            yield counts
        finally:
            self._nft("delete", "table", "inet", table)

    def forward_to_loopback(self, tcp_port):
        with self.entered():
            Path("/proc/sys/net/ipv4/conf/cable/route_localnet").write_text("1")
        chain = f"type nat hook prerouting priority -100; tcp dport {tcp_port} dnat to 127.0.0.1"
        self._nft("-f", "-", text=f"table ip proxy {{\nchain arriving {{\n{chain}\n}}\n}}")

    def _nft(self, *words, text=None):
        return ip("netns", "exec", self.name, program("nft"), *words, text=text)


@dataclass(frozen=True)
class Network:
    server: Namespace
    viewer: Namespace


@contextmanager
def network():
    """Neither side has a route to anywhere but the other."""
    program("nft")
    server, viewer = (f"adheed-{side}-{secrets.token_hex(4)}" for side in ("server", "viewer"))
    with ExitStack() as stack:
        for name in (server, viewer):
            try:
                ip("netns", "add", name)
            except OSError as error:
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"network namespaces need root: {error}")
            stack.callback(ip, "netns", "delete", name)
        ip("-n", server, "link", "add", "name", "cable", "type", "veth", "peer", "name", "cable", "netns", viewer)
        for name, address in ((server, SERVER_IP), (viewer, VIEWER_IP)):
            # An IPv6 address that appeared a second later would look to Chromium like a change of network.
            steps = ["link set lo up", "link set cable addrgenmode none", f"address add {address}/24 dev cable"]
            ip("-n", name, "-batch", "-", text="\n".join([*steps, "link set cable up", ""]))
        yield Network(Namespace(server), Namespace(viewer))
