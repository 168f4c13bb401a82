"""What a robot does when its sensors show nothing, or always the same."""

import math

import numpy as np

from navol.arrays import Bools, Floats
from navol.mapping.cells import CELL, FREE, GUESSED
from navol.mapping.integration import BLIND_ZONE
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.mapping.perception import CameraSight, LidarSight, Sight
from navol.robot.dynamics import ANGULAR_AXIS
from navol.robot.settings import Robot
from navol.runtime.steering import Orders
from navol.runtime.stops import COLOUR, blind
from navol.types import Observation, Sensors

_FROZEN_SECONDS = 0.5
"""For which a reading may stay exactly the same while the robot moves."""
_TOLD_TO_MOVE_SECONDS, _WITHOUT_ODOMETRY_SECONDS = 3.0, 1.5
"""The same while it is only told to move: with odometry that says that it stands, and with none."""
_SIDE_CAMERA_SECONDS = 5.0
"""For which one of the other cameras must be blank before it is reported."""
_BLANK_SECONDS = 0.9
"""For which a camera must be blank before the robot turns to look for a better view."""


class _Freezing:
    """Watches one sensor of N robots."""

    def __init__(self, count: int) -> None:
        self._moving, self._told = np.zeros((2, count))
        self._yaws, self._sees_ahead = np.zeros(count), np.zeros(count, bool)

    def frozen(self, sight: Sight, memory: ObstacleMemory, observation: Observation) -> Bools:
        middle, new = memory.view.shape[1] // 2, ~sight.repeated
        self._sees_ahead[new] = memory.view[new, middle - 1 : middle + 1, 0].max(1) < np.inf
        self._yaws[new] = observation.pose[new, 2]
        if new.all():
            self._moving[:] = self._told[:] = 0.0
            return sight.repeated
        # Without noise, as in a simulator, a straight corridor looks the same all along.
        last_row = sight.readings.reshape(len(new), -1, sight.readings.shape[-1])[:, -1]
        same = sight.repeated & ~sight.blank
        turned = np.abs(observation.pose[:, 2] - self._yaws) > 2e-4
        noisy = (np.abs(np.diff(last_row, 2)) > 5e-4).mean(1) > 0.5
        moved = (turned | noisy | self._sees_ahead) & ~np.isin(np.arange(len(new)), sight.slots)
        self._moving = (self._moving + observation.elapsed * moved) * same
        told = np.full((len(new), 2), observation.sent).any(1)
        self._told = (self._told + observation.elapsed * (told & ~moved)) * same
        patience = np.where(observation.odometry, _TOLD_TO_MOVE_SECONDS, _WITHOUT_ODOMETRY_SECONDS)
        return (self._moving > _FROZEN_SECONDS) | (self._told > patience + observation.delay)


