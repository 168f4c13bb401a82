"""Whether a robot and its camera are like those that a policy was trained for."""

import math

from navol.policy.description import Description
from navol.robot.settings import Robot
from navol.runtime.readings import Readings

_TOLERANCE = 0.12
"""The share by which a size, a limit or a focal length may differ."""
_RESPONSE_TOLERANCE = 0.3
_MOUNT_TOLERANCE = {"height": 0.02, "pitch": 1.0}


def outside_training_range(policy: Description, robot: Robot, readings: Readings) -> list[str]:
    """A phrase for each property of the robot, or of its depth frames, that the policy was not trained for."""
    trained, differences = policy.trained_robot or policy.robot, []
    for (name, (now, tolerance)), (then, _) in zip(_measures(robot).items(), _measures(trained).values(), strict=True):
        if abs(now - then) > tolerance * then:
            differences.append(f"the robot's {name} is {now:g}, not {then:g}")
    if not (robot.camera and trained.camera):
        return differences
    for name, tolerance in _MOUNT_TOLERANCE.items():
        now = getattr(robot.camera, name)
        low, high = policy.camera_ranges.get(name) or [getattr(trained.camera, name)] * 2
        if not low - tolerance <= now <= high + tolerance:
            differences.append(f"the camera's {name} is {now:g}, not {low:g} to {high:g}")
    if abs(robot.camera.yaw - trained.camera.yaw) > 10:
        differences.append(f"the camera's yaw is {robot.camera.yaw:g}, not {trained.camera.yaw:g}")
    if readings.depth is not None:
        width = readings.depth.shape[2]
        intrinsics = robot.camera.intrinsics(width, 1) if readings.intrinsics is None else readings.intrinsics
        tangent = width / 2 / intrinsics[0]
        if abs(math.tan(math.radians(trained.camera.horizontal_fov / 2)) / tangent - 1) > _TOLERANCE:
            now, then = 2 * math.degrees(math.atan(tangent)), trained.camera.horizontal_fov
            differences.append(f"the camera's field of view is {now:.0f} degrees, not {then:.0f}")
    return differences


def _measures(robot: Robot) -> dict[str, tuple[float, float]]:
    """By name, each property's value and the share by which it may differ."""
    body = robot.footprint
    sizes = {"length": 2 * body.half_length, "width": 2 * body.half_width, "height": body.height}
    sizes |= {name: getattr(robot, name) for name in ("max_speed", "max_turn_rate", "period")}
    times = {f"{axis} response time": getattr(robot, axis).speeding_time for axis in ("linear", "angular")}
    return {name: (size, _TOLERANCE) for name, size in sizes.items()} | {
        n: (t, _RESPONSE_TOLERANCE) for n, t in times.items()
    }
