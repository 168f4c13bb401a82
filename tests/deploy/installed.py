"""navol as users install it, in a clean environment outside the checkout. `make test-install` runs this."""

import json
import subprocess
import sys

import pytest
from support import ROOT, TINY


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_navol_trains_evaluates_and_serves(source, tmp_path):
    work, programs = tmp_path / "work", tmp_path / "venv/bin"
    for name in ("planner", "services"):  # A user's folders may have the names of ours.
        (work / name).mkdir(parents=True)
        (work / name / "__init__.py").write_text(f"raise RuntimeError('the user has a {name} too')")

    def run(*command):
        result = subprocess.run(list(map(str, command)), cwd=work, capture_output=True, text=True, timeout=1200)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    run(sys.executable, "-m", "venv", programs.parent)
    (wanted,) = (ROOT / "dist").glob("navol-*.whl") if source == "wheel" else [f"git+{ROOT.as_uri()}"]
    run(programs / "pip", "install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt", wanted)
    assert run(programs / "python", "-c", "import navol; print(navol.__file__)").startswith(str(tmp_path))

    navol = programs / "navol"
    run(navol, "train", "--out", "run", "--steps", 2000, *TINY)
    assert json.loads((work / "run/summary.json").read_text())["updates"] > 0
    assert json.loads(run(navol, "evaluate", "pretrained", "--count", 1, "--json", "--out", "scores"))["success"] > 0.85
    assert run(programs / "python", ROOT / "examples/toy_world.py").startswith("arrived")
    with subprocess.Popen([navol, "serve", "pretrained", "--port", "0"], cwd=work, stdout=subprocess.PIPE) as server:
        try:
            run(navol, "fetch", server.stdout.readline().decode().split()[-1], "--out", "fetched.safetensors")
        finally:
            server.terminate()
    assert (work / "fetched.safetensors").read_bytes() == (ROOT / "policy/pretrained.safetensors").read_bytes()
    run(navol, "export", "pretrained", "--set", "candidates=2", "--out", "policy.onnx")
