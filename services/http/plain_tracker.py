"""Paths for a client whose tracker is as plain as NavDP's.

That tracker chases the first 0.6 m of a path at top speed. It knows no obstacle, cuts every bend, and does not turn
towards a path that leads behind it. So a turn on the spot, or a command that the safety filter has slowed, must be
said with a path.
"""

import numpy as np

from navol.arrays import Floats
from navol.robot.settings import Robot
from navol.robot.tracker import at_top_speed
from navol.types import Plan

_LOOK_AHEAD, _WIDEST_BEARING = 0.5, 0.6
"""A robot turns on the spot while the point so many metres along its path is more than so many radians aside."""
_TURNING_BEARING, _TURNING_LENGTH = np.radians(85), 2.4
"""A path almost abeam makes the tracker turn without driving. At one behind abeam it would stand still."""
_CRAWL, _UNHINDERED = 0.16, 0.6
"""Shares of the top speed."""
_SECONDS = 0.32
"""The tracker tries to reach the end of a short path in about this time."""


def turning_first(plan: Plan, robot: Robot) -> Plan:
    """The plan, with turns on the spot for the robots whose paths bend too sharply."""
    ahead = at_top_speed(np.ascontiguousarray(plan.waypoints, np.float64), _LOOK_AHEAD)[:, 0]
    bearings = np.arctan2(ahead[:, 1], ahead[:, 0])
    tracked = np.True_ if plan.commands is None else np.isnan(plan.commands[:, 0])
    turning = np.flatnonzero(tracked & (np.abs(bearings) > _WIDEST_BEARING)).tolist()
    return plan.overruled({slot: (0.0, np.copysign(robot.max_turn_rate, bearings[slot])) for slot in turning})


def paths_for(commands: Floats, paths: Floats, robot: Robot) -> Floats:
    """The paths (N, H, 2) where the `commands` (N, 2) follow them freely, and otherwise paths that ask for those."""
    speeds, turn_rates = commands.T
    crawling = speeds < _CRAWL * robot.max_speed
    turning = crawling & (np.abs(turn_rates) > robot.slowest[1] / 2)
    lengths = np.where(turning, _TURNING_LENGTH, speeds.clip(0) * _SECONDS)
    ends = lengths * np.exp(1j * np.where(turning, np.copysign(_TURNING_BEARING, turn_rates), turn_rates))
    line = ends[:, None] * np.linspace(0, 1, paths.shape[1] + 1)[1:]
    return np.where((speeds < _UNHINDERED * robot.max_speed)[:, None, None], np.stack([line.real, line.imag], 2), paths)
