"""Learns from the sensors how a robot's odometry veers, and takes that out of the poses that place its map.

Wheels whose sizes differ by half a percent turn the odometry by a degree in every metre. After a few rooms the map then
has each wall twice, and doors that are closed by their own copies.
"""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.frames import frame_of, point_to_robot, point_to_world, wrap
from navol.mapping.scan_matching import match_views

_VEER, _TURN_SCALE, _VEER_VARIANCE, _COVARIANCE, _TURN_SCALE_VARIANCE = range(5)
"""A Kalman filter's belief: the radians that the odometry leaves out for each metre, and for each radian of a turn."""
_PRIOR = (0.0, 0.0, 0.015**2, 0.0, 0.04**2)
_WANDER = 0.0003**2
"""The variance that the veer gains in each metre, as floors and loads change."""
_APART = 0.6, 0.5
"""Metres or radians after which a view is matched with the one before."""
_LEAST_ERROR = 0.002
"""Radians by which even the best match may be wrong."""
_JUMP = 1.0
"""Metres. A longer step is a new localisation, and says nothing of the wheels."""


class Drift:
    def __init__(self, count: int, bins: int) -> None:
        self._beliefs = np.tile(_PRIOR, (count, 1))
        self._poses = np.zeros((count, 3, 3))
        """For each robot: the last pose from odometry, that pose corrected, and the odometry at the kept view."""
        self._views = np.full((count, bins, 2), np.inf)

    def corrected(self, poses: Floats, anew: Bools, calibrated: bool) -> Floats:
        """The poses (N, 3) from odometry, without the drift since each robot began `anew`.

        The error in turns is taken out only if the camera is `calibrated`, as a wrong focal length looks the same.
        """
        if anew.any():
            self._beliefs[anew], self._poses[anew], self._views[anew] = _PRIOR, poses[anew, None], np.inf
        return _advance(self._poses, self._beliefs, self._views, np.asarray(poses, np.float64), calibrated)

    def learn(self, views: Floats) -> None:
        """Take in the nearest points (N, bins, 2) at the last poses."""
        _learn(self._poses, self._beliefs, self._views, views)

    def learn_turns(self, slots: Array, turns: Floats) -> None:
        """Take in what `HorizonMatching.match` has found."""
        _learn_turns(self._beliefs, slots, np.ascontiguousarray(turns))


@kernel
def _motion(start: Floats, end: Floats) -> tuple[float, float, float]:
    ahead, aside = point_to_robot(frame_of(start[0], start[1], start[2]), end[0], end[1])
    return ahead, aside, wrap(end[2] - start[2])


@kernel
def _expected(belief: Floats, metres: float, turn: float) -> tuple[float, float, float, float]:
    """The radians that the odometry misses on a stretch, their variance, and their covariances with its two errors."""
    veer, scale, veer_variance, covariance, scale_variance = belief
    with_veer, with_scale = veer_variance * metres + covariance * turn, covariance * metres + scale_variance * turn
    return veer * metres + scale * turn, with_veer * metres + with_scale * turn, with_veer, with_scale


@kernel
def _advance(poses: Floats, beliefs: Floats, views: Floats, odometry: Floats, calibrated: bool) -> Floats:
    for n in range(len(odometry)):
        last, pose, belief = poses[n, 0], poses[n, 1], beliefs[n]
        ahead, aside, turn = _motion(last, odometry[n])
        missed, variance, _, _ = _expected(belief, ahead, turn * calibrated)
        # Only what is more than the estimate's own error is taken out, so good odometry stays as it is.
        missed *= max(1 - variance / (missed * missed + 1e-18), 0.0)
        if math.hypot(ahead, aside) > _JUMP:
            missed, views[n] = 0.0, np.inf
        pose[0], pose[1] = point_to_world(frame_of(pose[0], pose[1], pose[2]), ahead, aside)
        pose[2] += turn + missed
        last[:] = odometry[n]
    return poses[:, 1].copy()


@kernel
def _learn(poses: Floats, beliefs: Floats, kept: Floats, views: Floats) -> None:
    for n in range(len(views)):
        motion = ahead, aside, turn = _motion(poses[n, 2], poses[n, 0])
        near = math.hypot(ahead, aside) < _APART[0] and abs(turn) < _APART[1]
        if views[n].min() == np.inf or (near and kept[n].min() < np.inf):
            continue
        matched, variances = match_views(kept[n], views[n], motion)
        _update(beliefs[n], ahead, turn, matched[2] - turn, variances[2] + _LEAST_ERROR**2)
        kept[n], poses[n, 2] = views[n], poses[n, 0]


@kernel
def _learn_turns(beliefs: Floats, slots: Array, turns: Floats) -> None:
    for k, n in enumerate(slots):
        metres, turn, missed, variance = turns[k]
        _update(beliefs[n], metres, turn, missed, variance + _LEAST_ERROR**2)


@kernel
def _update(belief: Floats, metres: float, turn: float, missed: float, variance: float) -> None:
    """Take in that the odometry `missed` some radians on a stretch."""
    belief[_VEER_VARIANCE] += _WANDER * abs(metres)
    expected, doubt, with_veer, with_scale = _expected(belief, metres, turn)
    surprise = missed - expected
    weight = 1 / max(doubt + variance, surprise * surprise / 4)  # A bad match counts for little.
    belief[_VEER] += weight * with_veer * surprise
    belief[_TURN_SCALE] += weight * with_scale * surprise
    belief[_VEER_VARIANCE] -= weight * with_veer * with_veer
    belief[_COVARIANCE] -= weight * with_veer * with_scale
    belief[_TURN_SCALE_VARIANCE] -= weight * with_scale * with_scale
