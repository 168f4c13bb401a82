"""From an observation to what each sensor shows at this step, in the robot's frame."""

import math
from dataclasses import dataclass

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.mapping.depth_points import COLUMN_FIELDS, FAINT, POINT_FIELDS, POINTS_IN_A_COLUMN, TRUST, X, Y, read_frames
from navol.mapping.floor_plane import FloorPlane
from navol.mapping.lidar_points import read_scans
from navol.robot.camera import Camera
from navol.robot.lidar import Lidar
from navol.robot.settings import Robot
from navol.types import Observation

_EDGE_RANGE = 3.0
"""Metres within which a missing floor is believed."""
_BLANK_SHARE = 0.02
"""A covered sensor still gives some speckle, in a smaller share of its readings than this."""
_ROCKING = math.radians(2.5)
"""A lidar that is tilted by this much sees the floor, so returns from further than that are not obstacles."""
_STILL = 0.01
"""Metres or radians. A robot that has moved less than this may well see the same again."""


@dataclass(frozen=True)
class Sight:
    """What one sensor of N robots shows."""

    readings: Floats
    """(N, H, W) depth or (N, B) ranges."""
    slots: Array
    """The robots for which the rest holds: those whose reading is neither blank nor left over from another place."""
    blank: Bools
    repeated: Bools
    """(N,) where the reading is exactly the last one."""
    points: Floats
    """(N, P, 5) obstacle points, as in `depth_points`."""
    counts: Array
    """(N,) how many of them each robot has."""


@dataclass(frozen=True)
class CameraSight(Sight):
    camera: Camera
    intrinsics: Floats
    eyes: Floats
    """(N, 6) the camera's true pose on each robot."""
    columns: Floats
    """(N, W, 5) as in `depth_points`."""
    misread: Bools
    """(N,) where earlier frames have turned out to be read with a wrong floor."""


@dataclass(frozen=True)
class LidarSight(Sight):
    lidar: Lidar
    angles: Floats
    """(B,) of the beams, in the robot's frame."""


class Perception:
    """For `count` robots. It learns the errors of their cameras' mounts."""

    def __init__(self, robot: Robot, count: int) -> None:
        self._robot, self._origin = robot, np.zeros((count, 3))
        self.floors = [FloorPlane(count) for _ in robot.cameras]
        self.wary = np.ones(count, bool)
        """Which robots avoid long stretches where a camera that otherwise sees the floor sees none."""
        self._repeats = [Repeats() for _ in range(len(robot.cameras) + 1)]
        """For each camera, and then for the lidar."""

    def look(self, observation: Observation) -> list[Sight]:
        """A sight for each depth camera that has a frame, and then one for the lidar if it has a scan."""
        robot, sights = self._robot, list[Sight]()
        if observation.first.any():
            self.wary |= observation.first
            for floor in self.floors:
                floor.reset(observation.first)
        frames = zip(robot.cameras, (observation.depth, *observation.more_depth), strict=False)
        for number, (camera, depth) in enumerate(frames):
            if depth is not None:
                sights.append(self._camera_sight(number, camera, np.ascontiguousarray(depth, np.float32), observation))
        if robot.lidar and observation.ranges is not None:
            sights.append(self._lidar_sight(robot.lidar, np.array(observation.ranges, np.float32), observation))
        return sights

    def _camera_sight(self, number: int, camera: Camera, depth: Floats, observation: Observation) -> CameraSight:
        (count, height, width), body = depth.shape, self._robot.footprint
        intrinsics = np.full((count, 4), camera.intrinsics(width, height)) if number else observation.intrinsics
        eyes = camera.eyes(self._origin, None if number else observation.mount, observation.tilt)
        slots, blank, repeated = self._repeats[number].compare(depth, observation)
        slacks, misread = self.floors[number].correct(
            slots, depth, intrinsics, eyes, observation.elapsed, observation.velocity[:, 1].copy()
        )
        points, counts = np.empty((count, width * POINTS_IN_A_COLUMN, POINT_FIELDS)), np.zeros(count, np.int64)
        columns = np.empty((count, width, COLUMN_FIELDS))
        band, edge_range = (float(body.step), float(body.height)), min(_EDGE_RANGE, 0.8 * camera.far)
        wary = self.wary & self.floors[number].settled
        read_frames(slots, depth, intrinsics, eyes, slacks, band, edge_range, wary, points, counts, columns)
        self._repeats[number].note_bare(depth[:, -1], slots, counts)
        return CameraSight(depth, slots, blank, repeated, points, counts, camera, intrinsics, eyes, columns, misread)

    def _lidar_sight(self, lidar: Lidar, ranges: Floats, observation: Observation) -> LidarSight:
        (count, beams), body = ranges.shape, self._robot.footprint
        slots, blank, repeated = self._repeats[-1].compare(ranges, observation)
        angles = lidar.angles(beams) + math.radians(lidar.yaw)
        points, counts = np.empty((count, beams, POINT_FIELDS)), np.zeros(count, np.int64)
        tilts = np.zeros((count, 2)) if observation.tilt is None else observation.tilt
        limits = float(lidar.near), float(min(0.999 * lidar.far, max(lidar.height / _ROCKING, 3.0)))
        mount = float(lidar.x), float(lidar.y), float(lidar.height)
        covered = read_scans(slots, ranges, angles, mount, limits, tilts, float(body.step), body.body, points, counts)
        self._repeats[-1].note_bare(ranges, slots, counts)
        return LidarSight(ranges, slots[~covered[slots]], blank | covered, repeated, points, counts, lidar, angles)


