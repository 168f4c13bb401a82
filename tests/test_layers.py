"""A folder imports only from lower layers, and nothing that a robot runs can see a map."""

import ast
import subprocess
import sys
import tomllib

import pytest
from support import ROOT

LAYERS = {
    **{"navol": 1, "scenes": 2, "robot": 2, "mapping": 3, "sim": 4, "planner": 4, "policy": 4, "replay": 4},
    **{"runtime": 5, "actors": 6, "learner": 6, "evaluation": 7, "services": 8},
}
ON_THE_ROBOT = {"navol", "robot", "mapping", "policy", "runtime"}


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


@pytest.mark.parametrize("folder", LAYERS)
def test_imports_only_go_down(folder):
    for path, (top, *rest) in imports_of(folder):
        assert top != "ray" or path.parent == ROOT / "services" / "cluster", f"{path} imports Ray"
        assert top != "torch" or folder not in ON_THE_ROBOT - {"policy"}, f"{path} imports torch"
        if top == "navol":
            target = rest[0] if rest[0] in LAYERS else "navol"
            assert target == folder or LAYERS[target] < LAYERS[folder], f"{path} imports {target}"
            assert folder not in ON_THE_ROBOT or target in ON_THE_ROBOT, f"{path} could see a map"


def test_every_folder_with_code_is_installed():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT).parts for folder in LAYERS for path in (ROOT / folder).rglob("*.py")}
    assert {".".join(("navol", *parts)).replace("navol.navol", "navol") for parts in folders} == set(packages)


def test_a_robot_loads_neither_torch_nor_ray_nor_a_simulator():
    code = "import navol, sys; navol.Follower; navol.Navigator.load('pretrained'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.split(".")[1] for name in loaded if name.startswith("navol.")} & set(LAYERS) == ON_THE_ROBOT - {
        "navol"
    }
    assert not {"torch", "ray", "embreex", "diffusers", "transformers"} & set(loaded)
