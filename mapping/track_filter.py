"""One robot's tracks of people: a Kalman filter of constant velocity for each, fed with the points of fans."""

import math

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.mapping import fans
from navol.mapping.fans import BINS, FIXED, MOTION, MOVED, SETTLED, is_free

MOST_TRACKS, FIELDS = 64, 14
X, Y, VX, VY, PLACE_VARIANCE, COVARIANCE, SPEED_VARIANCE = range(7)
"""A track's filter, in the odometry's frame. Both axes have the same variances."""
STAGE, UNSEEN, STOOD, EVIDENCE, _BORN_X, _BORN_Y, _SIGHTED = range(7, FIELDS)
"""One of the stages below; the seconds for which it has not been seen, has stood, and has been seen to move; where
it began; and whether it has points at this step.
"""
NONE, TENTATIVE, NEWLY_CONFIRMED, CONFIRMED = range(4)
STANDING = 0.2
"""m/s under which someone stands."""
_ACCELERATION_NOISE = 0.08
"""m2/s3."""
_NOISE, _NOISE_GROWTH = 0.08, 0.012
"""Metres by which a centre is misplaced, and more for each metre of range. One leg may hide the other."""
_GATE, _SIZE, _SAME = 0.45, 0.42, 0.3
"""Metres from a predicted centre within which a point may be a person's, the same from the measured one, and those
within which two tracks are one.
"""
_PROOF_SECONDS, _PROOF_METRES = 0.55, 0.25
"""For which, and by which, a thing must have moved to be a person."""
_LEAST_WALK = 0.7
"""Metres. What stands again after less may only have seemed to move, as furniture does while the wheels slip."""
_MEMORY, _STANDING_MEMORY, _TENTATIVE_MEMORY = 2.5, 6.0, 0.3
"""Seconds for which a track outlasts its last sighting."""


@kernel
def update_tracks(tracks: Floats, views: Floats, dt: float, patience: float) -> None:
    """Move `tracks` (MOST_TRACKS, FIELDS) on by `dt` seconds, to the fans `views` (S, BINS + 1, 4) of S sensors.

    Whoever has stood for `patience` seconds is a person no more, and so goes on the map.
    """
    live, hits = np.flatnonzero(tracks[:, STAGE]), _hits(views)
    for t in live:
        _predict(tracks[t], dt)
    owners = _assign(tracks, live, hits)
    for t in live:
        track = tracks[t]
        x, y, reach, moved = _centre(hits, owners, int(t))
        track[_SIGHTED] = not np.isnan(x)
        if track[_SIGHTED]:
            _correct(track, x, y, reach)
            track[UNSEEN], track[EVIDENCE] = (
                0.0,
                track[EVIDENCE] + dt * (1 if moved > 0.6 else 0 if moved > 0.25 else -1),
            )
        else:
            gone = False
            for view in views:
                gone |= is_free(view, track[X], track[Y], 0.25)
            track[UNSEEN] += dt * (6 if gone and track[STAGE] > TENTATIVE else 1)
        _review(track, dt, patience)
    _merge(tracks, live)
    _begin_tracks(tracks, hits, owners, dt)


@kernel
def _hits(views: Floats) -> Floats:
    """Of each point that is not fixed: its x, y and motion, and its sensor's x and y."""
    hits, count = np.empty((len(views) * BINS, 5)), 0
    for view in views:
        for k in range(BINS):
            if not np.isnan(view[k, fans.X]) and view[k, MOTION] != FIXED:
                hits[count] = view[k, fans.X], view[k, fans.Y], view[k, MOTION], view[BINS, fans.X], view[BINS, fans.Y]
                count += 1
    return hits[:count]


@kernel
def _predict(track: Floats, dt: float) -> None:
    noise = _ACCELERATION_NOISE * dt
    track[X], track[Y] = track[X] + dt * track[VX], track[Y] + dt * track[VY]
    track[PLACE_VARIANCE] += dt * (2 * track[COVARIANCE] + dt * (track[SPEED_VARIANCE] + noise / 3))
    track[COVARIANCE] += dt * (track[SPEED_VARIANCE] + noise / 2)
    track[SPEED_VARIANCE] += noise


@kernel
def _correct(track: Floats, x: float, y: float, reach: float) -> None:
    total = track[PLACE_VARIANCE] + (_NOISE + _NOISE_GROWTH * reach) ** 2
    gain, speed_gain, dx, dy = track[PLACE_VARIANCE] / total, track[COVARIANCE] / total, x - track[X], y - track[Y]
    track[X], track[Y] = track[X] + gain * dx, track[Y] + gain * dy
    track[VX], track[VY] = track[VX] + speed_gain * dx, track[VY] + speed_gain * dy
    track[SPEED_VARIANCE] -= speed_gain * track[COVARIANCE]
    track[PLACE_VARIANCE], track[COVARIANCE] = (1 - gain) * track[PLACE_VARIANCE], (1 - gain) * track[COVARIANCE]


