import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from navdp_support import random_frames, small_policy
from support import ROOT

from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.policy.versions import PRETRAINED
from navol.robot.settings import PRESETS
from navol.runtime.pipeline import PolicyDriver

POLICIES = {
    "compact": lambda: Checkpoint.load(PRETRAINED),
    "navdp": lambda: small_policy(layers=1, denoising_steps=2, candidates=2),
    "naver": lambda: Checkpoint.untrained(Description("naver", {"width": 16}, PRESETS["around"]), 0),
}


@pytest.mark.parametrize("name", POLICIES)
def test_onnxruntime_gives_what_the_driver_chooses_from_over_two_steps(name, call, tmp_path):
    policy = POLICIES[name]()
    (tmp_path / "policy").write_bytes(policy.to_bytes())
    code, _, errors = call("export", "policy", "--out", "policy.onnx")
    assert (code, errors) == (0, "")
    assert str(ROOT).encode() not in (tmp_path / "policy.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx", providers=["CPUExecutionProvider"])
    assert json.loads(session.get_modelmeta().custom_metadata_map["navol"])["model"] == name

    model, generator, carried = policy.model(), torch.Generator().manual_seed(5), {}
    model.persistence = 0.0  # It is outside the graph.
    driver = PolicyDriver(model, 1, seed=5)
    for step in range(2):
        rgb, depth = random_frames(1, step, model.sensors.height, model.sensors.width)
        seen = replace(model.example(), rgb=rgb, depth=np.float32(depth), goal=np.array([[2.0 - 5 * step, -1.5]]))
        seen = replace(seen, first=np.array([not step]))
        plan = driver.plan(seen)
        with torch.no_grad():
            inputs = {name: tensor.numpy() for name, tensor in model.graph_inputs(seen).items()}
        inputs |= {name: column.astype("f") for name, column in driver.features.items() if name in inputs}
        inputs |= carried | {"noise": model.noise(1, generator).contiguous().numpy()}
        outputs = dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True))
        carried = {name.removeprefix("next_"): value for name, value in outputs.items() if name.startswith("next_")}
        assert np.abs(outputs["candidates"] - plan.candidates).max() < 1e-4
        assert np.abs(outputs["scores"] - plan.scores).max() < 1e-4
