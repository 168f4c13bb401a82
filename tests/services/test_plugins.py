import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import yaml
from support import OWN_MODEL, OWN_PARTS, TINY, navol, own_folder

from navol import Navigator, NavolError
from navol.policy.checkpoint import Checkpoint
from navol.policy.versions import PRETRAINED
from navol.replay.rows import from_arrow
from navol.services.training.settings import TrainSettings

BRIEF = ["--count", 1, "--seconds", 1, "--workers", 1, "--json"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a run in which every part is the user's own."""
    folder = own_folder(tmp_path_factory.mktemp("own"))
    options = "--in-process", "--steps", 1000, "--rollout.policy-share", 0
    result = navol("train", "--out", "run", *options, *TINY, *OWN_PARTS, cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder


def test_the_labeller_labels_the_driver_drives_and_the_model_learns(folder):
    shard = pa.ipc.open_file(min((folder / "run/replay").iterdir())).get_batch(0)
    rows = from_arrow(shard)
    assert np.allclose(rows["expert"][:, -1], [0.6, 0], atol=1e-3) and "paths" not in rows
    speeds, turn_rates = rows["inputs"][-8:, -2:].T
    assert not speeds.any() and np.median(turn_rates) > 0.9
    assert list(folder.glob("stepped-*"))
    assert json.loads((folder / "run/summary.json").read_text())["loss"]["regression"] < 0.05


def test_a_run_resumes_and_is_scored_only_with_its_classes_named_again(folder):
    for marker in [folder / "imported", *folder.glob("stepped-*")]:
        marker.unlink()
    refused = navol("train", "--out", "run", "--steps", 1200, cwd=folder)
    assert refused.returncode == 1 and "--labeller own_parts:Creep" in refused.stderr
    assert not (folder / "imported").exists()
    assert "Resuming" in navol("train", "--out", "run", "--steps", 1200, *OWN_PARTS, cwd=folder).stdout
    scored = navol("evaluate", "run", *OWN_MODEL, "--simulator", "own_parts:Witness", *BRIEF, cwd=folder)
    assert json.loads(scored.stdout)["episodes"] == 16 and len(list(folder.glob("stepped-*"))) == 2


def test_a_navigator_brings_any_frame_to_the_size_that_the_model_was_written_for(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    navigator = Navigator.load("run", model="regression:Regression")
    decision = navigator.step(np.full((480, 640), 2000, np.uint16), (3, 0), (0, 0, 0))
    assert decision.waypoints[-1] == pytest.approx([0.6, 0], abs=0.2)


def test_a_model_with_its_own_noise_frozen_layers_and_defaults_trains_and_drives(call, tmp_path):
    own_folder(tmp_path)
    model = ["--model", "own_parts:Noisy"]
    assert call("train", "--out", "run", "--in-process", "--steps", 500, *TINY, *model)[0] == 0
    saved = yaml.safe_load((tmp_path / "run/settings.yaml").read_text())
    assert (saved["keep_versions"], saved["learner"]["weight_decay"]) == (2, 0.5)
    navigator = Navigator.load("run", model=model[1])
    first, second = (navigator.step(np.ones((8, 8)), (3, 0), (0, 0, 0)) for _ in range(2))
    departures = np.linalg.norm(second.candidates - first.waypoints, axis=2).mean(1)
    assert second.scores == pytest.approx(-100 * departures, rel=1e-4)


def test_a_simulator_gets_the_settings_and_the_device_that_it_declares(call, tmp_path):
    own_folder(tmp_path)
    options = "evaluate", "straight", *BRIEF, "--device", "cpu", "--simulator-set", "grip=0.5"
    code, out, _ = call(*options, "--simulator", "own_parts:Slippery")
    assert code == 0 and json.loads(out)["changes"] == "grip=0.5"
    assert Path("grip-0.5-on-cpu").exists()
    assert "embedded simulator has no settings" in call(*options)[2]
    assert "no setting gripe" in call(*options, "gripe=1", "--simulator", "own_parts:Slippery")[2]
    assert TrainSettings(simulator="own_parts:Slippery").acts_on(gpus=1) and not TrainSettings().acts_on(gpus=1)


def test_a_checkpoint_labels_and_its_path_still_holds_from_another_folder(call, tmp_path, monkeypatch):
    shutil.copy(PRETRAINED, "teacher")
    assert call("train", "--out", "run", "--in-process", "--steps", 200, *TINY, "--labeller", "teacher")[0] == 0
    monkeypatch.chdir(tmp_path / "run")
    assert "Resuming" in call("train", "--out", ".", "--steps", 400)[1]


@pytest.mark.parametrize(
    "command",
    ["evaluate evil", "export evil --out x.onnx", "train --out run --init evil", "train --out run --labeller evil"],
)
def test_a_checkpoint_does_not_choose_what_is_imported(call, tmp_path, monkeypatch, command):
    monkeypatch.delitem(sys.modules, "own_parts", raising=False)
    own_folder(tmp_path)
    (tmp_path / "evil").write_bytes(Checkpoint.load(PRETRAINED).with_description(model="own_parts:Creep").to_bytes())
    code, _, errors = call(*command.split())
    assert code == 1 and "own_parts:Creep, and a file may not choose what is imported" in errors
    assert (
        "a pupil of the same --model" if "--labeller" in command else "name it with --model own_parts:Creep"
    ) in errors
    with pytest.raises(NavolError, match="may not choose what is imported"):
        Navigator.load("evil")
    assert Navigator.load("evil", model="compact").goal_kinds == ("point",)
    assert not (tmp_path / "imported").exists()


def test_nor_does_the_training_state_of_a_run_whose_settings_are_innocent(call, folder, tmp_path):
    shutil.copytree(folder / "run", tmp_path / "run")
    (tmp_path / "run/settings.yaml").write_text("in_process: true")
    assert "name it with --model regression:Regression" in call("train", "--out", "run")[2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --out run --model nowhere:Model", "cannot import the model nowhere:Model: No module named"),
        ("train --out run --model json:JSONDecoder", "is not a model: it lacks"),
        ("train --out run --labeller json:loads", "is not a class"),
        ("train --out run --driver oracle", "'oracle' is not a checkpoint, a run folder or a baseline"),
        ("train --out run --simulator json:Missing", "cannot import the simulator"),
        ("train --out run --model naver --config imitate.yaml", "learns by reinforcement"),
        ("train --out run --model naver --labeller mapper", "has no --labeller"),
        ("evaluate navol:Driver", "it lacks plan"),
        ("evaluate expert --set candidates=1", "go with a checkpoint"),
    ],
)
def test_a_wrong_name_gets_one_line(call, command, message):
    Path("imitate.yaml").write_text("reinforcement: false")
    code, _, errors = call(*command.split())
    assert code == 1 and message in errors and errors.count("\n") == 1


def test_a_driver_whose_waypoints_are_misshapen_is_told_so(folder):
    result = navol("evaluate", "own_parts:Misshapen", *BRIEF, cwd=folder)
    assert "of the shape (1, 3, 2), and they must be (1, 12, 2)" in result.stderr and result.returncode == 1