class Repeats:
    """Tells when one sensor of N robots gives its last reading again."""

    def __init__(self) -> None:
        self._last: tuple[Floats, Floats, Bools] = np.zeros((0, 0)), np.zeros((0, 3)), np.zeros(0, bool)
        """The last readings, the poses from which those were first had, and which were bare."""

    def compare(self, readings: Floats, observation: Observation) -> tuple[Array, Bools, Bools]:
        """The `slots`, `blank` and `repeated` of a `Sight`."""
        flat = readings.reshape(len(readings), -1)
        if self._last[0].shape != flat.shape:
            self._last = np.zeros_like(flat), np.zeros((len(flat), 3)), np.zeros(len(flat), bool)
        return _compare(flat, observation.pose, observation.first, np.full(len(flat), observation.active), *self._last)

    def note_bare(self, last_rows: Floats, slots: Array, counts: Array) -> None:
        """Without noise, as in a simulator, a bare floor looks exactly the same from anywhere. That is no repeat."""
        bare = self._last[2]
        bare[slots] = counts[slots] == 0
        if bare.any():
            bare &= np.ptp(last_rows, axis=1) == 0


@kernel
def _compare(
    readings: Floats, poses: Floats, first: Bools, active: Bools, last: Floats, last_poses: Floats, bare: Bools
) -> tuple[Array, Bools, Bools]:
    """Returns the usable slots, and which readings (N, R) are blank and which repeated. It updates the last ones."""
    count, size = readings.shape
    usable, blank, repeated = active.copy(), np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    for n in np.flatnonzero(active):
        known = changed = 0
        for k in range(size):
            known, changed = known + (readings[n, k] > 0), changed + (readings[n, k] != last[n, k])
            last[n, k] = readings[n, k]
        blank[n], repeated[n] = known < _BLANK_SHARE * size, not (changed or first[n] or bare[n])
        if not repeated[n]:
            last_poses[n] = poses[n]
        usable[n] = not blank[n] and np.abs(poses[n] - last_poses[n]).max() < _STILL
    return np.flatnonzero(usable), blank, repeated


def keep_nearest(nearest: Floats, sights: list[Sight], span: float) -> None:
    """Put the points of `sights` into `nearest` (N, bins, 2): the range and bearing of the nearest in each sector.

    The sectors divide `span` radians, from right to left about straight ahead. Those with no point hold infinity.
    """
    for sight in sights:
        _lower(nearest, sight.points, sight.counts, span)


@kernel
def _lower(nearest: Floats, points: Floats, counts: Array, span: float) -> None:
    bins = nearest.shape[1]
    for n in range(len(nearest)):
        for k in range(counts[n]):
            x, y = points[n, k, X], points[n, k, Y]
            bearing, distance = math.atan2(y, x), math.sqrt(x * x + y * y)
            place = (bearing / span + 0.5) * bins
            if 0 <= place < bins and points[n, k, TRUST] >= FAINT and distance < nearest[n, int(place), 0]:
                nearest[n, int(place), 0], nearest[n, int(place), 1] = distance, bearing
