"""constraints.txt against pyproject.toml, and the Makefile's use of it."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def read_pins():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def test_constraints_contain_only_exact_versions():
    pins = read_pins()
    assert pins
    assert all([specifier.operator for specifier in pin.specifier] == ["=="] for pin in pins)
    assert "/" not in (ROOT / "constraints.txt").read_text()  # no URL and no path


@pytest.mark.parametrize("python_version", ["3.14", "3.15"])
def test_constraints_satisfy_every_declared_requirement(python_version):
    environment = {"python_version": python_version, "python_full_version": f"{python_version}.0"}

    def is_applicable(requirement):
        return requirement.marker is None or requirement.marker.evaluate(environment)

    versions = {
        pin.name: next(iter(pin.specifier)).version for pin in filter(is_applicable, read_pins())
    }
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [
        pyproject["build-system"]["requires"],
        pyproject["project"]["dependencies"],
        *pyproject["project"]["optional-dependencies"].values(),
        *pyproject["dependency-groups"].values(),
    ]
    for requirement in (Requirement(line) for group in groups for line in group):
        name = canonicalize_name(requirement.name)
        if name != "daskclust" and is_applicable(requirement):
            assert name in versions, f"{name} is not pinned. Run `make update-constraints`."
            assert versions[name] in requirement.specifier, requirement


def list_imported_distributions(directory):
    modules = set()
    for path in (ROOT / directory).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [x.name for x in node.names]
                modules |= {name.partition(".")[0] for name in names}
    modules -= sys.stdlib_module_names | {path.name for path in ROOT.iterdir()}
    providers = packages_distributions()
    return {canonicalize_name(providers.get(module, [module])[0]) for module in modules}


@pytest.mark.parametrize(
    ("directory", "extras"),
    [("daskclust", ["all", "polars"]), ("tests", ["all", "polars", "test"])],
)
def test_every_imported_package_is_declared(directory, extras):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *(project["optional-dependencies"][x] for x in extras)]
    declared = {canonicalize_name(Requirement(line).name) for group in groups for line in group}
    imported = list_imported_distributions(directory)
    assert "numpy" in imported
    assert imported <= declared


@pytest.mark.parametrize("changed_file", ["constraints.txt", "pyproject.toml"])
def test_make_reinstalls_after_a_requirement_change(tmp_path, changed_file):
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    file_names = ["pyproject.toml", "constraints.txt", ".venv/bin/pip", ".venv/.all"]
    for modified_time, name in enumerate(file_names, 1000):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (modified_time, modified_time))

    def get_commands():
        # An enclosing make exports its variables, such as VENV.
        environment = {"PATH": os.environ["PATH"]}
        command = ["make", "--dry-run", "demo"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert "pip install" not in get_commands()
    (tmp_path / changed_file).touch()
    assert "--constraint constraints.txt --build-constraint constraints.txt" in get_commands()