@kernel
def _assign(tracks: Floats, live: Array, hits: Floats) -> Array:
    """The nearest track to each hit, or -1.

    What has not moved for a second can only be someone who is slow, and a walker who was lost must be seen to move.
    """
    owners, nearest = np.full(len(hits), -1), np.full(len(hits), np.inf)
    for t in live:
        x, y, gate = tracks[t, X], tracks[t, Y], _GATE + min(2 * math.sqrt(tracks[t, PLACE_VARIANCE]), 0.35)
        slow = tracks[t, STAGE] > TENTATIVE and math.hypot(tracks[t, VX], tracks[t, VY]) < 2.5 * STANDING
        doubtful = SETTLED if tracks[t, UNSEEN] < _TENTATIVE_MEMORY else fans.NEW
        for k in range(len(hits)):
            squared = (hits[k, 0] - x) ** 2 + (hits[k, 1] - y) ** 2
            if squared < min(nearest[k], (_SIZE * slow if hits[k, 2] <= doubtful else gate) ** 2):
                owners[k], nearest[k] = t, squared
    return owners


@kernel
def _centre(hits: Floats, owners: Array, owner: int) -> tuple[float, float, float, float]:
    """The centre behind a track's hits or NaN, its range, and the share of them that moved.

    Hits that are too far from it to be the same person's lose their owner.
    """
    x = y = reach = moved = np.nan
    for _ in range(2):
        count, sum_x, sum_y, sum_moved, eye_x, eye_y = 0, 0.0, 0.0, 0, 0.0, 0.0
        for k in range(len(hits)):
            if owners[k] == owner and (hits[k, 0] - x) ** 2 + (hits[k, 1] - y) ** 2 > _SIZE**2:
                owners[k] = -1
            elif owners[k] == owner:
                count, sum_x, sum_y = count + 1, sum_x + hits[k, 0], sum_y + hits[k, 1]
                sum_moved, eye_x, eye_y = sum_moved + (hits[k, 2] == MOVED), hits[k, 3], hits[k, 4]
        if count:
            dx, dy = sum_x / count - eye_x, sum_y / count - eye_y
            reach, moved = max(math.hypot(dx, dy), 1e-3), sum_moved / count
            # The wider a thing is, the further its centre lies behind its surface.
            stretch = 1 + min(max(0.3 * count * reach * math.tau / BINS, 0.05), 0.22) / reach
            x, y = eye_x + stretch * dx, eye_y + stretch * dy
    return x, y, reach, moved


@kernel
def _review(track: Floats, dt: float, patience: float) -> None:
    """Confirm or end a track."""
    speed = math.hypot(track[VX], track[VY])
    walked = math.hypot(track[X] - track[_BORN_X], track[Y] - track[_BORN_Y])
    if track[STAGE] == TENTATIVE:
        if track[_SIGHTED] and track[EVIDENCE] > _PROOF_SECONDS and walked > _PROOF_METRES and speed > STANDING:
            track[STAGE] = NEWLY_CONFIRMED
        elif track[UNSEEN] > _TENTATIVE_MEMORY or track[EVIDENCE] < -0.1:
            track[STAGE] = NONE
        return
    track[STOOD] = track[STOOD] + dt if speed < STANDING else max(track[STOOD] - 10 * dt, 0.0)
    if track[STOOD] > 0.5 and not track[_SIGHTED]:
        track[VX] = track[VY] = track[COVARIANCE] = track[SPEED_VARIANCE] = 0.0
    lost = track[UNSEEN] > (_STANDING_MEMORY if track[STOOD] else _MEMORY)
    track[STAGE] = NONE if lost or track[STOOD] > (patience if walked > _LEAST_WALK else 0.0) else CONFIRMED


@kernel
def _merge(tracks: Floats, live: Array) -> None:
    """Of two tracks in one place, the one that is confirmed stays, or else the one that is known better."""
    for one in live:
        for other in live:
            same = (tracks[one, X] - tracks[other, X]) ** 2 + (tracks[one, Y] - tracks[other, Y]) ** 2 < _SAME**2
            if same and one != other and _rank(tracks[other]) >= _rank(tracks[one]) and tracks[other, STAGE]:
                tracks[one, STAGE] = NONE


@kernel
def _rank(track: Floats) -> float:
    return track[STAGE] - track[SPEED_VARIANCE]


@kernel
def _begin_tracks(tracks: Floats, hits: Floats, owners: Array, dt: float) -> None:
    """About each hit that has moved and is nobody's. With no room, the furthest are left out."""
    seeds = np.flatnonzero((hits[:, 2] == MOVED) & (owners < 0))
    for seed in seeds[np.argsort(np.hypot(hits[seeds, 0] - hits[seeds, 3], hits[seeds, 1] - hits[seeds, 4]))]:
        if owners[seed] >= 0:
            continue
        owner = MOST_TRACKS + seed
        for k in range(len(hits)):
            near = (hits[k, 0] - hits[seed, 0]) ** 2 + (hits[k, 1] - hits[seed, 1]) ** 2 < _GATE**2
            if near and owners[k] < 0 and hits[k, 2] != SETTLED:
                owners[k] = owner
        x, y, reach, _ = _centre(hits, owners, owner)
        taken, free = False, tracks[:, STAGE].argmin()
        for track in tracks:
            taken |= track[STAGE] != NONE and (track[X] - x) ** 2 + (track[Y] - y) ** 2 < _SIZE**2
        if not (taken or tracks[free, STAGE]):
            track = tracks[free]
            track[:] = 0.0
            track[X] = track[_BORN_X] = x
            track[Y] = track[_BORN_Y] = y
            track[PLACE_VARIANCE], track[SPEED_VARIANCE] = (_NOISE + _NOISE_GROWTH * reach) ** 2, 1.0
            track[STAGE], track[EVIDENCE] = TENTATIVE, dt
