"""There is no Docker engine here, so the files are validated, and their commands run as plain processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import kubernetes_validate
import pytest
import trustme
from ruamel.yaml import YAML

from plumewatch.service.config import WorkerConfig
from plumewatch.service.config_file import load_config, load_part
from support.cluster import REDIS_PASSWORD
from support.processes import ROOT, free_port, running, wait_for

TOOLS, CHART = ROOT / ".tools/bin", ROOT / "deploy/helm/plumewatch"
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text().replace("\\\n", "")
PASSWORDS = {"REDIS_PASSWORD": REDIS_PASSWORD, "GRAFANA_PASSWORD": "another password"}
NEEDED = "--set", "image.repository=registry.example/plumewatch", "--set", "secret=plant"


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def compose(**environment):
    command = TOOLS / "docker-compose", "--env-file", os.devnull, "--profile", "gpu", "config", "--format", "json"
    return run(*command, cwd=ROOT, env=environment)


def installed(target, folder):
    """Runs the image's install command on what .dockerignore lets through, and gives its environment."""
    (source := folder / "source").mkdir()
    for name in re.findall("^!(.*)", (ROOT / ".dockerignore").read_text(), re.M):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    install = re.search(f"AS {target}\n.*?RUN --mount=target=/source (.*?)\n", DOCKERFILE, re.S)[1]
    path = [folder / "opt/plumewatch/bin", Path(sys.base_prefix, "bin"), TOOLS, os.defpath]
    environment = os.environ | {"PATH": os.pathsep.join(map(str, path)), "PIP_NO_COMPILE": "0", "PYTHONPATH": ""}
    result = run("sh", "-c", re.sub("/(source|opt)", rf"{folder}/\1", install), env=environment)
    assert result.returncode == 0, result.stderr
    return environment


def test_the_images_pass_hadolint_and_are_pinned_and_not_root():
    result = run(Path(sys.executable).with_name("hadolint"), ROOT / "docker/Dockerfile")
    assert result.returncode == 0, result.stdout
    assert [stage.strip().splitlines()[-1] for stage in DOCKERFILE.split("FROM base ")[1:]] == ["USER 10001"] * 2
    services, version = json.loads(compose(**PASSWORDS).stdout)["services"], _version()
    images = [service["image"] for service in services.values()] + [re.search("FROM (.*) AS base", DOCKERFILE)[1]]
    assert all(re.search(r":v?\d+\.\d+\.\d+", image) for image in images)
    assert services["plumewatch"]["image"] == f"plumewatch:{version}"
    assert YAML().load(CHART / "Chart.yaml")["appVersion"] == version


def _version():
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_compose_has_no_default_password(missing):
    result = compose(**{name: value for name, value in PASSWORDS.items() if name != missing})
    assert (result.returncode, missing in result.stderr) == (1, True)


