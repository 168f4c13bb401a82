"""Tracks the people about N robots, and keeps them off the map. Whatever moves and is of a person's size counts."""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.frames import frame_of, point_to_robot
from navol.mapping import depth_points as seen
from navol.mapping import fans
from navol.mapping.cells import Cells, cells_of
from navol.mapping.fans import Fans
from navol.mapping.fixtures import age_points, wipe_trail
from navol.mapping.occupancy import OccupancyMap
from navol.mapping.perception import CameraSight, LidarSight, Sight
from navol.mapping.track_filter import (
    EVIDENCE,
    FIELDS,
    MOST_TRACKS,
    NEWLY_CONFIRMED,
    PLACE_VARIANCE,
    SPEED_VARIANCE,
    STAGE,
    STANDING,
    VX,
    VY,
    X,
    Y,
    update_tracks,
)
from navol.robot.settings import Robot
from navol.types import FORECAST_FIELDS, Observation

_LIKELY = 0.3
"""Seconds for which a tentative track must have been seen to move, to be forecast."""
_MASK = 0.42
"""Metres from a person's centre within which points stay off the map."""
_TRAIL_SECONDS = 1.0
"""A trail is wiped for so long back. It was left before the track was confirmed."""
_MOST_SUSPECTS, _SUSPECT_RANGE, _SUSPECT_ERRORS = 16, 3.5, (0.06, 0.03)
_LEAST_GROWTH, _GROWTH_WITH_SPEED = 0.02, 0.1
"""m/s by which the error of a forecast grows, beside that of the velocity, and the share of the speed that adds."""


class PeopleTracker:
    """It uses the lidar if that has a scan, and else every depth camera."""

    def __init__(self, robot: Robot, count: int) -> None:
        self._patience, self._fans = float(robot.patience), dict[object, Fans]()
        self._tracks = np.zeros((count, MOST_TRACKS, FIELDS))
        self.forecasts: Floats = np.zeros((count, 0, FORECAST_FIELDS))
        """As `Plan.people`."""
        self._views, self._poses = np.zeros((count, 0, fans.BINS + 1, 4)), np.zeros((count, 3))

    def update(self, sights: list[Sight], observation: Observation, occupancy: OccupancyMap, anew: Bools) -> None:
        """Follow the people in `sights`, and take their points out of those. Call it before they go on the map."""
        count, poses, elapsed = len(anew), np.ascontiguousarray(observation.pose), float(observation.elapsed)
        ranging = [sight for sight in sights if isinstance(sight, CameraSight | LidarSight)]
        by_lidar = any(isinstance(sight, LidarSight) and not sight.blank.all() for sight in ranging)
        used = {
            sight.lidar if isinstance(sight, LidarSight) else sight.camera: sight
            for sight in ranging
            if isinstance(sight, LidarSight) == by_lidar
        }
        self._fans |= {sensor: Fans(count) for sensor in used if sensor not in self._fans}
        for sensor_fans in self._fans.values():
            sensor_fans.begin_step(elapsed, anew)
        slots, lags = np.flatnonzero(np.full(count, observation.active)), np.full(count, observation.delay)
        age_points(occupancy.grids, slots, occupancy.poses, elapsed)
        views = [np.zeros((count, 0, fans.BINS + 1, 4))]
        for sensor, sight in used.items():
            self._fans[sensor].add(sight, poses, occupancy)
            views.append(self._fans[sensor].now[:, None])
        self._tracks[anew] = 0.0
        self._views, self._poses[:] = np.concatenate(views, axis=1), poses
        most = _update(self._tracks, slots, self._views, elapsed, self._patience)
        self.forecasts = np.full((count, most, FORECAST_FIELDS), np.inf)
        _forecast(self._tracks, slots, poses, lags + observation.age, self.forecasts)
        _wipe_trails(self._tracks, slots, occupancy.grids, occupancy.origins)
        for sight in ranging:
            _mask(self._tracks, slots, poses, sight.points, sight.counts)

    def suspects(self, slots: Array) -> Floats:
        """Like `forecasts`, for those robots: the narrow things nearby that may be people who have not moved yet."""
        return _suspects(slots, self._views, self._poses, self.forecasts)


