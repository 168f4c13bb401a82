"""How a robot has moved between two views, by point-to-line ICP.

A view (B, 2) has the range and the bearing of the nearest point in each sector from right to left, or infinity.
"""

import cmath
import math

import numpy as np

from navol.arrays import Floats, kernel
from navol.frames import frame_of, point_to_robot
from navol.mapping.least_squares import Triple, observed, prior, solved

_ITERATIONS, _FEWEST_POINTS = 5, 6
_REACH = 0.25
"""Metres within which a point is paired with a line."""


@kernel
def _noise(distance: float) -> float:
    """Metres by which a point at that distance is typically misplaced."""
    return 0.004 + 0.0015 * distance * distance


@kernel
def _lines(view: Floats) -> Floats:
    """For each point (L, 5) that lies straight between its neighbours: x, y, the line's normal, and the `_noise`."""
    lines, count = np.empty((len(view), 5)), 0
    point = left = complex(np.nan)
    for k in range(len(view)):
        if view[k, 0] == np.inf:
            continue
        right, point, left = point, left, cmath.rect(view[k, 0], view[k, 1])
        length, noise = abs(left - right), _noise(abs(point))
        normal, middle = 1j * (left - right) / (length + 1e-9), (right + point + left) / 3
        if abs(((point - right) * normal.conjugate()).real) < 3 * noise and length < 0.3 * abs(point):
            lines[count] = middle.real, middle.imag, normal.real, normal.imag, noise
            count += 1
    return lines[:count]


@kernel
def _nearest(lines: Floats, x: float, y: float) -> int:
    """The line whose point is nearest to a place, or -1 if none is within `_REACH`."""
    nearest, least = -1, _REACH**2
    for k in range(len(lines)):
        squared = (lines[k, 0] - x) ** 2 + (lines[k, 1] - y) ** 2
        if squared < least:
            nearest, least = k, squared
    return nearest


@kernel
def match_views(earlier: Floats, later: Floats, guess: Triple) -> tuple[Triple, Triple]:
    """The later view's pose in the frame of the earlier one, from a `guess` at it, and the variances of its parts.

    Those are infinite if the views have too little in common.
    """
    old, new, slip = _lines(earlier), _lines(later), 0.02 + 0.04 * math.hypot(guess[0], guess[1])
    pose, variances, matched = guess, (np.inf, np.inf, np.inf), 0.0
    for iteration in range(_ITERATIONS):
        equations, matched = prior(guess, (slip, slip, 0.1)), 0.0
        frame = _, _, cos, sin = frame_of(*pose)
        for k in range(len(old)):
            x, y = point_to_robot(frame, old[k, 0], old[k, 1])
            nearest = _nearest(new, x, y)
            if nearest < 0:
                continue
            line_x, line_y, across_x, across_y, noise = new[nearest]
            error, noise = (x - line_x) * across_x + (y - line_y) * across_y, math.hypot(noise, old[k, 4])
            fit = 1 / (1 + (error / (noise + 0.04 / 2**iteration)) ** 2)  # Cauchy's weight, ever stricter.
            slopes = sin * across_y - cos * across_x, -sin * across_x - cos * across_y, y * across_x - x * across_y
            value = slopes[0] * pose[0] + slopes[1] * pose[1] + slopes[2] * pose[2] - error
            equations, matched = observed(equations, slopes, value, fit / noise**2), matched + fit
        pose, variances = solved(equations)
    return (pose, variances) if matched >= _FEWEST_POINTS else (guess, (np.inf, np.inf, np.inf))
