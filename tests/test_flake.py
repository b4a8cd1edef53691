"""The flake and the lock files offer what pyproject.toml asks for."""

import json
import re
import tomllib

from sandbox import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
GROUPS = PROJECT["dependency-groups"]
FLAKE = (ROOT / "flake.nix").read_text()


def names(*lists):
    return {re.match(r"[\w-]+", requirement)[0] for items in lists for requirement in items}


def nix_list(text, name):
    body = re.search(rf"{name} = (?:\w+: )?\[(.*?)\];", text, re.DOTALL)[1]
    return {word.rpartition(".")[2] for word in body.split()}


def test_both_shells_hold_what_the_smoke_test_needs():
    wanted = names(PROJECT["project"]["dependencies"], GROUPS["build"], GROUPS["test"], ["pip"])
    programs = {"cmake", "ninja"}
    assert nix_list(FLAKE, "pythonDeps") == wanted - programs - {"cuda-python"}
    assert programs <= nix_list(FLAKE, "tools")


def test_cuda_python_is_in_the_gpu_shell_only():
    cpu_part, gpu_part = FLAKE.split("gpuShell =")
    assert "cuda-python.nix" in gpu_part
    assert not re.search(r"cuda[-_.P]", cpu_part)
    wheels = re.findall(r'wheel \w+ "(\w+)"', (ROOT / "ci/nix/cuda-python.nix").read_text())
    assert sorted(wheels) == ["cuda_bindings", "cuda_core", "cuda_pathfinder"]


def test_the_package_has_the_projects_dependencies():
    package = (ROOT / "ci/nix/package.nix").read_text()
    assert nix_list(package, "dependencies") == names(PROJECT["project"]["dependencies"]) - {
        "cuda-python"
    }
    assert nix_list(package, "build-system") == names(GROUPS["build"])
    assert set(PROJECT["build-system"]["requires"]) <= set(GROUPS["build"])


def test_the_flakes_lock_belongs_to_it():
    nodes = json.loads((ROOT / "flake.lock").read_text())["nodes"]
    locked = {
        name: "{type}:{owner}/{repo}/{ref}".format(**nodes[node]["original"])
        for name, node in nodes["root"]["inputs"].items()
    }
    assert locked == dict(re.findall(r'inputs\.(\w+)\.url = "(.*?)"', FLAKE))


def test_every_development_dependency_is_locked():
    pinned = re.findall(r"^([\w-]+)==", (ROOT / "ci/constraints.txt").read_text(), re.MULTILINE)
    assert names(PROJECT["project"]["dependencies"], *GROUPS.values()) <= set(pinned)
