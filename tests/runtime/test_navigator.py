import runpy
import warnings
from dataclasses import replace

import numpy as np
import pytest
from support import PLAIN, ROOT, box, eventually, floor_of, free_port

from navol import Camera, Follower, Navigator, NavolError
from navol.actors.agents import Agent
from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.rollout import Rollout
from navol.actors.training_rollout import RolloutSettings
from navol.files import write_atomically
from navol.frames import to_robot
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.planner.episodes import Episode
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.policy.versions import PRETRAINED, best_path, version_path
from navol.replay.rows import from_arrow
from navol.robot.lidar import Lidar
from navol.robot.settings import PRESETS, Robot
from navol.services.rpc.access import Listener
from navol.services.rpc.server import policy_server
from navol.services.rpc.store import PolicyStore
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Sensors

WALL = floor_of(box(0, 0, 0.2, 3), size=14)


def test_its_commands_are_those_of_evaluation():
    navigator, agent = Navigator.load("pretrained", seed=3, engine="torch"), Agent.of(Checkpoint.load(PRETRAINED))
    episodes = iter([Episode(WALL, (-2, 0.2, 1), (2, 0), 6)])
    rollout = Rollout(episodes, Robot(), agent.sensors, agent.horizon, 1, seed=3)
    driver, command = agent.new_driver(rollout), (0, 0)
    for _ in range(25):
        seen = rollout.observe()
        assert seen.command[0] == pytest.approx(command)
        command = navigator.step(seen.depth[0], seen.goal[0], seen.pose[0], velocity=seen.velocity[0]).command
        rollout.advance(driver.plan(seen))
    assert rollout.simulator.velocities[0, 0] > 0.3


def test_it_drives_round_a_wall_on_noisy_millimetres_from_an_off_centre_camera_on_another_mount():
    camera, rng = Camera(height=0.3, pitch=8, x=0.1), np.random.default_rng(0)
    simulator = EmbeddedSimulator(Robot(camera=replace(camera, horizontal_fov=95)), Sensors(720, 360, depth=True), 1)
    simulator.reset(0, WALL, (-2.0, 0.2, 0.0), camera.mount)
    fx, fy, cx, cy = simulator.observe(np.ones(1, bool)).intrinsics[0]
    navigator = Navigator.load(
        "pretrained", camera=camera, intrinsics=[[fx, 0, cx - 80.5], [0, fy, cy - 0.5], [0, 0, 1]]
    )
    for step in range(150):
        depth = simulator.observe(np.ones(1, bool)).depth[0, :, 80:]
        depth = (1000 * depth * rng.normal(1, 0.005, depth.shape) * (rng.random(depth.shape) > 0.1)).astype(np.uint16)
        goal = to_robot(simulator.poses, np.array([[2.0, 0.0]]))[0]
        decision = navigator.step(depth=depth, goal=goal, pose=simulator.poses[0], time=1.8e9 + 0.2 * step)
        if decision.stopped:
            break
        assert not simulator.step(np.array([decision.command]))[0]
        if not step:  # The wall is remembered where it is.
            scan, angles = navigator._driver.inputs["scan"][0], (np.arange(64) - 31.5) * np.pi / 32
            assert scan[27:37] * np.cos(angles[27:37]) == pytest.approx(1.87, abs=0.07)
    assert (decision.stopped, decision.command) == ("arrived", (0, 0))


def test_every_way_of_writing_depth_gives_the_same_decision():
    millimetres = np.random.default_rng(0).integers(1000, 5000, (48, 64)).astype(np.uint16)
    millimetres[::3, ::2] = 0
    metres = millimetres * np.float32(0.001)
    forms = [millimetres, millimetres.astype(">u2"), millimetres[..., None], np.asfortranarray(metres), metres.tolist()]
    forms += [np.where(metres > 0, metres, missing) for missing in (np.nan, np.inf)]
    commands = {Navigator.load("pretrained").step(**PLAIN | {"depth": form}).waypoints.tobytes() for form in forms}
    assert len(commands) == 1


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        *(({"depth": np.full((48, 64), value)}, "camera is blind") for value in (np.nan, np.inf, 0.0, 3000.0)),
        ({"depth": np.eye(64)}, "camera is blind"),
        ({"depth": None}, "camera is blind"),
        ({"goal": (np.nan, 0)}, "goal is not finite"),
        ({"pose": (0, 0, np.inf)}, "pose is not finite"),
        ({"pose": (1e300, 0, 0)}, "pose is not finite"),
        ({"goal": (1e300, 0)}, "goal is not finite"),
        ({"velocity": (np.inf, 0)}, "velocity is not finite"),
        ({"time": np.nan}, "time is not finite"),
        ({"time": 9.9}, "stale"),
        ({"time": 10.0, "now": 10.6}, "0.60 s old"),
        ({"goal": (2, 1, np.nan)}, "heading is not finite"),
        ({"tilt": (np.nan, 0)}, "tilt is not finite"),
        ({"now": 11.0}, "0.80 s old"),
        ({"goal": (0.3, -0.3)}, "arrived"),
    ],
)
def test_it_stops_says_why_and_goes_on_when_the_fault_is_over(fault, reason):
    navigator = Navigator.load("pretrained")
    assert navigator.step(**PLAIN, time=10.0).stopped is None
    decision = navigator.step(**PLAIN | {"time": 10.2} | fault)
    assert decision.command == (0, 0) and reason in decision.stopped
    assert any(navigator.step(**PLAIN, time=11.2, now=11.3).command)


