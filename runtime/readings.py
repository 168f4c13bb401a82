"""What the sensors of N robots report at one step, before the pipeline has done anything to it."""

from dataclasses import dataclass

import numpy as np

from navol.arrays import Array, Bools, Floats
from navol.robot.settings import Robot
from navol.types import ARRIVAL_RADIUS, GoalKind, Sensors


@dataclass(frozen=True)
class Readings:
    """None is a reading that the robots do not have. Fields without a comment are as in `Observation`."""

    goal: Floats
    depth: Array | None = None
    """(N, H, W) of any size, in float metres or in whole `depth_unit`s."""
    more_depth: tuple[Array, ...] = ()
    depth_unit: float = 0.001
    """Metres for each count of a frame of integers."""
    intrinsics: Floats | None = None
    """(4,) or (N, 4), of `depth` as it is given, or else of `rgb`. By default they follow from the fields of view."""
    mount: Floats | None = None
    """By default that of the robot's camera."""
    rgb: Array | None = None
    ranges: Floats | None = None
    """(N, B) of any number of beams: +Inf where nothing was hit, -Inf where too close, 0 or NaN where unknown."""
    pose: Floats | None = None
    odometry: Bools | np.bool_ = np.True_
    """(N,) which robots have their row of `pose`."""
    velocity: Floats | None = None
    """The measured velocity. By default it is worked out from the poses."""
    delay: Floats | None = None
    """(N,) seconds that each robot's commands are believed to take to reach its base. By default the robot's own."""
    tilt: Floats | None = None
    bumped: Bools | np.bool_ = np.False_
    tolerance: float = ARRIVAL_RADIUS
    goal_yaw: Floats | None = None
    time: float | None = None
    now: float | None = None
    interval: float | None = None
    """Seconds between calls, if there are no stamps. By default the robot's period."""
    goal_kind: GoalKind = "point"
    goal_image: Array | None = None
    goal_pixel: Floats | None = None
    active: Bools | np.bool_ = np.True_


def example_readings(robot: Robot, sensors: Sensors, count: int) -> Readings:
    """Robots at rest among random obstacles, with all their sensors, to warm up or export a network with."""
    rng, frame = np.random.default_rng(0), (count, max(sensors.height, 2), max(sensors.width, 2))
    depth = rng.uniform(2, 4, frame).astype(np.float32)
    return Readings(
        goal=rng.uniform(1, 3, (count, 2)),
        depth=depth if robot.has_depth else None,
        more_depth=(depth,) * len(robot.more_cameras),
        rgb=rng.integers(256, size=(*frame, 3), dtype=np.uint8),
        ranges=rng.uniform(2, 4, (count, robot.lidar.beams)) if robot.lidar else None,
        pose=np.zeros((count, 3)),
        velocity=rng.uniform(0, 0.1, (count, 2)),
    )
