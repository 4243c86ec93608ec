import dataclasses
import re
import subprocess

import pytest

from adheed.api import http
from adheed.settings import Settings
from tests.deploy import stacks
from tests.deploy.stacks import DEPLOY, manifest, read
from tests.support.tools import ROOT, program

ALERTS = [rule for group in read("prometheus/alerts.yaml")["groups"] for rule in group["rules"]]


@pytest.mark.parametrize("words", ["check config prometheus.yaml", "test rules alerts.test.yaml"])
def test_promtool_passes(words):
    subprocess.run([program("promtool"), *words.split()], cwd=DEPLOY / "prometheus", check=True)


def test_every_alert_is_shown_firing_and_quiet():
    tests = read("prometheus/alerts.test.yaml")["tests"]
    shown = {(case["alertname"], bool(case["exp_alerts"])) for test in tests for case in test["alert_rule_test"]}
    assert shown == {(rule["alert"], firing) for rule in ALERTS for firing in (True, False)}


def test_every_alert_links_to_its_own_runbook_entry():
    headings = re.findall(r"^### (Adheed\w+)$", (ROOT / "docs/reference/runbook.md").read_text(), re.M)
    assert {rule["alert"]: rule["annotations"]["runbook"] for rule in ALERTS} == {
        heading: f"docs/reference/runbook.md#{heading.lower()}" for heading in headings
    }


def test_every_variable_is_a_setting():
    files = [
        DEPLOY / "Dockerfile",
        *DEPLOY.rglob("*.yaml"),
        ROOT / "docs/reference/deployment.md",
        ROOT / "docs/reference/runbook.md",
    ]
    used = {name.lower() for file in files for name in re.findall(r"\bADHEED_(\w+)", file.read_text())}
    assert "stage_secret" in used
    assert used <= {one.name for one in dataclasses.fields(Settings)}


def test_the_grace_periods_outlast_the_drain(tmp_path):
    def needed(stack):
        return int(stack(tmp_path).containers["gateway"].env["ADHEED_DRAIN_SECONDS"]) + 10

    pod = manifest("Deployment", "gateway")["template"]["spec"]
    before = pod["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert pod["terminationGracePeriodSeconds"] > before + needed(stacks.kubernetes)
    assert int(read("compose.yaml")["services"]["gateway"]["stop_grace_period"].rstrip("s")) > needed(stacks.compose)


def test_the_ingress_passes_every_path_but_those_for_operations():
    (rule,) = manifest("Ingress", "adheed")["rules"]

    def passes(path):
        return any(
            path == one["path"] or (one["pathType"] == "Prefix" and path.startswith(one["path"].rstrip("/") + "/"))
            for one in rule["http"]["paths"]
        )

    app = http.application(None)
    hidden = [*http.browser_routes.media.routes, *http.analyst_routes.pages.routes]
    paths = {*app.openapi()["paths"], *(route.path for route in (*app.routes, *hidden) if hasattr(route, "path"))}
    assert {path for path in paths if not passes(path)} == {"/metrics", "/healthz", "/readyz", "/openapi.json"}
