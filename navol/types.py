"""What passes between the simulator, the drivers and the robot."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from navol.arrays import Array, Bools, Floats
from navol.body import Body
from navol.errors import require

ARRIVAL_RADIUS = 0.5
"""Metres from the goal at which the robot has arrived."""
HEADING_TOLERANCE = 0.1
"""Radians from a goal's heading within which the robot has arrived."""
TOO_CLOSE = 2.0**-10
"""The depth or range of something that is nearer than the sensor can measure: about a millimetre."""
PERSON_RADIUS = 0.3
"""Metres. A person takes up a disc, whatever a sensor shows of them."""
FORECAST_FIELDS = 6
"""A person's x, y and velocity in a robot's frame, the likely error of that place in metres, and its growth in m/s."""
_CORNER = 0.05
"""Radius of a box's corners, in metres. With less, a thin wall could slip between the nodes of a floor's grid."""

GoalKind = Literal["point", "image", "pixel", "image+point", "none"]
"""How the robot is told where to go: by a position, a picture taken there, or a pixel of its frame. Or it wanders."""


@dataclass(frozen=True)
class Footprint:
    """The upright cylinder or box that the robot fills. It turns about the centre."""

    radius: float = 0.20
    """Metres. For a box it is worked out, as half the diagonal."""
    height: float = 0.60
    """Metres."""
    step: float = 0.06
    """Height, in metres, under which the robot rolls over a thing."""

    length: float | None = None
    width: float | None = None
    """Metres, for a box."""

    def __post_init__(self) -> None:
        require((self.length is None) == (self.width is None), "a rectangular footprint needs a length and a width")
        if self.length is not None and self.width is not None:
            require(
                0.2 <= self.length <= 2.8 and 0.2 <= self.width <= 2.8, "length and width must be from 0.2 to 2.8 m"
            )
            object.__setattr__(self, "radius", math.hypot(self.length, self.width) / 2)
        require(0.1 <= self.radius <= 2, f"radius must be from 0.1 to 2 m, not {self.radius}")
        require(0 < self.step < self.height <= 5, "step must be above 0 and height above step, up to 5 m")

    @property
    def half_length(self) -> float:
        return self.length / 2 if self.length else self.radius

    @property
    def half_width(self) -> float:
        return self.width / 2 if self.width else self.radius

    @property
    def body(self) -> Body:
        margin = float(_CORNER if self.length else self.radius)
        return self.half_length - margin, self.half_width - margin, margin


@dataclass(frozen=True)
class Sensors:
    """The frames that a driver reads. The simulator renders nothing else."""

    width: int = 0
    height: int = 0
    depth: bool = False
    colour: bool = False
    more_cameras: bool = False
    """Depth from the robot's other cameras, if it has any, in frames of the same size."""
    lidar: bool = False
    colour_size: tuple[int, int] | None = None
    """The width and height in which colour is wanted, if they are others. A simulator need not heed it."""

    def __or__(self, other: "Sensors") -> "Sensors":
        """The union of the two. The frame size is this one's, unless it has none."""
        union = Sensors(*(mine or theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))
        return replace(union, colour_size=self.colour_size) if self.colour else union


ALL_DEPTH = Sensors(80, 32, depth=True, more_cameras=True, lidar=True)


@dataclass(frozen=True)
class Horizon:
    """The shape of a plan: `count` waypoints in the robot's frame, the first one step from the robot.

    They lie `spacing` metres apart at top speed. Closer waypoints ask for a speed lower in proportion.
    """

    count: int = 12
    spacing: float = 0.2
    paced: bool = True
    """If not, the waypoints give only the path's shape, and it is followed at top speed."""


