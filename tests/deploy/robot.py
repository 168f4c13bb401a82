"""navol-robot as a robot installs it, in a clean environment for each Python. `make test-robot` runs this."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import NAVOL, ROOT, TINY, navol

PYTHONS = os.environ.get("ROBOT_PYTHONS", sys.executable).split()
FOLLOW = """
import sys, time, navol, numpy
with navol.Follower(sys.argv[1]) as follower:
    navigator = navol.Navigator.load(sys.argv[2], weights=follower)
    for _ in range(300):
        decision = navigator.step(numpy.full((48, 64), 3.0), (3, 1), (0, 0, 0))
        if navigator.version == int(sys.argv[3]):
            break
        time.sleep(0.1)
print(navigator.version, len(decision.candidates), any(decision.command))
"""


def run(*command, cwd="/"):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def megabytes(folder):
    return int(run("du", "--summarize", "--block-size=1", folder).split()[0]) / 1e6


@pytest.fixture(scope="module", params=PYTHONS)
def programs(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("robot")
    run(request.param, "-m", "venv", folder)
    empty = megabytes(folder)
    run(folder / "bin/pip", "install", "--quiet", ROOT / "deploy/robot")
    assert megabytes(folder) - empty < 400
    yield folder / "bin"
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A run whose network is not that of `pretrained`, and the address at which it is served."""
    folder = tmp_path_factory.mktemp("service")
    (folder / "own.yaml").write_text("model_settings: {width: 64, blocks: 1, denoising_steps: 2, candidates: 5}")
    options = "--config", "own.yaml", "--in-process", "--steps", 1000, *TINY, "--validation.episodes", 1
    assert navol("train", "--out", "run", *options, cwd=folder).returncode == 0
    with subprocess.Popen([*NAVOL, "serve", folder / "run", "--port", "0"], stdout=subprocess.PIPE) as server:
        yield folder / "run", server.stdout.readline().decode().split()[-1]
        server.terminate()


def test_it_drives_the_example_with_no_torch_ray_or_simulator(programs):
    installed = {entry["name"].lower() for entry in json.loads(run(programs / "pip", "list", "--format", "json"))}
    assert not installed & {"torch", "ray", "embreex", "scipy", "navol"}
    assert run(programs / "python", ROOT / "examples/toy_world.py").startswith("arrived")
    run(programs / "python", "-c", "import navol; navol.Navigator.load('pretrained', robot='go2')")


def test_a_fetched_policy_drives_and_follows_its_service(programs, service, tmp_path):
    folder, address = service
    best = json.loads((folder / "checkpoints/best.json").read_text())["version"]
    run(programs / "navol", "fetch", address, "--version", best - 1, "--out", tmp_path / "policy")
    assert run(programs / "python", "-c", FOLLOW, address, tmp_path / "policy", best).split() == [
        str(best),
        "5",
        "True",
    ]
    assert "serving" in run(programs / "navol", "status", address)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("navol.Model", "needs all of navol"),
        ("navol.Navigator.load('pretrained', engine='torch')", "extra `torch`"),
        (f"navol.Navigator.load('{ROOT}/tests/released/format1/run')", "navol export POLICY"),
        ("import sys; sys.argv[1:] = ['train']; import navol.__main__", "`navol train` needs all of navol"),
    ],
)
def test_what_it_lacks_is_named(programs, code, message):
    result = subprocess.run([programs / "python", "-c", f"import navol; {code}"], cwd="/", capture_output=True)
    assert result.returncode and message in result.stderr.decode().splitlines()[-1]


def test_its_dependencies_have_wheels_for_a_64_bit_arm_computer(programs, tmp_path):
    """With any glibc up to 2.31, which is that of JetPack 5."""
    platforms = ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, 32))]
    options = "--only-binary", ":all:", "--dest", tmp_path, *(f"--platform={name}" for name in platforms)
    run(programs / "pip", "download", "--quiet", *options, ROOT / "deploy/robot")
    compiled = [wheel.name for wheel in tmp_path.iterdir() if "none-any" not in wheel.name]
    assert {"numba", "llvmlite", "onnxruntime", "grpcio"} <= {name.split("-")[0] for name in compiled}
    assert all("aarch64" in name for name in compiled)
