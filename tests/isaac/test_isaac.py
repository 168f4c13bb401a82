"""The real Isaac Lab, with Newton and Warp. `make test-isaac` runs these."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from live_run import LiveRun
from support import ROOT, box, floor_of, navol

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.conditions import Conditions
from navol.actors.rollout import Rollout
from navol.actors.training_rollout import RolloutSettings
from navol.errors import NavolError
from navol.evaluation.suites import draw
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.robot.settings import PRESETS, Robot
from navol.runtime.pipeline import Pipeline
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import generate
from navol.scenes.readers.files import read_scene
from navol.sim.isaac import launch
from navol.sim.isaac.settings import IsaacSettings
from navol.sim.isaac.simulator import IsaacSimulator
from navol.sim.startup_check import check_simulator
from navol.types import ALL_DEPTH, Footprint, Horizon, Sensors

pytestmark = pytest.mark.skipif(not find_spec("isaaclab"), reason="needs Isaac Lab: make test-isaac")
ISAAC = Backend("isaac")


def test_both_simulators_see_the_same_small_house(data):
    floor = Floor(read_scene(data / "scenes/small_house/small_house.glb"), Footprint())
    rng, frames = np.random.default_rng(0), []
    views = [(episode.start, (rng.uniform(0.3, 1.2), rng.uniform(-0.2, 0.4))) for episode in draw(floor, 16, 0)]
    for backend in (Backend(), ISAAC):
        simulator = backend.new_simulator(Robot(), Sensors(64, 64, depth=True, colour=True), len(views))
        for slot, view in enumerate(views):
            simulator.reset(slot, floor, *view)
        simulator.step(np.zeros((len(views), 2)))
        frames.append(simulator.observe(np.ones(len(views), bool)))
    (depth, rgb, *_), (isaac_depth, isaac_rgb, *_) = frames
    agreement = (np.abs(depth - isaac_depth) <= 0.02).mean()
    print(f"{agreement:.2%} of the pixels agree")
    assert (depth > 0).mean() > 0.7 and agreement >= 0.95
    assert (np.abs(frames[0].rgb_depth - frames[1].rgb_depth) <= 0.02).mean() >= 0.95
    hues = [(frame / frame.sum(3, keepdims=True).clip(1))[depth > 0] for frame in (rgb, isaac_rgb)]  # Lights differ.
    assert np.corrcoef(hues[0][:, 0], hues[1][:, 0])[0, 1] > 0.8


def test_a_building_is_written_once_for_its_content_and_refers_to_nothing_outside():
    launch.launch(IsaacSettings(), "cpu")
    from pxr import UsdUtils

    from navol.sim.isaac.building import building_usd

    path = building_usd(floor_of(box(1, 1, 1, 1)))
    written = path.stat().st_mtime_ns
    assert building_usd(floor_of(box(1, 1, 1, 1))).stat().st_mtime_ns == written
    assert building_usd(floor_of(box(1, 1, 1, 1)._replace(finish=5))) != path
    _, textures, missing = UsdUtils.ComputeAllDependencies(str(path))
    assert textures and not missing and all(texture.startswith(str(path.parent)) for texture in textures)


def test_the_start_up_check_refuses_isaac_labs_own_default_contacts(monkeypatch):
    launch.launch(IsaacSettings(), "cpu")
    from isaaclab_newton.physics import NewtonCfg

    monkeypatch.setattr("navol.sim.isaac.layout.physics_config", lambda *_: NewtonCfg(use_cuda_graph=False))
    with pytest.raises(NavolError, match="failed its start-up check"):
        check_simulator(lambda *given: IsaacSimulator(*given, IsaacSettings(), "cpu"), Robot(), Sensors(), "Isaac")


def test_an_actor_rotates_its_scenes_with_one_new_world_for_each_set():
    policy = Checkpoint.untrained(Description("compact", {"depth_size": [16, 8]}, Robot()), 0)
    settings = RolloutSettings(32, 30, policy_share=0, scenes_at_once=2, episodes_per_scene=32)
    collector, scenes = Collector(settings, policy, [], ISAAC, 0, 0), set()
    while len(scenes) < 4:
        rows, report = collector.collect()
        scenes |= set(rows["scene"].to_pylist())
    assert report.trajectories > 3 and collector._rollout.simulator.builds <= 2


def test_the_configs_of_physx_and_rtx_are_valid_and_ask_for_isaac_sim():
    """As far as that path can be followed without Isaac Sim."""
    launch.launch(IsaacSettings(), "cpu")
    from isaaclab.app.sim_launcher import validate_launch
    from isaaclab.utils import validate

    from navol.sim.isaac.layout import Layout, View

    settings = IsaacSettings("physx", "rtx")
    layout = Layout(
        [floor_of()],
        Robot(),
        {"main": View(Robot().camera, Sensors(8, 8, True, True), Robot().camera.intrinsics(8, 8))},
        2,
        settings,
        "cuda:0",
    )
    validate(layout.scene)
    scan, _ = validate_launch(layout, {})
    assert scan.has_kit_physics and scan.has_kit_camera


def test_nothing_of_omniverse_is_loaded_and_no_address_is_contacted(tmp_path):
    code = """
