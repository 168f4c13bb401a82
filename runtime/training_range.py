"""Whether a robot and its camera are like those that a policy was trained for."""

import math

from navol.policy.description import Description
from navol.robot.settings import Robot
from navol.types import Observation

_LEEWAY = 0.12
"""The share by which a size, a limit or a focal length may differ."""
_RESPONSE_LEEWAY = 0.3
_MOUNT_LEEWAY = {"height": 0.02, "pitch": 1.0}


def unfamiliar(policy: Description, robot: Robot, observation: Observation) -> list[str]:
    """A phrase for each thing that is outside its training."""
    trained, novelties = policy.trained_robot or policy.robot, []
    for (name, (now, leeway)), (then, _) in zip(_measures(robot).items(), _measures(trained).values(), strict=True):
        if abs(now - then) > leeway * then:
            novelties.append(f"the robot's {name} is {now:g}, not {then:g}")
    for name, leeway in _MOUNT_LEEWAY.items():
        now = getattr(robot.camera, name)
        low, high = policy.camera_ranges.get(name) or [getattr(trained.camera, name)] * 2
        if not low - leeway <= now <= high + leeway:
            novelties.append(f"the camera's {name} is {now:g}, not {low:g} to {high:g}")
    if abs(robot.camera.yaw - trained.camera.yaw) > 10:
        novelties.append(f"the camera's yaw is {robot.camera.yaw:g}, not {trained.camera.yaw:g}")
    if observation.depth is not None:
        tangent = observation.depth.shape[2] / 2 / observation.intrinsics[0, 0]
        if abs(math.tan(math.radians(trained.camera.horizontal_fov / 2)) / tangent - 1) > _LEEWAY:
            now, then = 2 * math.degrees(math.atan(tangent)), trained.camera.horizontal_fov
            novelties.append(f"the camera's field of view is {now:.0f} degrees, not {then:.0f}")
    return novelties


def _measures(robot: Robot) -> dict[str, tuple[float, float]]:
    """Each with its leeway."""
    body = robot.footprint
    sizes = {"length": 2 * body.half_length, "width": 2 * body.half_width, "height": body.height}
    sizes |= {name: getattr(robot, name) for name in ("max_speed", "max_turn_rate", "period")}
    times = {f"{axis} response time": getattr(robot, axis).speeding_time for axis in ("linear", "angular")}
    return {name: (size, _LEEWAY) for name, size in sizes.items()} | {
        n: (t, _RESPONSE_LEEWAY) for n, t in times.items()
    }
