"""Tests a simulator in a known room, since one that is set up wrongly raises no error but gives useless data."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from navol.errors import require
from navol.robot.camera import Camera
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.solids import Solid, solids_to_scene
from navol.sim.simulator import Simulator
from navol.types import Sensors

_CAMERA_HEIGHT = 0.5
"""The camera's height, in metres."""
_TOLERANCE = 0.05
"""The largest error that is allowed in a depth or a position, in metres."""


def check_simulator(
    new_simulator: Callable[[Robot, Sensors, int], Simulator], robot: Robot, sensors: Sensors, name: str
) -> None:
    """Raise NavolError if the simulator renders, moves or collides wrongly. `name` names it in the message.

    One robot is driven into the wall at x = 0, while another stands still and looks at the wall and the floor.
    """

    def expect(condition: object, fault: str) -> None:
        require(condition, f"{name} failed its start-up check: {fault}. `navol doctor` may say why")

    robot = replace(robot, camera=Camera(near=0.0, far=20.0), bumper=None)
    sensors = Sensors(16, 16, True, sensors.colour)
    radius, both = robot.footprint.half_length, np.ones(2, bool)
    solids = [Solid(0, 0, 0, 20, 20, -0.1, 0, finish=2), Solid(0.01, 0, 0, 0.02, 20, 0, 3, finish=1)]
    floor = Floor(solids_to_scene("the check's room", solids), robot.footprint)
    simulator = new_simulator(robot, sensors, 2)
    # The depth of the floor in the lowest row of pixels.
    ground = _CAMERA_HEIGHT / math.tan(math.radians(robot.camera.vertical_fov / 2)) * 16 / 15

    def stand(slot: int, distance: float) -> None:
        simulator.reset(slot, floor, (-distance, 0.0, 0.0), (_CAMERA_HEIGHT, 0.0))

    def sees(slot: int, row: int, distance: float) -> bool:
        depth, rgb, *_ = simulator.observe(both)
        expect(depth is not None and depth.any(), "its depth frames are blank")
        expect(
            not sensors.colour or (rgb is not None and np.ptp(rgb, axis=(1, 2)).any()), "its colour frames are blank"
        )
        return depth is not None and abs(depth[slot, row, 8] - distance) < _TOLERANCE

    stand(0, radius + 2)
    stand(1, 4.0)
    expect(sees(0, 7, radius + 2) and sees(1, 7, 4.0) and sees(1, 15, ground), "its depth frames are wrong")
    run_up = min(0.3, robot.max_speed)
    stand(0, radius + run_up)
    expect(sees(0, 7, radius + run_up), "the image does not follow a reset")

    contacts = 0
    for _ in range(math.ceil(10 / robot.period)):
        contacts += simulator.step(np.array([[robot.max_speed, 0.0], [0.0, 0.0]]))[0]
        if contacts == 3:
            break
    distance = -simulator.poses[0, 0]
    expect(sees(1, 15, ground), "a robot does not stay on the floor")
    expect(distance > radius - _TOLERANCE, "a robot passes through a wall")
    expect(distance < radius + run_up / 2, "a robot does not move as it is told")
    expect(contacts, "a robot meets a wall with no contact")
    expect(sees(0, 7, distance), "the image does not follow the robot")
