from dataclasses import replace

import numpy as np
import pytest
from support import box, floor_of

from navol import Navigator, NavolError
from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.frames import to_robot
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.policy.checkpoint import Checkpoint, Description
from navol.replay.rows import from_arrow
from navol.robot.lidar import Lidar
from navol.robot.settings import PRESETS
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Sensors


def test_a_navigator_drives_round_a_wall_on_millimetre_frames():
    navigator = Navigator.load("pretrained")
    simulator = EmbeddedSimulator(navigator.robot, Sensors(160, 120, depth=True), 1)
    simulator.reset(0, floor_of(box(0, 0, 0.2, 3), size=14), (-2.0, 0.2, 0.0), navigator.robot.camera.mount)
    for _ in range(150):
        depth = (1000 * simulator.observe(np.ones(1, bool))[0][0]).astype(np.uint16)
        goal = to_robot(simulator.poses, np.array([[2.0, 0.0]]))[0]
        decision = navigator.step(depth=depth, goal=goal, pose=simulator.poses[0])
        if decision.stopped:
            break
        assert (decision.waypoints == decision.candidates[decision.scores.argmax()]).all()
        assert not simulator.step(np.array([decision.command]))[0]
    assert (decision.stopped, decision.command) == ("arrived", (0, 0))


@pytest.mark.parametrize(
    ("depth", "goal", "reason"),
    [(np.nan, 3, "blank"), (np.inf, 3, "blank"), (0.0, 3, "blank"), (2.0, np.nan, "not finite")],
)
def test_a_navigator_stops_when_it_cannot_tell_where_to_go(depth, goal, reason):
    decision = Navigator.load("pretrained").step(depth=np.full((48, 64), depth), goal=(goal, 0), pose=(0, 0, 0))
    assert decision.command == (0, 0) and reason in decision.stopped


def test_colour_a_lidar_and_more_cameras_each_reach_the_network_in_training_and_on_a_robot():
    robot = replace(PRESETS["around"], lidar=Lidar(beams=32))
    settings = {"colour": True, "depth_size": [16, 8], "width": 16, "head_width": 16}
    policy = Checkpoint.untrained(Description("compact", settings, robot), 0)
    rows, _ = Collector(RolloutSettings(4, 2), policy, [], Backend(), 0, 0).collect()
    learner = Learner(LearnerSettings(batch_size=8, weight_decay=0), LearnerState(policy), 0)
    learner.learn(rows, 0)
    trained = learner.push().state.policy
    assert (
        from_arrow(rows)["rgb"].std() > 10 and (trained.weights["eye.0.weight"] != policy.weights["eye.0.weight"]).any()
    )

    def candidates(**sensed):
        sensed = {"rgb": np.zeros((48, 64, 3), np.uint8)} | sensed
        return Navigator(trained).step(np.full((48, 64), 3.0), (2, 1), (0, 0, 0), **sensed).candidates

    nearby = {"rgb": np.full((48, 64, 3), 200, np.uint8), "ranges": np.ones(32), "more_depth": [np.ones((8, 8))] * 3}
    assert all(np.abs(candidates(**{name: value}) - candidates()).max() > 1e-5 for name, value in nearby.items())
    with pytest.raises(NavolError, match="needs a colour frame"):
        candidates(rgb=None)
