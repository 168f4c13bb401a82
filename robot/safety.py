"""The safety filter: the last stage before the base, which no policy can overrule.

A command passes if the true footprint, after holding it until the next one and then braking, stays clear of every known
obstacle, and drives into nobody who keeps their velocity. Otherwise the most similar command that does is sent in
its place.
"""

import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.body import Body, point_gap
from navol.frames import frame_of, point_to_robot
from navol.robot.dynamics import ANGULAR_AXIS, LINEAR_AXIS, MAX_VELOCITY, RATE
from navol.robot.prediction import SPEED, TURN_RATE, YAW, X, Y, advance
from navol.robot.settings import Robot
from navol.robot.sweep import MARGIN, nearby, slack
from navol.types import FORECAST_FIELDS, PERSON_RADIUS

_LATE = 0.1
"""Seconds by which the next command may come later than expected."""
_SLUGGISHNESS, _STRENGTH = 1.2, 0.8
"""The brakes are taken to be this much worse than the robot's settings say."""
_MARGIN_SECONDS = 0.04
"""The margin grows by the distance that is covered in this time."""
_CREEP, _STANDING = 0.1, 0.02
_TIME = SPEED + 1
_SPEED_SHARES = (1.0, 0.8, 0.6, 0.4, 0.2, 0.0)
_TURN_CHANGES = (0.0, -0.15, 0.15, -0.35, 0.35)
"""As shares of the top turn rate."""


def stopping_reach(robot: Robot, seconds: float) -> float:
    """Metres from where a robot took a frame, beyond which nothing can matter to the filter.

    `seconds` run from that frame until the command after the present one reaches the base.
    """
    speed, seconds = robot.max_speed, seconds + _LATE + _SLUGGISHNESS * robot.lags[LINEAR_AXIS]
    braking = speed**2 / (2 * _STRENGTH * robot.linear.braking_limit)
    return robot.footprint.radius + max(speed * (seconds + _MARGIN_SECONDS) + braking, 1.0) + 0.2


class SafetyFilter:
    def __init__(self, robot: Robot) -> None:
        self._body, self._levels, self._slowest = robot.footprint.body, robot.commands, robot.slowest[LINEAR_AXIS]
        self._axes = np.stack([robot.axes, robot.axes_with((_SLUGGISHNESS,) * 2, (_STRENGTH,) * 2)])

    def filtered(
        self, commands: Floats, states: Floats, obstacles: Floats, interval: float, people: Floats | None = None
    ) -> Floats:
        """Safe commands (N, 2) for robots that will be in `states` (N, 8) when those arrive. A stop always passes."""
        known = obstacles, np.zeros((len(states), 0, FORECAST_FIELDS)) if people is None else people
        return _filter(commands, states, known, self._body, self._axes, interval + _LATE, self._levels, self._slowest)


class BumperStop:
    """While its bumper is pressed, a robot does not drive on the way that it came. It may turn, and then creep away."""

    def __init__(self, robot: Robot, count: int) -> None:
        self.pressed = np.zeros(count, bool)
        self._creep = max(_CREEP, robot.slowest[LINEAR_AXIS])
        self._bearings = np.zeros(count)
        """Radians from each robot's heading to the way that it last drove with its bumper free."""

    def reset(self, slots: int | slice) -> None:
        self._bearings[slots] = 0.0

    def limit(self, speeds: Floats, velocities: Floats, elapsed: float) -> None:
        """Lower `speeds` (N,) in place."""
        if self.pressed.any():
            self._bearings -= np.nan_to_num(velocities[:, ANGULAR_AXIS]) * elapsed * self.pressed
            away = np.sign(speeds) * np.cos(self._bearings) < 0.5
            np.copyto(speeds, speeds.clip(-self._creep, self._creep) * away, where=self.pressed)

    def record(self, speeds: Floats) -> None:
        """Note the speeds (N,) that were sent."""
        np.copyto(self._bearings, math.pi * (speeds < 0), where=(speeds != 0) & ~self.pressed)