@pytest.mark.parametrize(
    ("opening", "step", "message"),
    [
        ({"intrinsics": (600, 600, 320, 240)}, {}, "not those of a frame of 64 x 48"),
        ({"intrinsics": np.zeros((3, 3))}, {}, "must be above 0"),
        ({}, {"depth": np.ones((48, 64), np.uint8)}, "float metres or uint16"),
        ({"intrinsics": "wide"}, {}, "intrinsics must be numbers"),
        ({"seed": 0.5}, {}, "seed must be a whole number"),
        ({"seed": -1}, {"time": "noon"}, "time must be a number"),
        ({}, {"goal": "ahead"}, "goal must be 2 numbers"),
        ({"tolerance": 0}, {}, "tolerance must be from 0.02"),
        ({}, {"tilt": (3, 0)}, "must be in radians"),
        ({}, {"bumped": "no"}, "bumped must be True or False"),
        ({"robot": "jackal"}, {}, "has no camera"),
        ({"robot": "turtlebot4"}, {"ranges": np.ones(100_000)}, "from 16 to 16,384 numbers"),
    ],
)
def test_a_mistake_is_an_error(opening, step, message):
    with pytest.raises(NavolError, match=message):
        Navigator.load("pretrained", **opening).step(**PLAIN | step)


@pytest.mark.parametrize(
    ("opening", "message"),
    [
        ({}, None),
        ({"camera": Camera(height=0.7, pitch=10)}, None),
        ({"camera": Camera(height=1.2)}, "height is 1.2, not 0.3 to 0.75"),
        ({"intrinsics": (60, 60, 32, 24)}, "field of view is 56 degrees, not 87"),
        ({"robot": "go2"}, "length is 0.7, not 0.4"),
    ],
)
def test_it_warns_once_of_what_it_was_not_trained_for(opening, message):
    navigator = Navigator.load("pretrained", **opening)
    with warnings.catch_warnings(record=True, action="always") as said:
        navigator.step(**PLAIN), navigator.step(**PLAIN)
    assert [message in str(warning.message) for warning in said] == [True] * bool(message)


def test_a_policy_that_was_exported_for_another_robot_remembers_its_own(call):
    call("export", "pretrained", "--robot", "go2", "--out", "go2.safetensors")
    with pytest.warns(UserWarning, match="length is 0.7, not 0.4"):
        Navigator.load("go2.safetensors").step(**PLAIN)


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_it_follows_the_best_weights_of_a_service_that_starts_late_and_keeps_its_memory(tmp_path, engine):
    def publish(version, best, **settings):
        policy = Checkpoint.untrained(replace(known, version=version, settings=settings), version)
        write_atomically(version_path(tmp_path, version), policy.to_bytes())
        write_atomically(best_path(tmp_path), b'{"version": %d}' % best)
        return policy

    known, listener = Checkpoint.load(PRETRAINED).description, Listener(port=free_port())
    (tmp_path / "checkpoints").mkdir()
    with Follower(f"127.0.0.1:{listener.port}") as follower:
        navigator = Navigator.load("pretrained", weights=follower, engine=engine)
        navigator.step(**PLAIN)
        best, _ = publish(1, best=1), publish(2, best=1)
        with policy_server(listener, PolicyStore(tmp_path), dict):
            eventually(lambda: navigator.step(**PLAIN | {"pose": (0, 0, 3)}) and navigator.version == 1, 30)
            took = navigator._engine.model.weights() if engine == "torch" else navigator._engine._weights
            assert all((array == best.weights[name]).all() for name, array in took.items())
            assert navigator._driver.inputs["scan"][0, 0] < 3.1  # What it first saw is now behind it.
            publish(3, best=3, width=16)
            with pytest.warns(UserWarning, match="version 3 is not taken") as said:
                eventually(lambda: navigator.step(**PLAIN) and len(said), 30)
            assert navigator.version == 1
            publish(4, best=4)
        assert eventually(follower.newer, 5).description.version == 4  # The last, published as the service ends.


def test_the_example_reaches_its_goal_untouched(capsys):
    assert runpy.run_path(ROOT / "examples/toy_world.py")["least_gap"] > 0
    assert capsys.readouterr().out.startswith("arrived")


def test_colour_a_lidar_and_more_cameras_each_reach_the_network_in_training_and_on_a_robot():
    robot = replace(PRESETS["around"], lidar=Lidar(beams=32))
    settings = {"colour": True, "depth_size": [16, 8], "width": 16, "head_width": 16}
    policy = Checkpoint.untrained(Description("compact", settings, robot), 0)
    rows, _ = Collector(RolloutSettings(4, 2), policy, [], Backend(), 0, 0).collect()
    learner = Learner(LearnerSettings(batch_size=8, weight_decay=0), LearnerState(policy), 0)
    learner.learn(rows, 0)
    trained = learner.push().state.policy
    assert (
        from_arrow(rows)["rgb"].std() > 10
        and (trained.weights["rgb_encoder.0.weight"] != policy.weights["rgb_encoder.0.weight"]).any()
    )

    def candidates(**sensed):
        sensed = {"rgb": np.zeros((48, 64, 3), np.uint8)} | sensed
        return Navigator(trained).step(np.full((48, 64), 3.0), (2, 1), (0, 0, 0), **sensed).candidates

    nearby = {"rgb": np.full((48, 64, 3), 200, np.uint8), "ranges": np.ones(32), "more_depth": [np.ones((8, 8))] * 3}
    assert all(np.abs(candidates(**{name: value}) - candidates()).max() > 1e-5 for name, value in nearby.items())
    with pytest.raises(NavolError, match="needs a colour frame"):
        candidates(rgb=None)
