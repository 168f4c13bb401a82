"""What users stored with a released navol opens whole.

format1/ was written by commit 9f58576, and is never written again: `navol train` with a tiny model in lab.yaml, then
`navol evaluate run --scenes lab.yaml --seconds 1 --protocol navdp --out scores`.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from navol import Navigator
from navol.policy.checkpoint import Checkpoint, pretrained
from navol.policy.checkpoint_file import read_tensors
from navol.policy.versions import best_version, recorded_digests, stored_versions, version_path
from navol.services.rpc.store import PolicyStore
from navol.settings import plain

EVALUATE = ["evaluate", "run", "--scenes", "lab.yaml", "--seconds", 1, "--protocol", "navdp", "--workers", 1]


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format1"), tmp_path, dirs_exist_ok=True) / "run"


def read_json(path):
    return json.loads(path.read_text())


def test_a_checkpoint_keeps_its_weights_is_served_and_drives(run):
    file = version_path(run, 4)
    weights = Checkpoint.load(file).model().weights()
    for name, array in safetensors.numpy.load_file(file).items():
        assert (weights[name.replace("odometer", "distance_head")] == array).all()
    assert [(version.number, version.best) for version in PolicyStore(run).versions()] == [(3, False), (4, True)]
    decision = Navigator.load(file).step(depth=np.full((48, 87), 3.0), goal=(3, 0), pose=(0, 0, 0))
    assert decision.stopped is None and np.isfinite(decision.command).all()


def test_a_run_resumes_with_its_state_shards_and_settings(call, run):
    before, published = read_json(run / "summary.json"), version_path(run, 4).read_bytes()
    assert "spent its budget" in call("train", "--out", run, "--scenes", "lab.yaml")[1]
    assert version_path(run, 4).read_bytes() == published and set(recorded_digests(run)) == {3, 4}
    code, out, errors = call("train", "--out", run, "--scenes", "lab.yaml", "--steps", 96)
    assert code == 0 and "Resuming from version 4" in out, errors
    after = read_json(run / "summary.json")
    assert (before["replay_rows"], after["replay_rows"], after["labelled_steps"]) == (64, 96, 96)
    assert read_tensors(run / "state.safetensors", "training state")[1]["optimiser/0.step"] == after["updates"] == 60
    assert after["state"] == "finished" and best_version(run)["version"] in stored_versions(run)
    subprocess.run(["sha256sum", "--check", "--strict", "SHA256SUMS"], cwd=run / "checkpoints", check=True)


def test_a_run_that_has_no_digests_is_repaired_and_keeps_its_scenes(call, run, tmp_path):
    weights, file = Checkpoint.load(run).weights, version_path(run, 4)
    file.write_bytes(file.read_bytes()[:-1])
    assert "damaged" in call(*EVALUATE)[2]
    assert call("train", "--out", run, "--scenes", "lab.yaml")[0] == 0
    assert all((array == weights[name]).all() for name, array in Checkpoint.load(file).weights.items())
    (tmp_path / "lab.yaml").write_text((tmp_path / "lab.yaml").read_text().replace("0.1\n", "0.11\n"))
    assert "other scenes" in call("train", "--out", run, "--scenes", "lab.yaml")[2]


def test_an_evaluation_compares_with_a_new_one_and_is_replaced_by_one(call, run, tmp_path):
    assert call(*EVALUATE, "--out", "new")[0] == 0
    old, new = json.loads(call("compare", "scores", "new", "--json")[1])["groups"]
    assert (old["name"], old["episodes"], new["name"], new["changes"]["success"]["mean"]) == ("run", 3, "run, v4", 0)
    assert call(*EVALUATE, "--out", "scores")[0] == 0 and read_json(tmp_path / "scores/scores.json")["version"] == 4


def test_a_checkpoint_with_the_default_settings_drives_without_torch(tmp_path):
    weights = {
        n.replace("distance_head", "odometer"): a for n, a in pretrained().weights.items() if "diffusion" not in n
    }
    header = {"kind": "policy", "format": 1, **plain(pretrained().description)}
    safetensors.numpy.save_file(weights, tmp_path / "old", {"navol": json.dumps(header)})
    code = "import navol, sys; navol.Navigator.load(sys.argv[1]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "old"], check=True)


def test_a_trained_run_scores_as_it_did_and_resumes(call, data, tmp_path):
    shutil.copytree(data / "stored", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    assert call("evaluate", "run", "--count", 3, "--workers", 1, "--out", "new", "--no-report")[0] == 0
    old, new = json.loads(call("compare", "scores", "new", "--json")[1])["groups"]
    assert new["success"] >= 0.95 and new["spl"] == pytest.approx(old["spl"], abs=0.04)
    assert call("train", "--out", "run", "--steps", 24_500)[0] == 0
    assert read_json(tmp_path / "run/summary.json")["policy_version"] > 5