@kernel
def _filter(
    commands: Floats,
    states: Floats,
    known: tuple[Floats, Floats],
    body: Body,
    axes: Floats,
    hold: float,
    levels: Floats,
    slowest: float,
) -> Floats:
    (obstacles, people), safe, tops = known, commands.copy(), axes[0, :, MAX_VELOCITY]
    for n in range(len(commands)):
        speed, turn_rate = commands[n, 0], commands[n, 1]
        if speed == 0 and turn_rate == 0:
            continue
        course = _course(states[n], axes, speed, turn_rate, hold)
        reach = np.abs(course[:, X]).max() + np.abs(course[:, Y]).max() + 2 * body[0] + 2 * body[1] + MARGIN + 0.3
        points, margin = nearby(obstacles[n], body, reach)
        around = points, margin, people[n]
        if _least_slack(course, around, body) >= 0:
            continue
        others = levels if len(levels) else _alternatives(speed, turn_rate, tops[1], slowest)
        changes = ((others[:, 0] - speed) / tops[0]) ** 2 + 0.5 * ((others[:, 1] - turn_rate) / tops[1]) ** 2
        # If nothing is safe any more, it brakes, and steers only if that keeps it clearly further away.
        safe[n], best = 0.0, _least_slack(_course(states[n], axes, 0.0, 0.0, hold), around, body) + 0.005
        for _ in range(len(others)):
            k = changes.argmin()
            changes[k] = np.inf
            if abs(others[k, 0]) > abs(speed) + 1e-9:
                continue
            least = _least_slack(_course(states[n], axes, others[k, 0], others[k, 1], hold), around, body)
            if least >= 0 or (least > best and others[k, 0] == 0):
                safe[n, 0], safe[n, 1], best = others[k, 0], others[k, 1], least
            if least >= 0:
                break
    return safe


@kernel
def _alternatives(speed: float, turn_rate: float, top_turn_rate: float, slowest: float) -> Floats:
    """Slower commands (K, 2): on the same arc, straighter, or turning a little more to either side."""
    others, count = np.empty((len(_SPEED_SHARES) * (len(_TURN_CHANGES) + 3), 2)), 0
    for share in _SPEED_SHARES:
        slower = math.copysign(max(share * abs(speed), min(slowest, abs(speed))), speed) if share else 0.0
        for turn in (share * turn_rate, 0.5 * turn_rate, 0.2 * turn_rate):
            others[count, 0], others[count, 1], count = slower, turn, count + 1
        for change in _TURN_CHANGES:
            turn = min(max(turn_rate + change * top_turn_rate * (share > 0), -top_turn_rate), top_turn_rate)
            others[count, 0], others[count, 1], count = slower, turn, count + 1
    return others


@kernel
def _course(start: Floats, axes: Floats, speed: float, turn_rate: float, hold: float) -> Floats:
    """The poses, speeds and times (S, 5) of a robot that holds a command and then brakes to rest."""
    state, holding = start.copy(), math.ceil(hold * RATE - 1e-3)
    course, count, way = np.empty((holding + int(5 * RATE), _TIME + 1)), 0, 0.0
    for step in range(len(course)):
        if step < holding:
            advance(state, axes[0], speed, turn_rate, hold / holding)
        else:
            advance(state, axes[1], 0.0, 0.0, 1 / RATE)
        way += (abs(state[SPEED]) + 0.5 * abs(state[TURN_RATE])) / RATE
        ended = step == len(course) - 1 or (
            step > holding + 3 and abs(state[SPEED]) < 0.01 and abs(state[TURN_RATE]) < 0.03
        )
        if way > 0.04 or ended:
            for field in range(SPEED + 1):
                course[count, field] = state[field]
            course[count, _TIME] = (step + 1) * hold / holding if step < holding else hold + (step + 1 - holding) / RATE
            count, way = count + 1, 0.0
        if ended:
            break
    return course[:count]


@kernel
def _least_slack(course: Floats, around: tuple[Floats, float, Floats], body: Body) -> float:
    """`around` has the `nearby` points, their margin, and the people."""
    (points, margin, people), least = around, 1.0
    for state in course:
        wider = margin + _MARGIN_SECONDS * max(abs(state[SPEED]) - 0.2, 0.0)
        least = min(least, slack(points, body, state[X], state[Y], state[YAW], wider))
        for person in people:
            if person[0] < np.inf:
                least = min(least, _slack_from_person(course[0], state, person, body))
    return least


@kernel
def _slack_from_person(start: Floats, state: Floats, person: Floats, body: Body) -> float:
    """A robot answers for driving at someone, and for swinging a corner at them, but not for their coming nearer."""
    x, y = person[0] + state[_TIME] * person[2], person[1] + state[_TIME] * person[3]
    ahead, aside = point_to_robot(frame_of(state[X], state[Y], state[YAW]), x, y)
    gap = point_gap(body, ahead, aside) - PERSON_RADIUS
    if ahead * state[SPEED] > 0 and abs(state[SPEED]) > _STANDING:
        return gap - MARGIN
    unturned = point_gap(body, *point_to_robot(frame_of(state[X], state[Y], start[YAW]), x, y)) - PERSON_RADIUS
    return gap - MARGIN if gap < unturned - 1e-6 else 1.0
