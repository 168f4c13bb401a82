"""Velocity for robots that report only where they are."""

from navol.arrays import Floats
from navol.frames import relative_poses
from navol.robot.settings import Robot


def velocity_between(before: Floats, then: float | None, poses: Floats, now: float | None, robot: Robot) -> Floats:
    """(N, 2) from poses (N, 3) at two times in seconds. Without the times, they are taken to be one period apart."""
    seconds = now - then if now is not None and then is not None and now > then else robot.period
    velocities = relative_poses(before, poses)[:, ::2] / seconds
    return velocities.clip(robot.axes[:, -2], robot.axes[:, -1])
