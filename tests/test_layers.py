"""A folder imports only from lower floors, so nothing privileged can reach a decision."""

import ast
import subprocess
import sys
import tomllib

import pytest
from support import ROOT

FLOORS = {
    **{"navol": 1, "scenes": 2, "robot": 2, "sim": 3, "planner": 3, "policy": 3, "replay": 3},
    **{"actors": 4, "learner": 4, "evaluation": 5, "services": 6},
}


def imports_of(folder):
    for path in (ROOT / folder).rglob("*.py"):
        if path == ROOT / "navol" / "__init__.py":  # It names the public classes, lazily.
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from ((path, [*node.module.split("."), alias.name]) for alias in node.names)


@pytest.mark.parametrize("folder", FLOORS)
def test_imports_only_go_down(folder):
    for path, (top, *rest) in imports_of(folder):
        assert top != "ray" or path.parent == ROOT / "services" / "cluster", f"{path} imports Ray"
        if top == "navol":
            target = rest[0] if rest[0] in FLOORS else "navol"
            assert target == folder or FLOORS[target] < FLOORS[folder], f"{path} imports {target}"
            assert (folder, target) != ("policy", "scenes"), f"{path} could see a map"


def test_every_folder_with_code_is_installed():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT).parts for folder in FLOORS for path in (ROOT / folder).rglob("*.py")}
    assert {".".join(("navol", *parts)).replace("navol.navol", "navol") for parts in folders} == set(packages)


def test_the_navigator_loads_neither_ray_nor_a_simulator():
    code = "import navol, sys; navol.Navigator; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "navol.runtime.navigator" in loaded
    assert not {"ray", "embreex", "navol.sim", "navol.scenes", "navol.planner"} & set(loaded)
