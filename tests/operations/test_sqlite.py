import asyncio
import resource
import sqlite3
from contextlib import asynccontextmanager, closing

import grpc
import httpx
import psutil

from adheed.load import local
from adheed.server import first_key
from adheed.simulate.portrait import Act
from tests.support import servers
from tests.support.streams import event, frames
from tests.support.tools import story


@asynccontextmanager
async def service(folder):
    with local.listening("serve", "--port", 0, "--data", folder) as (process, said):
        key = first_key.read(folder)
        async with (
            httpx.AsyncClient(base_url=said["url"], headers=servers.bearer(key)) as http,
            grpc.aio.insecure_channel(f"127.0.0.1:{said['grpc_port']}") as channel,
        ):
            yield psutil.Process(process.pid), servers.Adheed(said["url"], 0, key, None, http, channel)


async def test_a_disk_that_fills_and_a_kill_leave_a_store_that_opens_with_all_that_was_confirmed(tmp_path):
    """A limit on the size of files stands in for the full disk: writes fail partway, as they would there."""
    async with service(tmp_path) as (process, api):
        study, confirmed = await api.study(), []
        session, stream = await api.session(study), api.stream()
        requests = [servers.join(session), event(0, "PLAYING", "a"), *frames([(Act.WATCH, 5)])]
        for request in requests[:22]:
            await stream.write(request)
        await stream.read()
        room = (tmp_path / "adheed.sqlite-wal").stat().st_size + 100_000
        process.rlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        for number in range(50):
            if not (answer := await api.request("POST", f"{study}/sessions", {"participant": f"q{number}"})).is_success:
                break
            confirmed.append(answer.json()["id"])
        assert (answer.status_code, answer.json()["code"]) == (503, "store_unavailable")
        process.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        for request in requests[22:]:
            await stream.write(request)
        assert [(await stream.read()).verdict.second for _ in range(3)] == [1, 2, 3]
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        await asyncio.sleep(1.5)
        writers = [
            asyncio.create_task(api.request("POST", f"{study}/sessions", {"participant": "r"})) for _ in range(40)
        ]
        await writers[5]
        process.kill()
        answers = await asyncio.gather(*writers, return_exceptions=True)
        confirmed += [answer.json()["id"] for answer in answers if isinstance(answer, httpx.Response)]
    async with service(tmp_path) as (_, api):
        assert set(confirmed) <= {one["id"] for one in (await api.get(f"{study}/sessions"))["items"]}
        await api.post(f"{session}/end", {})
        assert story((await api.get(f"{session}/verdicts"))["items"]) == ["ok"] * 5
    with closing(sqlite3.connect(tmp_path / "adheed.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