@pytest.mark.long
def test_composes_services_install_start_and_raise_an_alert_in_prometheus(tmp_path):
    environment, services = installed("cpu", tmp_path), json.loads(compose(**PASSWORDS).stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    ports = {port: str(free_port()) for port in ("8080", "8081", "6379", "8554", "9090")}

    def local(text):
        text = re.sub(r"\b(redis|camera|plumewatch|0\.0\.0\.0)(?=:\d{4})", "127.0.0.1", text)
        text = re.sub(r"/(var/lib|etc|run)/", rf"{tmp_path}/\1/", text)
        return re.sub(rf"\b({'|'.join(ports)})\b", lambda found: ports[found[0]], text)

    def command(name):
        """With its volumes in place."""
        for volume in services[name].get("volumes", []):
            source, target = Path(volume["source"]), tmp_path / volume["target"][1:]
            for file in [] if volume["type"] != "bind" else [source] if source.is_file() else source.glob("*.*"):
                (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(local(file.read_text()))
            if volume["type"] == "volume":
                target.mkdir(parents=True, exist_ok=True)
        entry, default = (json.loads(re.search(f"^{word} (.*)", DOCKERFILE, re.M)[1]) for word in ("ENTRYPOINT", "CMD"))
        given, is_ours = services[name].get("command"), services[name]["image"].startswith("plumewatch:")
        words = services[name].get("entrypoint") or (entry + (given or default) if is_ours else given)
        return [local(word) for word in words or []]

    def options(name):
        return {"env": environment | services[name].get("environment", {}), "cwd": tmp_path}

    def is_firing():
        with suppress(httpx.TransportError, json.JSONDecodeError):
            alerts = httpx.get(local("http://127.0.0.1:9090/api/v1/alerts")).json()["data"]["alerts"]
            return ("GasLeak", "demo") in [(one["labels"]["alertname"], one["labels"].get("camera")) for one in alerts]

    for _ in range(2):
        assert run(*command("first-start"), **options("first-start")).returncode == 0
    command("prometheus")
    scraping = "--config.file=/etc/prometheus/prometheus.yml", "--web.listen-address=127.0.0.1:9090"
    with ExitStack() as stack:
        names = "camera", "worker", "plumewatch", "redis"
        processes = [stack.enter_context(running(*command(name), **options(name))) for name in names]
        stack.enter_context(running(TOOLS / "prometheus", *map(local, scraping), cwd=tmp_path))
        wait_for(is_firing, 60)
        for name in ("worker", "plumewatch"):
            assert run(*map(local, services[name]["healthcheck"]["test"][1:]), **options(name)).returncode == 0
        for process in processes:
            process.terminate()
            assert process.wait(40) == 0


@pytest.mark.long
def test_the_gpu_images_install_has_what_its_back_end_imports(tmp_path):
    result = run("python", "-c", "import plumewatch.models.device_backend", env=installed("gpu", tmp_path))
    assert result.returncode == 0, result.stderr


def test_the_chart_has_no_default_image_or_password():
    assert "image.repository" in run(TOOLS / "helm", "template", CHART, *NEEDED[2:]).stderr
    assert "REDIS_PASSWORD" in run(TOOLS / "helm", "template", CHART, *NEEDED[:2]).stderr


@pytest.mark.parametrize("everything", [False, True])
def test_the_chart_meets_the_schema_and_its_configs_load(tmp_path, monkeypatch, everything):
    values = {
        "tlsSecret": "web",
        "config": {"cameras": [{"name": "no", "url": "rtsp://192.0.2.1/a", "username": "u", "password": "0123"}]},
        "coordinator": {"serviceType": "LoadBalancer", "ports": {"modbus": 5020}},
        "workers": {"gpu": True, "config": {"precision": "fp32"}},
        "redis": {"url": "rediss://redis.example:6380/2", "caSecret": "ca"},
    }
    (tmp_path / "values.json").write_text(json.dumps(values if everything else {}))
    chosen = CHART, *NEEDED, "--values", tmp_path / "values.json"
    assert run(TOOLS / "helm", "lint", "--strict", *chosen).returncode == 0
    parts = list(YAML(typ="safe").load_all(run(TOOLS / "helm", "template", "plant", *chosen, check=True).stdout))
    for part in parts:
        kubernetes_validate.validate(part, "1.34", strict=True)
    named = {(part["kind"], part["metadata"]["name"]): part for part in parts}
    (worker,) = named["StatefulSet", "plant-worker"]["spec"]["template"]["spec"]["containers"]
    has_gpu = "nvidia.com/gpu" in worker["resources"].get("limits", {})
    assert [has_gpu, worker["image"].endswith("-gpu"), ("Service", "plant-redis") not in named] == [everything] * 3

    monkeypatch.setenv("REDIS_PASSWORD", REDIS_PASSWORD)
    trustme.CA().issue_cert("plant").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "all.pem")
    for name, text in named["Secret", "plant-config"]["stringData"].items():
        (tmp_path / name).write_text(re.sub(r"/run/\S+", str(pem), text))
    config = load_config(tmp_path / "coordinator.yml")
    assert [(camera.name, camera.given_password) for camera in config.cameras] == [("no", "0123")] * everything
    assert load_part(tmp_path / "worker.yml", WorkerConfig).backend == ("torch-cuda" if everything else "onnx-cpu")
