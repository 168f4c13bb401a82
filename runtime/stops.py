"""Faults in a robot's readings, for which it is stopped before they reach its map."""

import math

import numpy as np

from navol.arrays import Bools
from navol.robot.settings import Robot
from navol.types import Observation, Sensors

STALE_SECONDS = 0.5
"""The age at which a frame is too old to drive by, unless the robot's period is longer."""
COLOUR = "colour camera"
SANE = 1e12
"""No position, velocity or clock is larger."""
_BLIND_CONTRAST = 8
"""A covered colour camera still gives some noise, with less than this between its darkest and brightest bytes."""


class Stops:
    """Checks the observations of `count` robots, for a policy that reads `sensors`, and perhaps `perceives`."""

    def __init__(self, robot: Robot, sensors: Sensors, perceives: bool, count: int) -> None:
        self._robot, self._sensors, self._perceives = robot, sensors, perceives
        self._stamps = np.full(count, -math.inf)

    def check(self, observation: Observation) -> dict[int, str]:
        """By slot, why each robot that must stop does so. Call it once for each step."""
        checks = _not_finite(observation) | self._stale(observation) | self._missing(observation)
        reasons: dict[int, str] = {}
        for reason, applies in checks.items():
            for slot in applies.nonzero()[0].tolist():
                reasons.setdefault(slot, reason)
        return reasons

    def _stale(self, observation: Observation) -> dict[str, Bools]:
        time, now = observation.time, observation.now
        self._stamps[observation.first] = -math.inf
        if time is None or not abs(time) < SANE:
            return {}
        earlier, age = time < self._stamps, 0.0 if now is None else now - time
        self._stamps[:] = time
        too_old = np.full(len(earlier), age > max(STALE_SECONDS, self._robot.period))
        return {
            "the frame is stale: its time is earlier than the last one's": earlier,
            f"the frame is stale: it is {age:.2f} s old": too_old,
        }

    def _missing(self, observation: Observation) -> dict[str, Bools]:
        """Only the sensors that the policy chiefly drives by count."""
        everyone, robot, sensors = np.ones(len(observation.first), bool), self._robot, self._sensors
        if self._perceives and not (sensors.depth and robot.has_depth):
            return {blind(COLOUR): everyone} if observation.rgb is None and observation.ranges is None else {}
        if (sensors.depth and robot.camera) or (sensors.lidar and robot.lidar):
            name = "lidar" if robot.lidar and not (sensors.depth and robot.has_depth) else "depth camera"
            return {blind(name): everyone} if observation.depth is None and observation.ranges is None else {}
        if sensors.colour:
            blank = everyone if observation.rgb is None else np.ptp(observation.rgb, axis=(1, 2, 3)) < _BLIND_CONTRAST
            return {blind(COLOUR): blank}
        return {}


def finite(observation: Observation) -> Observation:
    """A copy with zeros for what is not finite, so that one stopped robot's readings are harmless to its batch."""
    given = {name: getattr(observation, name) for name in ("goal", "pose", "velocity", "goal_yaw", "tilt")}
    return observation.changed(**{n: np.where(np.abs(a) < SANE, a, 0.0) for n, a in given.items() if a is not None})


def blind(sensor: str) -> str:
    if sensor == COLOUR:
        return f"the {sensor} is blind: its frame is missing, dark or blank"
    return f"the {sensor} is blind: its reading is missing, blank or all out of its range"


def _not_finite(observation: Observation) -> dict[str, Bools]:
    given = {
        "goal": observation.goal,
        "pose": observation.pose,
        "velocity": observation.velocity,
        "time": np.full((len(observation.first), 2), (observation.time or 0, observation.now or 0), np.float64),
    }
    if observation.goal_pixel is not None:
        given["goal pixel"] = observation.goal_pixel
    if observation.goal_yaw is not None:
        given["goal's heading"] = observation.goal_yaw[:, None]
    if observation.tilt is not None:
        given["tilt"] = observation.tilt
    if np.abs(np.concatenate(list(given.values()), axis=1)).max() < SANE:
        return {}
    return {f"the {name} is not finite": np.logical_not(np.abs(a) < SANE).any(axis=1) for name, a in given.items()}
