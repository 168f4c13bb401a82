import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from navdp_support import driver_of, small_policy
from support import ROOT

from navol import Navigator, NavolError
from navol.policy.checkpoint import Checkpoint, pretrained
from navol.policy.compact import Compact
from navol.policy.description import Description
from navol.policy.onnx_engine import OnnxEngine, onnxruntime
from navol.policy.torch_engine import TorchEngine
from navol.robot.settings import PRESETS
from navol.runtime.driver import PolicyDriver
from navol.runtime.export import with_graph
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import example_readings

COLOUR = {"colour": True, "route": False}
POLICIES = {
    "compact": lambda: pretrained().adapted(settings={"persistence": 0}),  # That is outside the graph.
    "navdp": lambda: small_policy(layers=1, denoising_steps=2, candidates=2),
    "naver": lambda: Checkpoint.untrained(Description("naver", {"width": 16}, PRESETS["around"]), 0),
}


def two_steps(model, count):
    pipeline, readings = Pipeline.for_model(model, count), example_readings(model.robot, model.sensors, count)
    yield pipeline.observe(readings)
    pipeline.record(np.full((count, 2), 0.2))
    yield pipeline.observe(replace(readings, goal=-readings.goal, rgb=~readings.rgb, depth=readings.depth / 2))


@pytest.mark.parametrize("name", POLICIES)
def test_an_exported_file_gives_what_the_driver_chooses_from_over_two_steps(name, call, tmp_path):
    policy = POLICIES[name]()
    (tmp_path / "policy").write_bytes(policy.to_bytes())
    code, _, errors = call("export", "policy", "--out", "policy.onnx")
    assert (code, errors) == (0, "")
    assert str(ROOT).encode() not in (tmp_path / "policy.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx", providers=["CPUExecutionProvider"])
    assert json.loads(session.get_modelmeta().custom_metadata_map["navol"])["model"] == name
    documented = {
        "compact": "scan goal velocity odometry route route_cost frustration noise > candidates scores",
        "navdp": "colour depth goal first frames noise > candidates scores next_frames",
        "naver": "inputs first state noise > candidates scores next_state",
    }
    given, returned = (side.split() for side in documented[name].split(">"))
    assert {entry.name for entry in session.get_inputs()} == set(given)
    assert [entry.name for entry in session.get_outputs()] == returned

    driver, generator = driver_of(policy, 1, seed=5), torch.Generator().manual_seed(5)
    model = driver.engine.model
    carried = {name: np.zeros(tensor.shape, "f") for name, tensor in model.initial_state(1).items()}
    for seen in two_steps(model, 1):
        plan = driver.plan(seen)
        inputs = model.network_inputs(driver.inputs) | {"noise": model.noise(1, generator)}
        inputs = {name: tensor.contiguous().numpy() for name, tensor in inputs.items()} | carried
        outputs = dict(zip(returned, session.run(None, inputs), strict=True))
        carried = {name: outputs[f"next_{name}"] for name in carried}
        assert np.abs(outputs["candidates"] - plan.candidates).max() < 1e-4
        assert np.abs(outputs["scores"] - plan.scores).max() < 1e-4


@pytest.mark.parametrize(
    "policy",
    [
        lambda: pretrained().adapted("go2"),
        lambda: with_graph(Checkpoint.untrained(Description("compact", COLOUR, PRESETS["dingo"]), 0)),
        lambda: with_graph(POLICIES["naver"]()).adapted(replace(PRESETS["around"], max_speed=0.5)),
    ],
    ids=["pretrained on another robot", "colour", "naver"],
)
def test_both_engines_make_the_same_plans_from_the_same_noise(policy):
    class TorchNoise:
        generator = torch.Generator().manual_seed(0)

        def normal(self, size):
            return theirs.engine.model.noise(size[0], self.generator).numpy()

        gumbel = normal

    ours, theirs = (PolicyDriver(kind(policy), 5, 0) for policy in [policy()] for kind in (OnnxEngine, TorchEngine))
    ours.state.generator = TorchNoise()
    for seen in two_steps(ours.engine.model, 5):
        found, expected = ours.plan(seen), theirs.plan(seen)
        assert found.candidates == pytest.approx(expected.candidates, abs=1e-4)
        assert found.scores == pytest.approx(expected.scores, abs=1e-4)
        if (remaining := theirs.estimate_remaining()) is not None:
            assert ours.estimate_remaining() == pytest.approx(remaining, abs=1e-3)


def test_an_engine_serves_batches_of_several_sizes_in_turn_and_keeps_no_result_in_its_buffers():
    shared = OnnxEngine(pretrained())
    drivers = {n: [PolicyDriver(engine, n, 0) for engine in (shared, OnnxEngine(pretrained()))] for n in (1, 3)}
    plans = [
        [driver.plan(seen) for driver in drivers[count]]
        for count in (1, 3, 1)
        for seen in two_steps(shared.model, count)
    ]
    assert all((ours.candidates == theirs.candidates).all() for ours, theirs in plans)
    assert (plans[0][0].candidates != plans[1][0].candidates).any()


def test_a_graph_is_reused_only_while_it_agrees_with_the_network(monkeypatch):
    monkeypatch.setattr("navol.runtime.export.weightless_graph", lambda step: pytest.fail("it was exported"))
    policy = Checkpoint.untrained(Description("compact", {"route_weight": 3}, PRESETS["go2"]), 1)
    assert with_graph(policy).graph == pretrained().graph
    monkeypatch.setattr(Compact, "to_actions", lambda self, paths: paths.flatten(-2))
    for changed in (policy, pretrained()):
        with pytest.raises(pytest.fail.Exception, match="it was exported"):
            with_graph(changed)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda: pretrained().adapted(settings={"candidates": 2}), "has no ONNX graph.*navol export"),
        (lambda: replace(pretrained(), graph=pretrained().graph[:999]), "cannot load the policy's graph"),
        (lambda: replace(pretrained(), weights={}), "do not fit"),
        (small_policy, "only in the torch engine"),
    ],
)
def test_what_onnxruntime_cannot_drive_is_refused_with_the_reason(policy, message):
    with pytest.raises(NavolError, match=message):
        Navigator(policy(), engine="onnx")


def test_onnxruntime_keeps_no_telemetry(tmp_path):
    code = "import navol; navol.Navigator.load('pretrained', engine='onnx')"
    subprocess.run([sys.executable, "-c", code], env={"HOME": tmp_path}, check=True)
    assert not list(tmp_path.iterdir())  # It would have stored a device identifier and a queue of events.
