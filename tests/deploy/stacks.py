"""The Compose file and the manifests as processes. Each container gets a loopback address and folders of its own."""

import os
import random
import re
import secrets
import shutil
import socket
import subprocess
import sysconfig
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import yaml

from tests.support.tools import ROOT, program

DEPLOY = ROOT / "deploy"
PATH = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
SECRETS = {
    name: secrets.token_hex(24) for name in ("REDIS_PASSWORD", "STAGE_SECRET", "TURN_SECRET", "GRAFANA_PASSWORD")
}
SITE_HOST = "adheed.example"
HTTP = httpx.Client(trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))


@dataclass
class Container:
    words: list
    env: dict
    mounts: dict  # by place: a file or folder to copy, or a volume's name, or None for scratch space
    probes: list = field(default_factory=list)  # as Kubernetes spells them


def read(file):
    return yaml.safe_load((DEPLOY / file).read_text())


def manifests():
    files = read("kustomization.yaml")["resources"]
    found = [one for file in files for one in yaml.safe_load_all((DEPLOY / file).read_text())]
    return [item for one in found for item in one.get("items", [one])]


def manifest(kind, name):
    (found,) = (one for one in manifests() if (one["kind"], one["metadata"]["name"]) == (kind, name))
    return found["spec"]


def _in_image(image, entrypoint, words, env):
    """With what the Dockerfile adds, if it is adheed's."""
    if image != "adheed":
        return (entrypoint or []) + words, env
    text = (DEPLOY / "Dockerfile").read_text()
    own = dict(pair.split("=") for line in re.findall("^ENV (.*)", text, re.M) for pair in line.split())
    return (entrypoint or yaml.safe_load(re.search("^ENTRYPOINT (.*)", text, re.M)[1])) + words, own | env


class Stack:
    def __init__(self, folder):
        self.folder, self.containers, self.processes = folder, {}, {}
        self.network = f"127.{random.randrange(1, 255)}.{random.randrange(255)}"
        names = read("compose.yaml")["services"].keys() | {"backup"}
        self.ip = {name: f"{self.network}.{number}" for number, name in enumerate(sorted(names), 10)}
        self.public, self.stranger = f"{self.network}.100", f"{self.network}.200"
        self.hosts = {}  # as the files spell them, and what stands in for each
        # Debian's Prometheus and node exporter take these two on every address.
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            self.ports = {"9090": str(one.getsockname()[1]), "9100": str(other.getsockname()[1])}

    def local(self, name, text):
        """Only addresses, ports and paths change."""
        hosts = self.hosts | dict.fromkeys(("0.0.0.0", "127.0.0.1"), self.ip[name])
        places = {place: str(self.path(name, place)) for place in self.containers[name].mounts}
        patterns = [
            *(re.escape(host) + (r"(?=:\d)" if host[0].isalpha() else r"\b") for host in hosts),
            *(rf"(?<![\w/]){re.escape(place)}\b" for place in places),
            *(rf"\b{port}\b" for port in self.ports),
        ]
        return re.sub("|".join(patterns), lambda found: (hosts | places | self.ports)[found[0]], str(text))

    def path(self, name, place):
        source = self.containers[name].mounts[place]
        return self.folder / "volumes" / source if isinstance(source, str) else self.folder / name / place[1:]

    def url(self, name, port):
        return f"http://{self.ip[name]}:{self.local(name, port)}"

    def environment(self, name):
        """The models come from the tests' cache."""
        theirs = self.containers[name].env
        ours = {key: value for key, value in os.environ.items() if key == "ADHEED_MODELS" or "ADHEED_" not in key}
        kept = theirs.keys() - {"PATH", "HOME", "ADHEED_MODELS"}
        env = {key: self.local(name, theirs[key]) for key in kept}
        for key in kept & {"ADHEED_DATA", "ADHEED_MEDIA"} if "stage" not in self.containers[name].words else ():
            assert Path(env[key]).is_relative_to(self.folder), f"{name}: {key} is on no volume"
        return ours | env | {"PATH": PATH}

    def run(self, name, words, **more):
        """As `exec` in its container."""
        words = [self.local(name, word) for word in words]
        return subprocess.run(words, env=self.environment(name), capture_output=True, text=True, timeout=30, **more)

    def mount(self, name):
        for place, source in self.containers[name].mounts.items():
            path = self.path(name, place)
            (path.parent if isinstance(source, Path) else path).mkdir(parents=True, exist_ok=True)
            if isinstance(source, Path):
                (shutil.copytree if source.is_dir() else shutil.copy)(source, path)

    def start(self, name, *more):
        words = [self.local(name, word) for word in (*self.containers[name].words, *more)]
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(words, env=self.environment(name), stdout=log, stderr=log)

    def passes(self, name, probe):
        try:
            if "exec" in probe:
                return self.run(name, probe["exec"]["command"]).returncode == 0
            if "httpGet" in probe:
                return HTTP.get(self.url(name, probe["httpGet"]["port"]) + probe["httpGet"]["path"]).is_success
            socket.create_connection((self.ip[name], probe["tcpSocket"]["port"])).close()
            return True
        except (OSError, httpx.TransportError):
            return False

    def wait(self, name):
        deadline = time.monotonic() + 60
        for probe in self.containers[name].probes:
            while not self.passes(name, probe):
                alive = self.processes[name].poll() is None and time.monotonic() < deadline
                assert alive, f"{name} fails {probe}: {(self.folder / f'{name}.log').read_text()[-2000:]}"
                time.sleep(0.25)

    def _discover(self):
        """In place of DNS, and of waiting 15 s."""
        (file,) = (self.folder / "prometheus").rglob("prometheus.yaml")
        config = yaml.safe_load(file.read_text())
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "1s"}
        for job in config["scrape_configs"]:
            job["static_configs"] = [
                {
                    "targets": [f"{self.hosts[name]}:{self.local(name, one['port'])}"],
                    "labels": {"__meta_dns_name": name},
                }
                for one in job.pop("dns_sd_configs")
                for name in one["names"]
            ]
        file.write_text(yaml.safe_dump(config))

    @contextmanager
    def up(self):
        for name in ("redis-server", "turnserver", "prometheus"):
            program(name)
        for name in self.containers:
            self.mount(name)
        self._discover()
        more = {"redis": ["--bind", self.ip["redis"]], "coturn": ["--allow-loopback-peers"]}
        names = [name for name in self.containers if name not in ("grafana", "backup", "gateway")]
        try:
            for name in names:
                self.start(name, *more.get(name, ()))
            self.wait("redis")
            self.start("gateway")
            for name in (*names, "gateway"):
                self.wait(name)
            yield self
        finally:
            for process in reversed(self.processes.values()):
                process.terminate()
            try:
                for process in self.processes.values():
                    process.wait(30)
            finally:
                for process in self.processes.values():
                    process.kill()