@dataclass(frozen=True)
class Observation:
    """All that N robots know at one decision. `Pipeline.observe` builds it, in simulation and on a robot."""

    depth: Floats | None
    """(N, H, W) metres along the optical axis: 0 where unknown, and `TOO_CLOSE` where that is so."""
    rgb: Array | None
    """(N, H, W, 3) bytes."""
    intrinsics: Floats
    """(N, 4) fx, fy, cx, cy in pixels, where the first pixel's centre is at 0.5."""
    mount: Floats
    """(N, 2) the main camera's height in metres and its downward pitch in radians."""
    goal: Floats
    """(N, 2) in the robot's frame. It is not read unless `goal_kind` has a point."""
    pose: Floats
    """(N, 3) from odometry, whose origin tells nothing of the building."""
    velocity: Floats
    """(N, 2) m/s and rad/s."""
    command: Floats
    """(N, 2) the velocity that the robot last asked of itself."""
    first: Bools
    """(N,) where an episode begins, so that memories must be wiped."""
    odometry: Bools | np.bool_ = np.True_
    """(N,) where it is False, `pose`, `velocity` and `command` are zeros."""
    has_depth: Bools | np.bool_ = np.True_
    """(N,) where it is False, the main camera is a colour camera alone, and `depth` is None or zeros."""
    lens: Floats | None = None
    """(N, 4) the `intrinsics` of a frame of 1 x 1, which hold for `rgb` at any size."""
    active: Bools | np.bool_ = np.True_
    """(N,) where it is False the robot has no more episodes, and nothing need be worked out for it."""
    more_depth: tuple[Floats, ...] = ()
    """(N, H, W) from each of the robot's `more_cameras`."""
    ranges: Floats | None = None
    """(N, B) from its lidar: 0 where unknown, and the lidar's `far` where nothing was hit."""
    goal_kind: GoalKind = "point"
    goal_image: Array | None = None
    """(N, H, W, 3) bytes, of any size, if `goal_kind` has an image."""
    goal_pixel: Floats | None = None
    """(N, 2) a column and a row of `rgb`, if `goal_kind` is a pixel."""
    time: float | None = None
    """The frames' stamp in seconds, if they have one."""
    now: float | None = None
    """The same clock's reading when the decision was asked for."""
    calibrated: bool = True
    """False if `intrinsics` come only from the camera's stated fields of view."""
    age: float = 0.0
    """Seconds since the frames were taken."""
    elapsed: float = 0.2
    """Seconds since the last decision."""
    delay: Floats | float = 0.0
    """(N,) seconds that a command is believed to take to reach the base."""
    sent: Floats | float = 0.0
    """(N, 2) the last command, with or without odometry."""
    tilt: Floats | None = None
    """(N, 2) the body's pitch (nose down) and roll (left side up) in radians, if it has an IMU."""
    bumped: Bools | np.bool_ = np.False_
    """(N,) where a bumper is pressed."""
    tolerance: float = ARRIVAL_RADIUS
    """Metres from the goal within which the robot has arrived."""
    goal_yaw: Floats | None = None
    """(N,) the heading to arrive with, in the robot's frame."""
    motion: Floats | None = None
    """(N, 8) the state in which each robot will be when this step's command reaches it. See robot/prediction.py."""

    def changed(self, **fields: Any) -> "Observation":
        """A copy with those fields changed. It is several times faster than `dataclasses.replace`."""
        copy = object.__new__(Observation)
        vars(copy).update(vars(self), **fields)
        return copy

    def without_depth(self, chosen: Bools) -> "Observation":
        """A copy in which the main camera of the `chosen` robots gives only colour."""
        if self.depth is None or not chosen.any():
            return self
        return self.changed(depth=self.depth * ~chosen[:, None, None], has_depth=self.has_depth & ~chosen)

    def of(self, sensors: Sensors) -> "Observation":
        """A copy with only the frames that `sensors` ask for."""
        return self.changed(
            depth=self.depth if sensors.depth else None,
            has_depth=self.has_depth if sensors.depth else np.False_,
            rgb=self.rgb if sensors.colour else None,
            more_depth=self.more_depth if sensors.more_cameras else (),
            ranges=self.ranges if sensors.lidar else None,
        )


@dataclass(frozen=True)
class Plan:
    """A driver's answer for N robots, each in its own frame."""

    waypoints: Floats
    """(N, H, 2) the path to follow."""
    candidates: Floats
    """(N, K, H, 2) the paths that it was chosen from."""
    scores: Floats
    """(N, K) their ranking: the highest was chosen."""
    commands: Floats | None = None
    """(N, 2) velocities to send as they are, in place of tracking the waypoints. A row of NaN is tracked."""
    stopped: dict[int, str] = field(default_factory=dict)
    """By slot, why a robot must stand still. Its row of `commands` is then zero."""
    obstacles: Floats | None = None
    """(N, P, 2) points that the safety filter keeps the body clear of. Infinite rows fill up the shorter lists."""
    top_speeds: Floats | None = None
    """(N,) m/s that the robots may not exceed."""
    people: Floats | None = None
    """(N, P, FORECAST_FIELDS) for the time at which the command arrives. Infinite rows fill up the shorter lists."""

    @staticmethod
    def of(waypoints: Floats) -> "Plan":
        """A plan whose only candidates are its waypoints (N, H, 2)."""
        return Plan(waypoints, waypoints[:, None], np.zeros((len(waypoints), 1)))

    @staticmethod
    def best_of(candidates: Floats, scores: Floats, commands: Floats | None = None) -> "Plan":
        """Follow each robot's best candidate or, if the candidates stand for `commands` (K, 2), send its command."""
        best = scores.argmax(1)
        return Plan(
            candidates[np.arange(len(best)), best], candidates, scores, None if commands is None else commands[best]
        )

    def overruled(self, commands: Mapping[int, tuple[float, float]]) -> "Plan":
        """This plan, with those commands for the robots in those slots."""
        if not commands:
            return self
        given = np.full((len(self.waypoints), 2), np.nan) if self.commands is None else self.commands.copy()
        given[list(commands)] = list(commands.values())
        return replace(self, commands=given)

    def stopping(self, reasons: dict[int, str]) -> "Plan":
        """This plan, with the robots in those slots told to stand still."""
        return replace(self.overruled(dict.fromkeys(reasons, (0.0, 0.0))), stopped=reasons) if reasons else self

    def where(self, chosen: Bools, other: "Plan") -> "Plan":
        """This plan for the `chosen` robots, and the other for the rest."""

        def merged(mine: Floats | None, theirs: Floats | None, blank: float) -> Floats | None:
            if mine is None or theirs is None:
                if (given := theirs if mine is None else mine) is None:
                    return None
                mine, theirs = (np.full_like(given, blank) if part is None else part for part in (mine, theirs))
            result = np.full(np.maximum(mine.shape, theirs.shape), blank)
            for part, rows in ((mine, chosen), (theirs, ~chosen)):
                result[tuple(map(slice, part.shape))][rows] = part[rows]
            return result

        return replace(
            Plan.of(np.where(chosen[:, None, None], self.waypoints, other.waypoints)),
            commands=merged(self.commands, other.commands, np.nan),
            obstacles=merged(self.obstacles, other.obstacles, np.inf),
            top_speeds=merged(self.top_speeds, other.top_speeds, np.inf),
            people=merged(self.people, other.people, np.inf),
        )
