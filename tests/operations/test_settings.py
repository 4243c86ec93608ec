import socket

import pytest
import redis
import typer
from typer.testing import CliRunner

from adheed.cli import configured
from adheed.errors import AdheedError, InputError
from adheed.settings import Settings, Use
from tests.support import servers
from tests.support.tools import ROOT, adheed


def read(*words, **variables):
    app, found = typer.Typer(), []

    @app.command()
    @configured.configured(Use.SERVE)
    def command(settings: Settings):
        found.append(settings)

    assert CliRunner().invoke(app, list(map(str, words)), env=variables, catch_exceptions=False).exit_code == 0
    return found[0]


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path):
    (file := tmp_path / "adheed.toml").write_text("port = 1\nworkers = 2\nmax_sessions = 3\nunsafe_store = true")
    found = read("--port", 0, ADHEED_CONFIG=str(file), ADHEED_PORT="5", ADHEED_WORKERS="6", ADHEED_UNSAFE_STORE="false")
    assert found == Settings(port=0, workers=6, max_sessions=3)
    assert read("--config", file).unsafe_store
    assert read(ADHEED_STAGE="face=f:1 gaze=g:2", ADHEED_STORE="") == Settings(stage=("face=f:1", "gaze=g:2"))


@pytest.mark.parametrize(
    "text",
    [
        'max_sessions = 9\nprovider = "cpu"\nmedia = "ads"\nstage = ["face=f:1"]',
        '\ufeffMAX-SESSIONS = "9"\r\nADHEED_PROVIDER = "CPU"\r\nmedia = "./ads"\r\nstore = ""\r\nstage = "face=f:1"',
        'max-sessions = 9\nprovider = "cpu"\nmedia = "ads/"\n[stage]\nface = "f:1"',
    ],
)
def test_a_file_as_people_write_it(tmp_path, text):
    (file := tmp_path / "adheed.toml").write_text(text)
    assert read("--config", file) == Settings(
        max_sessions=9, provider="cpu", media=tmp_path / "ads", stage=("face=f:1",)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("worker = 2", "no setting 'worker'; is it workers"),
        ("workers = 0", "from 1 to 256, not 0"),
        ('workers = "two"', "workers: Input should be a valid integer"),
        ("workers = ", "line 1|end of document"),
        ("max_sessions = 1\nmax-sessions = 2", "given twice"),
        ('tls_cert = "c.pem"', "tls_cert and tls_key must be given together"),
        ('stage_secret = "hunter2"', "^stage_secret must be 16 or more ASCII characters, with no spaces$"),
        ('turn_url = "turn:a>; x"\nturn_secret = "0123456789abcdef"', "turn_url must be like"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, text, message):
    (file := tmp_path / "adheed.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read("--config", file)


def test_the_reference_is_current():
    assert configured.reference() in (ROOT / "docs/reference/settings.md").read_text(), "run `make settings`"


@pytest.mark.parametrize(("name", "value"), [("maxmemory-policy", "allkeys-lru"), ("appendonly", "no")])
async def test_a_redis_that_would_lose_data_is_refused_unless_overridden(start_server, tmp_path, name, value):
    with servers.redis(tmp_path) as running, redis.Redis.from_url(running.url) as client:
        client.config_set(name, value)
        with pytest.raises(AdheedError, match=f"{name} .*--unsafe-store"):
            await start_server(store=running.url).__aenter__()
        async with start_server(store=running.url, unsafe_store=True) as server:
            assert (await server.get("/readyz"))["status"] == "ready"


def test_the_doctor_names_every_fault_and_passes_a_good_set_up(tmp_path):
    well = adheed("doctor", "--port", 0, "--data", tmp_path)
    assert (well.status, "FAIL" in well.out) == (0, False)
    (tmp_path / "bad.pem").write_text("not one")
    with socket.create_server(("127.0.0.1", 0)) as taken, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody, pem = f"127.0.0.1:{closed.getsockname()[1]}", tmp_path / "bad.pem"
        words = "--port", 0, "--grpc-port", taken.getsockname()[1], "--data", tmp_path, "--models", pem, "--media", pem
        more = "--store", f"redis://:hunter2@{nobody}", "--stage", f"gaze={nobody}", "--tls-cert", pem, "--tls-key", pem
        ill = adheed("doctor", *words, *more)
    failed = [line.split()[1] for line in ill.out.splitlines() if line.startswith("FAIL")]
    assert (ill.status, failed) == (1, ["weights", "provider", "ports", "tls", "store", "folders", "stages"])
    assert "hunter2" not in ill.out