class Blindness:
    """For `count` robots, whose policy reads `sensors`. A lidar stands in for the main camera, and it for the lidar."""

    def __init__(self, robot: Robot, sensors: Sensors, perceives: bool, count: int) -> None:
        """If the policy `perceives`, colour is the main camera's sense wherever that has no depth."""
        self._robot = robot
        read = {
            "depth camera": sensors.depth and robot.has_depth,
            COLOUR: perceives,
            "lidar": sensors.lidar and robot.lidar,
        }
        self._freezing = {name: _Freezing(count) for name, wanted in read.items() if wanted}
        self._blank_seconds, self._failing_seconds = np.zeros(count), dict.fromkeys(self._freezing, 0.0)
        self._turns: dict[int, float] = {}
        self.notes: dict[str, str] = {}
        """For each sensor that has failed while another stood in, a sentence for the user."""

    def check(self, observation: Observation, memory: ObstacleMemory) -> tuple[Orders, Bools]:
        """Orders for the blind, and which robots (N,) only stand too close to a known obstacle to see it."""
        count, sights = len(observation.first), dict[str, Sight]()
        if observation.depth is not None and memory.sights and isinstance(memory.sights[0], CameraSight):
            sights["depth camera"] = memory.sights[0]
        if memory.sights and isinstance(memory.sights[-1], LidarSight):
            sights["lidar"] = memory.sights[-1]
        if memory.colour_sight:
            sights[COLOUR] = memory.colour_sight
        has_depth = np.full(count, observation.has_depth)
        watched = {name: f for name, f in self._freezing.items() if name != COLOUR or not has_depth.all()}
        helpless, faults = np.full(count, bool(watched)) & observation.active, {}
        for name, freezing in watched.items():
            sight = sights.get(name)
            frozen = freezing.frozen(sight, memory, observation) if sight else np.zeros(count, bool)
            failing = frozen | (sight.blank if sight else True) | (has_depth & (name == COLOUR))
            helpless, faults[name] = helpless & failing, frozen
            self._failing_seconds[name] = (self._failing_seconds[name] + observation.elapsed) * bool(failing.all())
            if len(watched) > 1 and self._failing_seconds[name] > _BLANK_SECONDS:
                self.notes[name] = (
                    f"{_fault(name, frozen.all())}. The robot drives by its other sensors while it has any"
                )
        self._watch_other_cameras(observation, memory)
        self._blank_seconds = (self._blank_seconds * ~observation.first + observation.elapsed) * helpless
        self._turns = {slot: way for slot, way in self._turns.items() if helpless[slot]}
        orders, too_close = Orders(), np.zeros(count, bool)
        for slot in np.flatnonzero(helpless).tolist():
            name = COLOUR if COLOUR in faults and not has_depth[slot] else next(iter(faults))
            orders[slot], seconds = _fault(name, faults[name][slot]), self._blank_seconds[slot] - _BLANK_SECONDS
            if faults[name][slot] or name not in sights or name == "lidar" or seconds <= 0:
                continue
            # A camera is also blank when it is too close to something, or faces the edge of the floor.
            blocked, known = self._ahead(memory, slot, observation.mount[slot])
            rate = max(min(self._robot.max_turn_rate, 1.0), self._robot.slowest[ANGULAR_AXIS])
            puzzled = blocked or not known
            # Plain things are common, and turning does not help in the dark.
            if name == COLOUR and memory.colour_sight:
                puzzled = not memory.colour_sight.dark[slot]
            if blocked and slot not in self._turns and memory.route:
                too_close[slot] = True
                del orders[slot]
            elif seconds < math.tau / rate and (slot in self._turns or puzzled):
                orders[slot] = 0.0, self._turns.setdefault(slot, math.copysign(rate, observation.goal[slot, 1]))
                self._guess(memory, slot)
        return orders, too_close

    def _watch_other_cameras(self, observation: Observation, memory: ObstacleMemory) -> None:
        others = memory.sights[observation.depth is not None :][: len(observation.more_depth)]
        for number, sight in enumerate(others):
            name = f"camera more_cameras[{number}]"
            seconds = self._failing_seconds.get(name, 0.0) + observation.elapsed
            self._failing_seconds[name] = seconds * (not len(sight.slots))
            if self._failing_seconds[name] > _SIDE_CAMERA_SECONDS:
                self.notes[name] = f"{_fault(name, not sight.blank.all())}. The robot drives on without it"

    def _guess(self, memory: ObstacleMemory, slot: int) -> None:
        """Close the blank direction on the map, so that the route does not lead back to it."""
        reach, yaw = self._robot.footprint.radius + CELL / 2, math.radians(self._robot.cameras[0].yaw)
        ahead, aside = reach * math.cos(yaw), reach * math.sin(yaw)
        if memory.occupancy.state(slot, ahead, aside) < FREE:
            place = memory.occupancy.to_grid(slot, ahead, aside)
            memory.occupancy.mark(slot, place, place, GUESSED)

    def _ahead(self, memory: ObstacleMemory, slot: int, mount: Floats) -> tuple[bool, bool]:
        """Whether the map has an obstacle before the nearest floor in view, and whether it has that floor."""
        camera, occupancy = self._robot.cameras[0], memory.occupancy
        reach, yaw = max(self._robot.blind_range(*mount) + 0.2, BLIND_ZONE), math.radians(camera.yaw)
        way = [(camera.x + d * math.cos(yaw), camera.y + d * math.sin(yaw)) for d in np.arange(CELL, reach, CELL)]
        blocked = any(occupancy.clearance(slot, occupancy.to_grid(slot, *place)) < CELL for place in way)
        return blocked, occupancy.is_free(slot, *way[-1])


def _fault(sensor: str, frozen: bool | np.bool_) -> str:
    return f"the {sensor} is frozen: its reading stays the same as the robot moves" if frozen else blind(sensor)
