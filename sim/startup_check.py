"""Tests a simulator in a known room, since one that is set up wrongly raises no error but gives useless data."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from navol.errors import require
from navol.robot.camera import Camera
from navol.robot.lidar import Lidar
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.solids import Solid, solids_to_scene
from navol.sim.simulator import Simulator
from navol.types import Sensors

_CAMERA_HEIGHT = 0.5
"""The height of the camera, or of the lidar of a robot with no camera, in metres."""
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

    camera, lidar = Camera(near=0.0, far=20.0), Lidar(_CAMERA_HEIGHT, far=20.0)
    if robot.camera:
        robot, sensors = replace(robot, camera=camera, bumper=None), Sensors(16, 16, True, sensors.colour)
    else:
        robot, sensors = replace(robot, lidar=lidar, bumper=None), Sensors(16, 16, True, sensors.colour, lidar=True)
    radius, both = robot.footprint.half_length, np.ones(2, bool)
    solids = [Solid(0, 0, 0, 20, 20, -0.1, 0, finish=2), Solid(0.01, 0, 0, 0.02, 20, 0, 3, finish=1)]
    floor = Floor(solids_to_scene("the check's room", solids), robot.footprint)
    simulator = new_simulator(robot, sensors, 2)
    # The depth of the floor in the lowest row of pixels.
    ground = _CAMERA_HEIGHT / math.tan(math.radians(camera.vertical_fov / 2)) * 16 / 15

    def stand(slot: int, distance: float) -> None:
        simulator.reset(slot, floor, (-distance, 0.0, 0.0), (_CAMERA_HEIGHT, 0.0))

    def sees(slot: int, row: int, distance: float) -> bool:
        frames = simulator.observe(both)
        depth, rgb = frames[:2]
        if not robot.camera:
            expect(depth is None and rgb is None, "it gives frames for a robot that has no camera")
            expect(len(frames.others) == len(lidar.faces), "it does not draw the lidar's faces")
            ranges = lidar.to_ranges(np.concatenate(frames.others, axis=1))
            return abs(ranges[slot, lidar.beams // 2] - distance) < _TOLERANCE
        expect(depth is not None and depth.any(), "its depth frames are blank")
        expect(
            not sensors.colour or (rgb is not None and np.ptp(rgb, axis=(1, 2)).any()), "its colour frames are blank"
        )
        return depth is not None and abs(depth[slot, row, 8] - distance) < _TOLERANCE

    def sees_floor() -> bool:
        return not robot.camera or sees(1, 15, ground)

    stand(0, radius + 2)
    stand(1, 4.0)
    expect(sees(0, 7, radius + 2) and sees(1, 7, 4.0) and sees_floor(), "its depth frames are wrong")
    run_up = min(0.3, robot.max_speed)
    stand(0, radius + run_up)
    expect(sees(0, 7, radius + run_up), "the image does not follow a reset")

    contacts = 0
    for _ in range(math.ceil(10 / robot.period)):
        contacts += simulator.step(np.array([[robot.max_speed, 0.0], [0.0, 0.0]]))[0]
        if contacts == 3:
            break
    distance = -simulator.poses[0, 0]
    expect(sees_floor(), "a robot does not stay on the floor")
    expect(distance > radius - _TOLERANCE, "a robot passes through a wall")
    expect(distance < radius + run_up / 2, "a robot does not move as it is told")
    expect(contacts, "a robot meets a wall with no contact")
    expect(sees(0, 7, distance), "the image does not follow the robot")
    if robot.max_reverse_speed:
        backed_off = distance + min(_TOLERANCE, robot.max_reverse_speed)
        for _ in range(math.ceil(10 / robot.period)):
            simulator.step(np.array([[-robot.max_reverse_speed, 0.0], [0.0, 0.0]]))
            if -simulator.poses[0, 0] > backed_off:
                break
        expect(-simulator.poses[0, 0] > backed_off, "a robot does not reverse")