@kernel
def _update(tracks: Floats, slots: Array, views: Floats, dt: float, patience: float) -> int:
    """Returns the most people that any robot knows of."""
    most = 0
    for n in slots:
        update_tracks(tracks[n], views[n], dt, patience)
        most = max(most, len(_likely_people(tracks[n])))
    return most


@kernel
def _people(tracks: Floats) -> Array:
    return np.flatnonzero(tracks[:, STAGE] >= NEWLY_CONFIRMED)


@kernel
def _likely_people(tracks: Floats) -> Array:
    """A robot makes way for these too. That costs little if they are nobody, where a hole in the map would not."""
    return np.flatnonzero((tracks[:, STAGE] >= NEWLY_CONFIRMED) | (tracks[:, STAGE] * tracks[:, EVIDENCE] > _LIKELY))


@kernel
def _forecast(tracks: Floats, slots: Array, poses: Floats, lags: Floats, forecasts: Floats) -> None:
    for n in slots:
        frame = frame_of(poses[n, 0], poses[n, 1], poses[n, 2])
        for row, t in enumerate(_likely_people(tracks[n])):
            track = tracks[n, t]
            speed = math.hypot(track[VX], track[VY])
            share = min(speed / STANDING, 1.0) ** 2  # The velocity of someone who stands is only noise.
            x, y = point_to_robot(frame, track[X], track[Y])
            vx, vy = point_to_robot((0.0, 0.0, frame[2], frame[3]), share * track[VX], share * track[VY])
            growth = _LEAST_GROWTH + _GROWTH_WITH_SPEED * speed + 0.3 * share * math.sqrt(track[SPEED_VARIANCE])
            error = min(math.sqrt(track[PLACE_VARIANCE]), 0.4) + growth * lags[n]
            forecasts[n, row] = x + vx * lags[n], y + vy * lags[n], vx, vy, error, growth


@kernel
def _suspects(slots: Array, views: Floats, poses: Floats, forecasts: Floats) -> Floats:
    suspects = np.full((len(poses), _MOST_SUSPECTS, FORECAST_FIELDS), np.inf)
    for n in slots:
        frame, rows = frame_of(poses[n, 0], poses[n, 1], poses[n, 2]), suspects[n]
        for view in views[n]:
            for u, v in fans.narrow_things(view):
                x, y = point_to_robot(frame, u, v)
                known, ranges = False, np.hypot(rows[:, 0], rows[:, 1])
                for person in forecasts[n]:
                    known |= (person[0] - x) ** 2 + (person[1] - y) ** 2 < _MASK**2
                if not known and math.hypot(x, y) < min(ranges.max(), _SUSPECT_RANGE):
                    rows[ranges.argmax()] = x, y, 0.0, 0.0, _SUSPECT_ERRORS[0], _SUSPECT_ERRORS[1]
    return suspects


@kernel
def _mask(tracks: Floats, slots: Array, poses: Floats, points: Floats, counts: Array) -> None:
    for n in slots:
        frame = frame_of(poses[n, 0], poses[n, 1], poses[n, 2])
        for t in _people(tracks[n]):
            (x, y), kept = point_to_robot(frame, tracks[n, t, X], tracks[n, t, Y]), 0
            for k in range(counts[n]):
                # The edge of the floor is never a person.
                own = (points[n, k, seen.X] - x) ** 2 + (points[n, k, seen.Y] - y) ** 2 < _MASK**2
                if not (own and points[n, k, seen.HIGH] > 0):
                    for field in range(seen.POINT_FIELDS):
                        points[n, kept, field] = points[n, k, field]
                    kept += 1
            counts[n] = kept


@kernel
def _wipe_trails(tracks: Floats, slots: Array, grids: Cells, origins: Floats) -> None:
    for n in slots:
        for track in tracks[n]:
            if track[STAGE] == NEWLY_CONFIRMED:
                x, y = track[X] - origins[n, 0], track[Y] - origins[n, 1]
                wipe_trail(cells_of(grids, n), x, y, -_TRAIL_SECONDS * track[VX], -_TRAIL_SECONDS * track[VY])
