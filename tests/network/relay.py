"""coturn, with the settings that are shipped."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from tests.network.namespaces import SERVER_IP
from tests.support.tools import ROOT, program

SECRET = "shared-with-the-relay-in-tests"
PORT = 3478
URLS = tuple(f"turn:{SERVER_IP}:{PORT}?transport={transport}" for transport in ("udp", "tcp"))


@contextmanager
def coturn(namespace, folder):
    command = [program("turnserver"), "-c", ROOT / "deploy/turnserver.conf", f"--static-auth-secret={SECRET}"]
    command += [f"--{name}={SERVER_IP}" for name in ("listening-ip", "relay-ip", "allowed-peer-ip")]
    log = folder / "log"
    with namespace.entered(), log.open("w") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out)
    try:
        for _ in range(200):
            with namespace.entered(), suppress(ConnectionRefusedError), socket.create_connection((SERVER_IP, PORT), 5):
                break
            time.sleep(0.05)
        else:
            pytest.fail(f"coturn did not start: {log.read_text()[-2000:]}")
        yield
    finally:
        process.kill()
        process.wait()
