import json
import math

import numpy as np
import pytest
import torch
from support import box, floor_of

from navol.actors.rollout import Rollout
from navol.planner.episodes import Episode
from navol.policy.checkpoint import Checkpoint
from navol.policy.checkpoint_file import read_tensors
from navol.policy.description import Description
from navol.policy.naver_preprocessing import SCAN_BINS
from navol.policy.torch_engine import TorchEngine
from navol.robot.settings import PRESETS
from navol.runtime.driver import PolicyDriver

AROUND = PRESETS["around"]


def test_the_commands_are_navers_28():
    assert len(AROUND.commands) == 28
    assert np.allclose(AROUND.commands[:7, 1], [0, 0.971, -0.971, 1.943, -1.943, 2.914, -2.914], atol=1e-3)
    assert np.allclose(AROUND.commands[::7], [[0, 0], [0.332, 0], [0.664, 0], [0.996, 0]])


def test_the_scan_is_of_all_four_cameras_and_the_chosen_command_is_sent_as_it_is():
    engine = TorchEngine(Checkpoint.untrained(Description("naver", {}, AROUND), 0))
    model = engine.model
    floor = floor_of(box(0, 1.6, 1, 0.2), box(-2.6, 0, 0.2, 1), radius=0.27, height=1.0)
    rollout = Rollout(iter([Episode(floor, (0, 0, 0), (4, 0), 4)]), AROUND, model.sensors, model.horizon, 1)
    ranges = 0.27 - np.log((model.new_memory(1).update(rollout.observe())["inputs"][0, :SCAN_BINS] + 1) / 3)
    assert ranges[[0, 45, 90, 135]] == pytest.approx([2.5, 6, 6, 1.5], abs=0.02)
    with torch.no_grad():
        model.action_net.bias[7 * 2 + 3] = 100
    rollout.advance(PolicyDriver(engine, 1, 0).plan(rollout.observe()))
    assert rollout.observe().command[0] == pytest.approx([0.664, 1.943], abs=1e-3)


def test_ppo_learns_resumes_and_is_scored(call, tmp_path):
    (tmp_path / "small.yaml").write_text("model_settings: {depth_size: [8, 8], width: 32}")
    options = ["--out", "run", "--model", "naver", "--config", "small.yaml", "--validation.episodes", 0]
    options += ["--rollout.environments", 32, "--rollout.chunk-steps", 8, "--learner.batch-size", 128]
    assert call("train", *options, "--steps", 512)[0] == 0
    assert "Resuming from version 2" in call("train", "--out", "run", "--steps", 4096)[1]
    header, arrays = read_tensors(tmp_path / "run/state.safetensors", "training state")
    assert arrays["optimiser/0.step"] == header["updates"] == 4096 * 4 / 128
    assert json.loads((tmp_path / "run/summary.json").read_text())["loss"]["entropy"] > 0.005 - math.log(28)
    code, out, _ = call("evaluate", "run", "--count", 1, "--seconds", 2, "--workers", 1, "--json")
    assert code == 0 and json.loads(out)["robot"] == "around"
