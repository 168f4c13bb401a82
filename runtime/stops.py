"""The reasons for which a robot is stopped, whatever its policy proposes."""

import math

import numpy as np

from navol.arrays import Bools, Floats, kernel
from navol.robot.settings import Robot
from navol.types import ARRIVAL_RADIUS, Observation, Sensors

STALE_SECONDS = 0.5
"""The age at which a frame is too old to drive by, unless the robot's period is longer."""
SANE = 1e12
"""No position, velocity or clock is larger."""
_BLIND_SHARE = 0.02
"""A covered depth camera still gives some speckle, in a smaller share of its pixels than this."""
_BLIND_CONTRAST = 8
"""A covered colour camera still gives some noise, with less than this between its darkest and brightest bytes."""


class Stops:
    """Checks the observations of `count` robots, for a policy that reads `sensors`."""

    def __init__(self, robot: Robot, sensors: Sensors, count: int) -> None:
        self._robot, self._sensors = robot, sensors
        self._stamps = np.full(count, -math.inf)

    def check(self, observation: Observation) -> dict[int, str]:
        """By slot, why each robot that must stop does so. Call it once for each step."""
        checks = _not_finite(observation) | _arrived(observation) | self._stale(observation) | self._blind(observation)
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
        repeated, age = time <= self._stamps, 0.0 if now is None else now - time
        self._stamps[:] = time
        too_old = np.full(len(repeated), age > max(STALE_SECONDS, self._robot.period))
        return {
            "the frame is stale: its time is no later than the last one's": repeated,
            f"the frame is stale: it is {age:.2f} s old": too_old,
        }

    def _blind(self, observation: Observation) -> dict[str, Bools]:
        """Only the sensor that the policy chiefly drives by counts."""
        everyone = np.ones(len(observation.first), bool)
        if self._sensors.depth:
            name, values = "depth camera", observation.depth
        elif self._sensors.lidar and self._robot.lidar:
            name, values = "lidar", observation.ranges
        elif self._sensors.colour:
            blank = everyone if observation.rgb is None else np.ptp(observation.rgb, axis=(1, 2, 3)) < _BLIND_CONTRAST
            return {"the colour camera is blind: its frame is missing or blank": blank}
        else:
            return {}
        blank = everyone if values is None else _known_shares(values) < _BLIND_SHARE
        return {f"the {name} is blind: its reading is missing, blank or all out of its range": blank}


@kernel
def _known_shares(readings: Floats) -> Floats:
    """For each robot, the share of its readings (N, ...) that are not 0."""
    return np.array([np.count_nonzero(one) / one.size for one in readings])


def _not_finite(observation: Observation) -> dict[str, Bools]:
    given = {
        "goal": observation.goal,
        "pose": observation.pose,
        "velocity": observation.velocity,
        "time": np.full((len(observation.first), 2), (observation.time or 0, observation.now or 0), np.float64),
    }
    if observation.goal_pixel is not None:
        given["goal pixel"] = observation.goal_pixel
    if np.abs(np.concatenate(list(given.values()), axis=1)).max() < SANE:
        return {}
    return {f"the {name} is not finite": np.logical_not(np.abs(a) < SANE).any(axis=1) for name, a in given.items()}


def _arrived(observation: Observation) -> dict[str, Bools]:
    return {"arrived": np.hypot(*observation.goal.T) <= ARRIVAL_RADIUS} if "point" in observation.goal_kind else {}
