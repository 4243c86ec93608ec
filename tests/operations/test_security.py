"""TLS, and what a stage demands of its callers."""

import asyncio
import datetime
import ipaddress
import json
import re
from contextlib import closing, suppress

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from adheed import logs
from adheed.errors import InputError, StageUnavailableError
from adheed.load import local
from adheed.settings import Settings
from adheed.signals.windows import pieces
from adheed.simulate.portrait import Act
from adheed.stages import client, server
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.timeline import Timeline
from tests.support import video
from tests.support.servers import bearer, free_port, offer_text
from tests.support.tools import adheed, story

SECRET, SDP = "0123456789abcdef", {"Content-Type": "application/sdp"}


def certificate(folder, name):
    """Self-signed, and so its own authority. Gives the certificate's file and the key's."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject, day = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.timedelta(1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    files, pem = (folder / f"{name}.pem", folder / f"{name}.key"), serialization.Encoding.PEM
    files[0].write_bytes(builder.add_extension(names, False).sign(key, hashes.SHA256()).public_bytes(pem))
    files[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return files


async def fault(port, **given):
    async with client.channels(Settings(stage=(f"gaze=127.0.0.1:{port}",), **given)) as remotes:
        return await client.faults(remotes)


async def test_off_loopback_a_stage_does_not_start_unguarded(tmp_path):
    cert, key = certificate(tmp_path, "stage")
    with pytest.raises(InputError, match="needs stage_secret"):
        await server.serving("gaze", None, Settings(host="0.0.0.0")).__aenter__()
    with pytest.raises(InputError, match="stage_ca and stage_cert and stage_key"):  # TLS alone lets anyone in.
        Settings(stage_cert=cert, stage_key=key)


async def test_a_stage_serves_only_its_secret_and_only_such_a_stage_is_called():
    async with server.serving("gaze", None, Settings(stage_port=0, stage_secret=SECRET)) as port:
        assert await fault(port, stage_secret=SECRET) == ""
        assert all(["stage_secret" in await fault(port, stage_secret=wrong) for wrong in (None, SECRET[::-1])])
    async with server.serving("gaze", None, Settings(stage_port=0)) as port:
        assert "stage_secret" in await fault(port, stage_secret=SECRET)
    assert await fault(free_port(), stage_secret=SECRET) == "the gaze stage does not answer (UNAVAILABLE)"


@pytest.mark.parametrize("secret", [None, SECRET])
async def test_with_a_secret_calls_cannot_be_read_on_the_way(secret):
    seen = bytearray()

    async def copy(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                seen.extend(data)
                writer.write(data)

    async def relay(reader, writer):
        their_reader, their_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, their_writer), copy(their_reader, writer))

    async with (
        server.serving("gaze", None, Settings(stage_port=0, stage_secret=secret)) as port,
        await asyncio.start_server(relay, "127.0.0.1", 0) as between,
    ):
        assert await fault(between.sockets[0].getsockname()[1], stage_secret=secret) == ""
    assert (b"yaw_degrees" in seen) == (secret is None)


async def test_with_mutual_tls_each_side_checks_the_other(tmp_path):
    stage, gateway, stranger = (certificate(tmp_path, name) for name in ("stage", "gateway", "stranger"))

    def side(ours, theirs):
        return {"stage_cert": ours[0], "stage_key": ours[1], "stage_ca": theirs[0]}

    async with server.serving("gaze", None, Settings(stage_port=0, **side(stage, gateway))) as port:
        assert await fault(port, **side(gateway, stage)) == ""
        for wrong in ({}, {"stage_secret": SECRET}, side(stranger, stage), side(gateway, stranger)):
            assert "UNAVAILABLE" in await fault(port, **wrong)


def test_http_and_grpc_over_tls_with_several_workers(tmp_path, monkeypatch):
    (cert, key), clip = certificate(tmp_path, "public"), video.viewer(tmp_path / "a.mp4", [(Act.WATCH, 1)])
    with local.service(["--workers=2", "--drain-seconds=0", f"--tls-cert={cert}", f"--tls-key={key}"]) as (served, _):
        words = "stream", clip, "--server", served.url, "--key", served.key, "--format", "jsonl"
        assert "CERTIFICATE_VERIFY_FAILED" in adheed(*words).err
        monkeypatch.setenv("SSL_CERT_FILE", str(cert))
        for via in ("grpc", "webrtc"):
            assert story(adheed(*words, "--via", via).records)[-1] == "ok"

        async def offers():
            async with served.http() as http:  # on one connection, so that a worker must pass one on
                return [await http.post("/v1/whip", content=await offer_text("video"), headers=SDP) for _ in range(2)]

        assert len({re.search(r"(\d+) typ host", answer.text)[1] for answer in asyncio.run(offers())}) == 2


async def test_a_sessions_id_follows_its_jobs_into_a_stages_log(profile, capsys, monkeypatch):
    monkeypatch.setattr("adheed.signals.registry.judge", lambda *_: 1 / 0)
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    logs.configure()
    timeline = Timeline(DeviceFacts(), profile)
    timeline.log.extend_to(5)
    async with server.serving("gaze", None, Settings(stage_port=0)) as port:
        remote = tuple(f"{name}=127.0.0.1:{port}" for name in ("gaze", "face"))
        async with client.connect(Settings(stage=remote), None) as stages:
            logs.SESSION.set("ses_1")
            with pytest.raises(StageUnavailableError):
                await stages.signals["gaze"](next(pieces(timeline, 0, 5)).window)
    lines = list(map(json.loads, capsys.readouterr().err.splitlines()))
    assert [(line["event"], line["sessions"]) for line in lines] == [("stage failed", ["ses_1"])] * 2


async def test_metrics_need_a_key_only_from_outside(start_server):
    async with start_server(public_url="https://ads.example") as served, httpx.AsyncClient(base_url=served.url) as http:
        assert (await http.get("/metrics")).status_code == 200
        for outside in ({"X-Forwarded-For": "10.0.0.1"}, {"Forwarded": "for=x"}, {"Host": "ads.example"}):
            assert (await http.get("/metrics", headers=outside)).status_code == 401
            assert (await http.get("/metrics", headers=outside | bearer(served.key))).status_code == 200
