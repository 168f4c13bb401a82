import numpy as np
import pytest
from support import box, floor_of

import navol
from navol.frames import to_robot
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Sensors


def test_a_navigator_drives_round_a_wall_on_millimetre_frames(trained):
    navigator = navol.Navigator.load(trained)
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
def test_a_navigator_stops_when_it_cannot_tell_where_to_go(trained, depth, goal, reason):
    decision = navol.Navigator.load(trained).step(depth=np.full((48, 64), depth), goal=(goal, 0), pose=(0, 0, 0))
    assert decision.command == (0, 0) and reason in decision.stopped
