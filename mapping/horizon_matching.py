"""How far a colour camera has turned between two views, from the upright edges that cross its horizon.

The perception network's points are too rough for scan matching, but an edge's bearing is exact to a fraction of a
pixel. The network's distances are needed only to allow for how the edges spread out as the robot drives.
"""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.frames import relative_poses
from navol.mapping.ground_view import DEPTH, NEARNESS, OUTSIDE, WIDTH, GroundView
from navol.mapping.keyframes import Keyframes
from navol.mapping.least_squares import observed, prior, solved
from navol.robot.camera import YAW, Camera

_BAND = np.flatnonzero(np.abs(NEARNESS) < 0.35)
"""The rows about the horizon. As many lie above it as below, so a roll does not shift their mean."""
_NOISE = 1.0
"""Of 255, in a profile."""
_SHIFT_ERROR, _SPREAD_ERROR = 0.15, 0.8
"""By how many pixels an edge is misplaced, and by what share of its parallax. It may lie behind the obstacle."""
_ALIKE = 4.0
"""Neighbouring columns err together, so about this many count as one."""
_ITERATIONS = 5


class HorizonMatching:
    def __init__(self, camera: Camera, count: int) -> None:
        self._camera, self._profiles = camera, np.zeros((count, WIDTH))
        self._keyframes = Keyframes(count, apart=(0.25, 0.25), furthest=(0.7, 0.8))

    def match(
        self, view: GroundView, distances: Floats, poses: Floats, slots: Array, anew: Bools
    ) -> tuple[Array, Floats]:
        """For the robots in `slots`, which odometry puts at `poses` (N, 3), with obstacles at `distances` (N, SECTORS).

        Returns the slots that were matched. For each it gives (S, 4) the metres and the radians that odometry has
        counted since the earlier view, the radians that it has missed, and their variance.
        """
        earlier, motions, _, slots, matched = self._keyframes.pair(poses, slots, anew)
        if not len(slots):
            return slots, np.zeros((0, 4))
        ends = earlier[slots], poses[slots]
        seen = relative_poses(*(self._camera.eyes(end)[:, (0, 1, YAW)] for end in ends))
        found = _match_all(slots, matched, self._profiles, view.pixels, _BAND, view.slopes, distances, seen)
        return slots[matched], np.column_stack([motions[slots, ::2], found])[matched]


@kernel
def _match_all(
    slots: Array,
    usable: Array,
    profiles: Floats,
    pixels: Array,
    band: Array,
    slopes: Floats,
    distances: Floats,
    motions: Floats,
) -> Floats:
    found = np.zeros((len(slots), 2))
    for k, n in enumerate(slots):
        profile = _profile(pixels[n], band)
        if usable[k]:
            found[k] = _match(profiles[n], profile, slopes[n], distances[n], motions[k])
        profiles[n] = profile
    return found


@kernel
def _profile(pixels: Array, band: Array) -> Floats:
    """The band's brightness (WIDTH,) without slow changes, which depend on the viewpoint. NaN where the frame ends."""
    greys, profile = np.zeros(WIDTH), np.full(WIDTH, np.nan)
    for row in band:
        for column in range(WIDTH):
            red, green, blue = pixels[row, column, :DEPTH]
            inside = pixels[row, column, DEPTH] != OUTSIDE
            greys[column] += (1.0 * red + green + blue) / (3 * len(band)) if inside else np.nan
    for column in range(4, WIDTH - 4):
        sharp = (greys[column - 1] + 2 * greys[column] + greys[column + 1]) / 4
        profile[column] = sharp - greys[column - 4 : column + 5].mean()
    return profile


@kernel
def _match(earlier: Floats, later: Floats, slopes: Floats, distances: Floats, motion: Floats) -> tuple[float, float]:
    """The radians to add to the `motion`, and their variance. The parallax's scale and the exposure are fitted too."""
    step = (slopes[0] - slopes[1]) / 2
    state, variances = (0.0, 1.0, 1.0), (np.inf, np.inf, np.inf)
    for iteration in range(_ITERATIONS):
        missed, scale, gain = state
        cos, sin = math.cos(motion[2] + missed), math.sin(motion[2] + missed)
        equations = prior((0.0, 1.0, 1.0), (0.05, 0.3, 0.1))
        for column in range(1, WIDTH - 1):
            sector = column // 2
            slope, nearness = slopes[0] + step * (0.5 - column), 1 / distances[sector]
            ahead = cos - sin * slope + scale * nearness * motion[0]
            then = (sin + cos * slope + scale * nearness * motion[1]) / ahead
            place = (slopes[0] - then) / step + 0.5
            if not (ahead > 0.1 and 0 <= place < WIDTH - 1):
                continue
            share = place - int(place)
            seen = earlier[int(place)] * (1 - share) + earlier[int(place) + 1] * share
            error, gradient = gain * seen - later[column], (later[column + 1] - later[column - 1]) / 2
            if math.isnan(error + gradient):
                continue
            by_turn, by_scale = -(1 + then * slope) / step, nearness * (then * motion[0] - motion[1]) / (ahead * step)
            noise = _NOISE**2 + gradient**2 * (_SHIFT_ERROR**2 + (_SPREAD_ERROR * by_scale) ** 2)
            fit = 1 / (1 + error**2 / (noise * (2 + 16 / 4**iteration)))  # Cauchy's weight, ever stricter.
            effects = gradient * by_turn, gradient * by_scale, seen
            value = effects[0] * missed + effects[1] * scale + effects[2] * gain - error
            equations = observed(equations, effects, value, fit / noise)
        state, variances = solved(equations)
    return state[0], _ALIKE * variances[0]
