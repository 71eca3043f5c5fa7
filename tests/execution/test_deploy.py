"""The recipes in deploy/ against their schemas. real_slurm.py runs the one for Slurm."""

import json
import os
import re
import runpy
import shutil
import subprocess
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import jsonschema
import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker

from daskclust.cli.commands import daskclust

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
SCHEMA = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskjob.yaml"


def check_command(argv):
    """Parse `argv` with the program's own parser."""
    programs = {
        "dask": {"scheduler": dask_scheduler.main, "worker": dask_worker.main},
        "daskclust": daskclust.commands,
    }
    program, name, *arguments = argv
    parsed = programs[program][name].make_context(name, arguments).params
    assert not parsed.get("preload_argv")  # where Dask puts the flags that it does not know


def test_image_is_not_root_and_compiles_the_kernels():
    lines = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line]
    copied = [path for line in lines if line[0] == "COPY" for path in line[1:-1]]
    assert copied and all((ROOT / path).exists() for path in copied)
    (user,) = (index for index, line in enumerate(lines) if line[0] == "USER")
    assert int(lines[user][1]) > 0
    (warm,) = (line[1:3] for line in lines[user:] if line[0] == "RUN")
    check_command(warm)


def test_image_uses_the_project_python_version_and_constraints():
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    python_version = (ROOT / ".python-version").read_text().strip()
    assert re.findall(r"^FROM (.+)", dockerfile, re.MULTILINE) == [f"python:{python_version}-slim"]
    assert re.search(r"^COPY .*constraints.txt .*/source/$", dockerfile, re.MULTILINE)
    installer, package = re.findall(r"pip install [^&\n]+", dockerfile)
    assert " --constraint /source/constraints.txt" in installer
    assert " --constraint /source/constraints.txt" in package
    assert " --build-constraint /source/constraints.txt" in package


def run_compose_config(file, data):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    environment = {"PATH": os.environ["PATH"], "HOME": str(data), "DATA": str(data)}
    command = ["docker-compose", "--file", file, "config", "--format", "json"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_compose_is_valid_and_publishes_only_the_dashboard_on_loopback(tmp_path):
    checked = run_compose_config(DEPLOY / "compose.yaml", tmp_path)
    assert checked.returncode == 0, checked.stderr
    services = json.loads(checked.stdout)["services"]
    assert set(services) == {"scheduler", "worker", "job"}
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [(port["host_ip"], port["target"]) for port in ports] == [("127.0.0.1", 8787)]
    build = services["scheduler"]["build"]
    assert Path(build["context"], build["dockerfile"]).samefile(DEPLOY / "Dockerfile")
    for service in services.values():
        check_command(service["command"])


def test_compose_rejects_a_misspelt_key(tmp_path):
    wrong = (DEPLOY / "compose.yaml").read_text().replace("mem_limit", "memlimit")
    (tmp_path / "compose.yaml").write_text(wrong)
    assert "memlimit" in run_compose_config(tmp_path / "compose.yaml", tmp_path).stderr


def reject_unknown_keys(schema):
    """Return `schema` with unknown keys forbidden. Kubernetes would drop them silently."""
    if "properties" in schema:
        properties = {
            name: reject_unknown_keys(part) for name, part in schema["properties"].items()
        }
        return {"additionalProperties": False, **schema, "properties": properties}
    return (
        {**schema, "items": reject_unknown_keys(schema["items"])} if "items" in schema else schema
    )


def test_daskjob_matches_the_operator_schema():
    try:
        text = distribution("dask-kubernetes").locate_file(SCHEMA).read_text()
    except PackageNotFoundError:
        pytest.skip("dask-kubernetes is not installed")
    definition = yaml.load(text, yaml.CSafeLoader)["spec"]
    (version,) = definition["versions"]
    validator = jsonschema.Draft4Validator(
        reject_unknown_keys(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    )
    job, _ = yaml.safe_load_all((DEPLOY / "daskjob.yaml").read_text())
    assert job["apiVersion"] == f"{definition['group']}/{version['name']}"
    assert job["kind"] == definition["names"]["kind"]
    validator.validate(job["spec"])
    job["spec"]["job"]["spec"]["containers"][0]["resource"] = {}
    assert not validator.is_valid(job["spec"])


def test_daskjob_has_valid_commands_and_stays_private():
    job, policy = yaml.safe_load_all((DEPLOY / "daskjob.yaml").read_text())
    cluster = job["spec"]["cluster"]["spec"]
    for pod in (job["spec"]["job"], cluster["worker"], cluster["scheduler"]):
        (container,) = pod["spec"]["containers"]
        check_command(container["args"])
        assert container["securityContext"]["runAsNonRoot"]
    service, own = (
        cluster["scheduler"]["service"],
        {"dask.org/cluster-name": job["metadata"]["name"]},
    )
    assert service["type"] == "ClusterIP"
    assert service["selector"].items() >= own.items()
    assert policy["spec"]["podSelector"]["matchLabels"] == own


def test_slurm_recipe_requests_one_process_and_listens_on_loopback(tmp_path, monkeypatch):
    pytest.importorskip("dask_jobqueue")
    monkeypatch.chdir(tmp_path)
    recipe = runpy.run_path(str(DEPLOY / "slurm.py"))
    settings = recipe["parse_arguments"](
        ["--cores", "8", "--queue", "short", "--", "cluster", "-k", "3"]
    )
    assert settings.command == ["cluster", "-k", "3"]
    with recipe["make_cluster"](settings) as cluster:
        script = cluster.job_script()
        assert cluster.scheduler_address.startswith("tls://127.0.0.1:")
        assert cluster.scheduler.http_server.address == "127.0.0.1"
    for fragment in ("--cpus-per-task=8", "--nthreads 8", "-p short", "-t 02:00:00", "--tls-key"):
        assert fragment in script
    assert "--nworkers" not in script