def compose(folder):
    stack = Stack(folder)
    given = SECRETS | {"SITE_HOST": SITE_HOST, "PUBLIC_ADDRESS": stack.public}
    text = (DEPLOY / "compose.yaml").read_text()
    text = re.sub(r"\$\{(\w+):([?-])(.*?)\}", lambda found: given[found[1]] if found[2] == "?" else found[3], text)
    for name, service in yaml.safe_load(text)["services"].items():
        words, env = _in_image(
            service["image"], service.get("entrypoint"), service.get("command", []), service.get("environment", {})
        )
        mounts = dict.fromkeys(service["tmpfs"])
        for source, place, *_ in (volume.split(":") for volume in service.get("volumes", ())):
            mounts[place] = DEPLOY / source if source.startswith(".") else source
        probes = [{"exec": {"command": service["healthcheck"]["test"][1:]}}] if "healthcheck" in service else []
        stack.containers[name], stack.hosts[name] = Container(words, env, mounts, probes), stack.ip[name]
        if "edge" in service["networks"]:
            stack.hosts[service["networks"]["edge"]["ipv4_address"]] = stack.ip[name]
    # Nothing forwards published ports here, so the gateway names the addresses that they lead to.
    env = stack.containers["gateway"].env
    for key, name in (("ADHEED_PUBLIC_ADDRESS", "gateway"), ("ADHEED_TURN_URL", "coturn")):
        env[key] = env[key].replace(stack.public, stack.ip[name])
    return stack


def kubernetes(folder):
    stack, maps = Stack(folder), {one["name"]: one for one in read("kustomization.yaml")["configMapGenerator"]}
    stack.public = stack.ip["gateway"]
    site = dict(literal.split("=") for literal in maps["site"]["literals"])
    stack.hosts[site["TURN_HOST"]] = stack.ip["coturn"]
    stack.hosts[site["POD_ADDRESSES"]] = f"{stack.network}.1-{stack.network}.99"
    for one in manifests():
        name, spec = one["metadata"]["name"], one.get("spec", {})
        if one["kind"] == "Service":
            stack.hosts[name] = stack.ip[spec["selector"]["app"]]
        elif template := spec.get("jobTemplate", one).get("spec", {}).get("template"):
            assert template["spec"]["enableServiceLinks"] is False, "the Service adheed would set ADHEED_PORT"
            claims = {claim["metadata"]["name"]: name for claim in spec.get("volumeClaimTemplates", ())}
            pod = _pod(template["spec"], claims, maps, site, stack.ip[name])
            stack.containers[template["metadata"]["labels"]["app"]] = pod
    return stack


def _pod(spec, claims, maps, site, ip):
    (container,), env, mounts = spec["containers"], {}, {}

    def expanded(text):
        return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env[found[1]] if found[1] else "$", text)

    for one in container.get("env", ()):
        match one:
            case {"valueFrom": {"secretKeyRef": {"name": "adheed", "key": key}}}:
                env[one["name"]] = SECRETS[key]
            case {"valueFrom": {"configMapKeyRef": {"name": "site", "key": key}}}:
                env[one["name"]] = site[key]
            case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                env[one["name"]] = ip
            case _:
                env[one["name"]] = expanded(one["value"])
    volumes = {one["name"]: one for one in spec["volumes"]}
    for name, place in ((one["name"], one["mountPath"]) for one in container["volumeMounts"]):
        match volumes.get(name):
            case {"configMap": {"name": source} as config}:
                files = {Path(file).name: DEPLOY / file for file in maps[source]["files"]}
                items = config.get("items") or [{"key": key, "path": key} for key in files]
                mounts |= {f"{place}/{item['path']}": files[item["key"]] for item in items}
            case {"persistentVolumeClaim": {"claimName": claim}}:
                mounts[place] = claim
            case {"emptyDir": _}:
                mounts[place] = None
            case _:
                mounts[place] = claims[name]
    words = list(map(expanded, container.get("args", [])))
    probes = [container[key] for key in ("startupProbe", "livenessProbe", "readinessProbe") if key in container]
    return Container(*_in_image(container["image"], container.get("command"), words, env), mounts, probes)
