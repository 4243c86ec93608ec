"""schemathesis, on the operations in the OpenAPI document."""

import asyncio
import subprocess
import sys
from pathlib import Path


async def test_no_request_gets_a_server_error(server, tmp_path, monkeypatch):
    async def send_nothing(*_):  # The fuzzer makes up addresses.
        pass

    monkeypatch.setattr("adheed.studies.webhooks.Webhooks._send", send_nothing)
    *_, study, _, session = (await server.session(await server.study())).split("/")
    (tmp_path / "schemathesis.toml").write_text(
        f'[parameters]\n"path.study" = "{study}"\n"path.session" = "{session}"\n"query.wait" = "false"\n'
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["-H", f"Authorization: Bearer {server.key}", "--checks", "not_a_server_error", "--seed", "1"]
    command += ["--max-examples", "15", "--phases", "fuzzing", "--request-timeout", "5"]
    # Deleting the study would blunt the rest, following it never ends, and test_whip.py damages real offers.
    command += ["--exclude-operation-id-regex", "^(delete_study|follow_verdicts|connect)$"]
    done = await asyncio.to_thread(subprocess.run, command, cwd=tmp_path, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout[-4000:]
    assert len((await server.get("/v1/studies"))["items"]) > 1