import sys
sys.addaudithook(lambda event, given: event in ("socket.connect", "socket.getaddrinfo") and print(given))
from navol.actors.backend import *
Backend("isaac").new_simulator(Robot(), Sensors(colour=True), 1)
print("loaded", *[name for name in sys.modules if name.split(".")[0] in ("omni", "carb", "isaacsim")])
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path)
    assert result.stdout == "loaded\n", result.stdout + result.stderr


def test_a_policy_from_the_embedded_simulator_drives_in_isaac(data):
    arguments = [
        "evaluate",
        "pretrained",
        "--scenes",
        data / "scenes/small_house",
        "--count",
        12,
        "--seconds",
        30,
        "--json",
    ]
    embedded, isaac = (json.loads(navol(*arguments, "--simulator", name).stdout) for name in ("embedded", "isaac"))
    assert isaac["success"] >= embedded["success"] - 0.1 > 0.7


def test_the_doctor_passes_isaac():
    result = navol("doctor")
    assert result.returncode == 0 and re.search("^ok +Isaac", result.stdout, re.MULTILINE), result.stdout


def test_the_gpu_nodes_config_trains_on_cpus_and_serves_its_policy(tmp_path):
    options = ["--config", ROOT / "configs/gpu-node.yaml", "--device", "cpu", "--actors", 1, "--replay.megabytes", 16]
    options += ["--rollout.environments", 8, "--rollout.chunk-steps", 16, "--rollout.scenes-at-once", 2]
    options += ["--learner.batch-size", 16, "--learner.push-updates", 20, "--validation.episodes", 0]
    run = LiveRun(tmp_path / "run", *options)
    try:
        run.until(lambda status: status["policy_version"] >= 3 and status["replay_rows"] > 0, seconds=600)
        assert len(run.processes("ray::LearnerActor")) == 2
        assert any("/warp/" in file.path for file in run.processes("ray::RolloutActor")[0].memory_maps())
        assert navol("fetch", run.address, "--out", tmp_path / "policy").returncode == 0
        assert Checkpoint.load(tmp_path / "policy").description.version >= 3
        assert not any(run.status()["restarts"].values())
        run.interrupt()
        assert run.process.wait(120) == 130, run.log.read_text()
    finally:
        run.close()


@pytest.mark.parametrize("name", ["turtlebot4", "jackal"])
def test_both_simulators_give_the_same_faulty_readings_for_a_seed(name, monkeypatch):
    monkeypatch.setattr(Pipeline, "observe", lambda _, readings: readings)
    robot, conditions = PRESETS[name], Conditions(share=1, field_of_view=0)  # Warp has one lens for all robots.
    episodes, readings = draw(Floor(generate(1), robot.footprint), 8, 0), []
    for backend in (Backend(), ISAAC):
        rollout = Rollout(iter(episodes), robot, ALL_DEPTH, Horizon(), 8, backend, conditions=conditions)
        rollout.step(np.zeros((8, 2)))
        readings.append(rollout.observe())
    embedded, isaac = readings
    assert np.isclose(embedded.ranges, isaac.ranges, atol=0.02).mean() > 0.95
    if robot.camera:
        assert embedded.depth.any() and np.isclose(embedded.depth, isaac.depth, atol=0.02).mean() > 0.95
    else:
        assert isaac.depth is None
