"""The occupancy grids of N robots, placed by odometry. Each cell is free, occupied or unknown."""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.body import Body
from navol.frames import frame_of, point_to_world
from navol.grid import Grid, sample
from navol.mapping import cells
from navol.mapping.cells import CELL, SIZE, Cells, cells_of
from navol.mapping.integration import add_frames, add_scans
from navol.mapping.learned_perception import ColourSight
from navol.mapping.perception import CameraSight, LidarSight, Sight
from navol.mapping.predictions import BELIEFS, add_predictions
from navol.robot.routing import COMFORTABLE_GAP
from navol.robot.settings import Robot
from navol.robot.sweep import nearby

_RIM = 80
"""Cells from the grid's edge at which it is moved to centre on the robot again. What falls off is forgotten."""


class OccupancyMap:
    def __init__(self, robot: Robot, count: int) -> None:
        self._body, most = robot.footprint.body, robot.footprint.radius + COMFORTABLE_GAP
        self.grids = Cells(
            np.zeros((count, SIZE, SIZE), np.uint8),
            np.zeros((count, SIZE, SIZE, cells.DETAILS), np.uint8),
            np.full((count, SIZE, SIZE), most, np.float32),
            most,
            np.zeros((count, SIZE, SIZE), np.uint8),
        )
        self._beliefs = np.zeros((count, SIZE, SIZE, 0), np.int8)
        """What the perception network has said of each cell. It takes no room until that has said something."""
        self.poses = np.zeros((count, 3))
        """Of each robot, from the corner of its grid."""
        self.origins = np.zeros((count, 2))
        """The corner of each grid, in the odometry's frame."""
        self._slots = np.arange(0)
        # A robot is taken to have room to turn where it starts, or it could never look round.
        reach = robot.footprint.radius / CELL + 1
        self._middle = slice(SIZE // 2 - math.ceil(reach), SIZE // 2 + math.ceil(reach))
        offsets = np.arange(self._middle.start, self._middle.stop) + 0.5 - SIZE // 2
        self._first_circle = np.where(np.hypot(offsets, offsets[:, None]) < reach, cells.CLEAR, cells.UNKNOWN)

    def of(self, slot: int) -> Cells:
        return cells_of(self.grids, slot)

    def place(self, poses: Floats, active: Bools, anew: Bools) -> Bools:
        """Put the robots at `poses` from odometry, and wipe the grids that begin `anew`. Returns which grids moved."""
        states, details, clearance, most, hazards = self.grids
        if anew.any():
            states[anew], clearance[anew], hazards[anew], self._beliefs[anew] = cells.UNKNOWN, most, 0, 0
            states[anew, self._middle, self._middle] = self._first_circle
            self.origins[anew] = poses[anew, :2] - SIZE * CELL / 2
        shifts = np.rint((poses[:, :2] - self.origins) / CELL - SIZE / 2)
        moved = np.abs(shifts).max(1) > SIZE / 2 - _RIM
        for slot in np.flatnonzero(moved):
            self.origins[slot] += shifts[slot] * CELL
            shift = shifts[slot].clip(-SIZE, SIZE).astype(int)
            source, target = (tuple(slice(max(s, 0), SIZE + min(s, 0)) for s in way) for way in (shift, -shift))
            blanks = (states, cells.UNKNOWN), (details, 0), (clearance, most), (hazards, 0), (self._beliefs, 0)
            for grids, blank in blanks:
                grid = grids[slot]
                kept = grid[source].copy()
                grid[:] = blank
                grid[target] = kept
        self.poses[:], self._slots = poses, np.flatnonzero(active)
        self.poses[:, :2] -= self.origins
        return moved

    def take_back(self, slot: int, slipped: Floats) -> None:
        """Undo on a robot's grid a motion (2,) that its odometry counted, and that did not happen."""
        self.origins[slot] += slipped.clip(-1, 1)
        self.poses[slot, :2] -= slipped.clip(-1, 1)

    def add(self, sights: list[Sight], lasting: Bools) -> None:
        """Add what the sensors show. A lidar shows free floor only to a robot that has no camera to see it with.

        A faint point must be seen in two readings, unless a robot's map (N,) is not `lasting` enough for that.
        """
        grids, poses, fresh = self.grids, self.poses, np.zeros_like(lasting)
        for sight in sights:
            fresh |= ~sight.repeated
        _begin_step(grids, self._slots, poses, self._body, fresh)
        for sight in sights:
            faint = np.where(lasting, np.where(sight.repeated, cells.UNKNOWN, cells.SUSPECTED), cells.SEEN)
            slots, readings, found = sight.slots, sight.readings, (sight.points, sight.counts, faint)
            if isinstance(sight, CameraSight):
                view = sight.intrinsics, sight.eyes, (*found, sight.columns), float(sight.camera.near)
                add_frames(grids, slots, poses, readings, *view, self._body)
            elif isinstance(sight, LidarSight):
                mount = float(sight.lidar.x), float(sight.lidar.y), float(sight.lidar.height)
                add_scans(grids, slots, poses, readings, sight.angles, mount, found, len(sights) == 1, self._body)
            elif isinstance(sight, ColourSight):
                sectors, predicted = (sight.view.slopes, sight.view.nearest), (sight.chances, sight.sectors)
                if not self._beliefs.size:
                    self._beliefs = np.zeros((len(poses), SIZE, SIZE, BELIEFS), np.int8)
                beliefs, eyes = self._beliefs, sight.eyes
                add_predictions(grids, beliefs, slots, poses, eyes, sectors, predicted, sight.has_depth, self._body)

    def scans(self) -> Floats:
        """Ranges (N, SCAN_BINS) in metres to what is occupied, anticlockwise from straight behind each robot."""
        return _scans(self.grids, self._slots, self.poses)

    def obstacles(self, reach: float) -> Floats:
        """The points (N, P, 2) within `reach` of each robot, in its frame. Infinite rows fill up the shorter lists."""
        return _obstacles(self.grids, self._slots, self.poses, reach, False)

    def frontiers(self, reach: float) -> Floats:
        """Likewise, the places at which the unknown begins."""
        return _obstacles(self.grids, self._slots, self.poses, reach, True)

    def is_free(self, slot: int, ahead: float, aside: float) -> bool:
        """Whether a place in a robot's frame is known to be free floor."""
        return self.state(slot, ahead, aside) == cells.FREE

    def state(self, slot: int, ahead: float, aside: float) -> int:
        return cells.state_at(self.grids.states[slot], *self.to_grid(slot, ahead, aside))

    def clearance(self, slot: int, place: tuple[float, float]) -> float:
        """Metres from a place on a robot's grid to the nearest obstacle, up to a little more than its half width."""
        return sample(Grid(self.grids.clearance[slot], 0.0, 0.0, CELL), *place)

    def gaps(self, slot: int, reach: float) -> Floats:
        """The x, y and distance from the body (P, 3) of the points within `reach` of one robot's body."""
        x, y, yaw = self.poses[slot]
        points = cells.outline(self.of(slot), x, y, yaw, sum(self._body) + reach)
        return nearby(points, self._body, reach)[0]

    def to_grid(self, slot: int, ahead: float, aside: float) -> tuple[float, float]:
        return point_to_world(frame_of(*self.poses[slot].tolist()), float(ahead), float(aside))

    def mark(self, slot: int, start: tuple[float, float], end: tuple[float, float], state: int) -> None:
        """Occupy a line on a robot's grid with something that its sensors do not show."""
        grid, (eye_x, eye_y, _) = self.of(slot), self.poses[slot].tolist()
        for x, y in np.linspace(start, end, 1 + math.ceil(2 * math.dist(start, end) / CELL)).tolist():
            cells.remember(grid, x, y, 0.0, 0.0, state, eye_x, eye_y)

    def forget(self, slot: int, states: tuple[int, ...], beyond: float) -> None:
        """Make the cells in those states unknown, but for those seen or predicted within `beyond` metres."""
        cells.forget_states(self.of(slot), np.array(states), self.poses[slot, 0], self.poses[slot, 1], beyond)


@kernel
def _begin_step(grids: Cells, slots: Array, poses: Floats, body: Body, fresh: Bools) -> None:
    for n in slots:
        if fresh[n]:
            cells.expire_suspects(cells_of(grids, n), poses[n, 0], poses[n, 1])
        cells.stand(cells_of(grids, n), body, poses[n, 0], poses[n, 1], poses[n, 2])


@kernel
def _scans(grids: Cells, slots: Array, poses: Floats) -> Floats:
    scans = np.full((len(poses), cells.SCAN_BINS), cells.SCAN_RANGE, np.float32)
    for n in slots:
        cells.scan(cells_of(grids, n), poses[n, 0], poses[n, 1], poses[n, 2], scans[n])
    return scans


@kernel
def _obstacles(grids: Cells, slots: Array, poses: Floats, reach: float, unknown: bool) -> Floats:
    lists: list[Floats] = [np.empty((0, 2)) for _ in slots]
    most = 0
    for k, n in enumerate(slots):
        x, y, yaw = poses[n]
        grid = cells_of(grids, n)
        lists[k] = cells.frontier(grid, x, y, yaw, reach) if unknown else cells.outline(grid, x, y, yaw, reach)
    for points in lists:
        most = max(most, len(points))
    obstacles = np.full((len(poses), most, 2), np.inf)
    for k in range(len(slots)):
        for p in range(len(lists[k])):
            obstacles[slots[k], p, 0], obstacles[slots[k], p, 1] = lists[k][p, 0], lists[k][p, 1]
    return obstacles
