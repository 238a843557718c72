"""What deploy/ and the operator's docs name exists in the product. `deploy/check` checks the files' own syntax."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from geoatf.scoring.scorecard import Scorecard
from geoatf_stream.alerts.metrics import AlertMetrics
from geoatf_stream.cli import alerts, sink
from geoatf_stream.cli.main import build
from geoatf_stream.monitoring import Health, endpoints
from geoatf_stream.sink.service import SinkMetrics
from geoatf_stream.worker.metrics import Metrics, ScoreCollector

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
FILES = {path.relative_to(DEPLOY).as_posix(): path.read_text() for path in DEPLOY.rglob("*") if path.is_file()}
EVERYTHING = "\n".join(FILES.values())
DOCS = "\n".join(
    (ROOT / f"docs/{name}.md").read_text()
    for name in ("kafka", "failures", "operations", "deploy", "alert-service", "sink")
)
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
CLI = build()
OPTIONS = [option for command in (CLI, *CLI.commands.values()) for option in command.params]


@pytest.fixture(scope="module")
def samples():
    metrics = Metrics()
    metrics.registry.register(ScoreCollector(Scorecard(), model="geoatf-flow"))
    metrics.lag_records.labels(0)
    metrics.time_offset.labels("ahead")
    metrics.remembered.labels("live")
    metrics.takeovers.labels("new")
    services = [metrics, AlertMetrics(), SinkMetrics()]
    for service in services[1:]:
        service.lag_records.labels(0)
        service.dropped.labels("malformed")
    return [sample for service in services for family in service.registry.collect() for sample in family.samples]


def test_every_command_line_parses():
    services = yaml.safe_load(FILES["compose.yaml"])["services"].values()
    commands = [service["command"] for service in services if service["image"].startswith("geoatf")]
    commands += map(yaml.safe_load, re.findall(r"(?:args:|CMD) (\[.*\])", EVERYTHING))
    assert {name for name, *_ in commands} == {"serve", "alerts", "map", "feed", "sink"}
    for name, *args in commands:
        CLI.commands[name].make_context(name, args)


def test_every_variable_and_option_exists():
    known = {option.envvar for option in OPTIONS} | {"GEOATF_SASL_PASSWORD", "GEOATF_SSL_KEY_PASSWORD"}
    known |= {"GEOATF_WEBHOOK_TOKEN", "GEOATF_API_TOKEN"}
    assert {"GEOATF_DEVICE"} < set(re.findall(r"GEOATF_[A-Z_]+", EVERYTHING + DOCS)) <= known
    assert (
        {"--group-id"}
        < set(re.findall(r"`(--[a-z-]+)", DOCS))
        <= {name for o in OPTIONS for name in o.opts + o.secondary_opts}
    )


def test_every_metric_and_label_that_is_queried_is_exported(samples):
    panels = json.loads(FILES["grafana/dashboard.json"])["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    queries += [
        rule["expr"] for group in yaml.safe_load(FILES["prometheus/rules.yml"])["groups"] for rule in group["rules"]
    ]
    queries += re.findall(r"query: (.*)", FILES["kubernetes/autoscale/scaling.yaml"])
    selectors = re.findall(r"((?:geoatf|process)_\w+)(?:\{(.*?)\})?", " ".join(queries))
    assert len(selectors) > 40
    for name, labels in selectors:
        wanted = set(re.findall(r'(\w+)="(.*?)"', labels))
        assert any(sample.name == name and wanted <= sample.labels.items() for sample in samples), (name, labels)


def test_the_docs_list_exactly_the_metrics_that_are_exported(samples):
    exported = {re.sub("_(bucket|sum|count|created)$", "", sample.name) for sample in samples}
    documented = set(re.findall(r"`(geoatf_\w+)", DOCS))
    documented |= {f"geoatf_{each}{name}" for name in re.findall(r"`\.\.\.(_\w+)", DOCS) for each in ("alerts", "sink")}
    assert documented == {name for name in exported if name.startswith("geoatf") and f"{name}_total" not in exported}


def test_probes_and_scrapes_use_each_services_paths_and_port():
    served = {resource.canonical for resource in endpoints(Health(1, lambda: None), Metrics()).router.resources()}
    assert set(re.findall(r"(?:httpGet: \{path: |:946\d)(/\w+)", EVERYTHING)) == {"/healthz", "/readyz"} < served
    ports = {"worker": 9464, "alerts": alerts.METRICS_PORT, "sink": sink.METRICS_PORT}
    job, _ = yaml.safe_load(FILES["prometheus/prometheus.yml"])["scrape_configs"]
    assert {target["names"][0]: target["port"] for target in job["dns_sd_configs"]} == ports
    services = yaml.safe_load(FILES["compose.yaml"])["services"]
    for name in ("worker", "alerts"):
        manifest = FILES[f"kubernetes/base/{name}.yaml"]
        assert set(re.findall(r"(?:Port: |/port: \")(\d+)", manifest)) == {str(ports[name])}
        assert "livenessProbe" in manifest and f":{ports[name]}/" in services[name]["healthcheck"]["test"][-1]


def test_numba_can_write_its_cache_where_the_root_is_read_only():
    (folder,) = re.findall(r"NUMBA_CACHE_DIR=(\S+)", FILES["Dockerfile"])
    for name in ("compose.yaml", "kubernetes/base/worker.yaml", "kubernetes/base/alerts.yaml"):
        assert folder in FILES[name]


def test_versions_are_pinned_and_fit_the_project():
    pins = {canonicalize_name(name): pin for name, pin in re.findall(r"^(\S+)==(\S+)", FILES["constraints.txt"], re.M)}
    for requirement in map(Requirement, PROJECT["dependencies"]):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier
    images = re.findall(r"image: (\S+)", EVERYTHING) + re.findall(r"FROM (\S+:\S+)", EVERYTHING)
    assert all(re.search(r":v?\d+\.\d+\.\d+", image) for image in images)
    assert set(re.findall(r"geoatf:([\d.]+)", EVERYTHING)) == {PROJECT["version"]}


def test_compose_publishes_ports_on_loopback_only():
    ports = [
        port
        for service in yaml.safe_load(FILES["compose.yaml"])["services"].values()
        for port in service.get("ports", [])
    ]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
