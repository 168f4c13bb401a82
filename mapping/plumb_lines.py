"""Learns how a colour camera's pitch and roll differ from the stated ones, from how upright edges lean.

At 0.45 m up, one degree moves an obstacle that is 1.5 m away by 9 cm. Corners, door frames and most legs are plumb, so
in a `ground_view` they run straight down. A roll leans them all one way, and a pitch makes them converge.
"""

import math

import numpy as np

from navol.arrays import Array, Bools, Floats, kernel
from navol.mapping.ground_view import DEPTH, NEARNESS, OUTSIDE, ROWS, WIDTH, GroundView
from navol.mapping.least_squares import Triple, observed, prior, solved

_CONTRAST = 6
"""The least step across an edge, in the sum of red, green and blue."""
_FEWEST_ROWS = 7
_WANDER, _BENT = 1.1, 0.5
"""The most pixels by which a straight edge moves from row to row, and by which it is typically off its line."""
_PIXEL_ERROR = 0.12
"""By how many pixels an edge is misplaced along much of its length, as a staircase of pixels is."""
_STATED_ERROR, _ROCKING, _LEANING = math.radians(2), math.radians(1.1), math.radians(0.4)
"""Standard deviations: of the stated mount, of the body in one frame, and of what seems plumb."""
_LEAST_ERROR = math.radians(0.25)
"""The estimate is never trusted more than this, so that it follows a mount that gives way."""
_MOST = math.radians(8)
_ANY_TILT = math.radians(4)
"""Each fit begins this unsure, or an early mistake would discredit all the edges that contradict it."""
_ITERATIONS = 4


class PlumbLines:
    def __init__(self, count: int) -> None:
        self.errors = np.zeros((count, 2))
        """The true pitch and roll minus the stated ones, in radians."""
        self._variances = np.full((count, 2), _STATED_ERROR**2)

    def reset(self, slots: Bools) -> None:
        self.errors[slots], self._variances[slots] = 0.0, _STATED_ERROR**2

    def learn(self, slots: Array, view: GroundView, heights: Floats) -> None:
        """Take in views that allowed for `errors`, from cameras at `heights` (N,).

        `slots` are the robots that have moved, since the same view would mislead in the same way again.
        """
        _learn(slots, view.pixels, view.slopes, -heights[:, None] * NEARNESS, self.errors, self._variances)


@kernel
def _learn(slots: Array, pixels: Array, slopes: Floats, rises: Floats, errors: Floats, variances: Floats) -> None:
    for n in slots:
        doubts = np.sqrt(variances[n] + _ROCKING**2)
        tilts, left = _fit(_edges(_crossings(pixels[n]), slopes[n], rises[n]), (doubts[0], doubts[1], 1.0))
        for k in range(2):  # The mount and the rocking share what this frame shows, as their variances do.
            share = variances[n, k] / doubts[k] ** 2
            errors[n, k] = min(max(errors[n, k] + share * tilts[k], -_MOST), _MOST)
            variances[n, k] = max(variances[n, k] - share**2 * (doubts[k] ** 2 - left[k]), _LEAST_ERROR**2)


@kernel
def _fit(edges: Floats, doubts: Triple) -> tuple[Triple, Triple]:
    """The pitch and roll that most edges agree on, and their variances. The solver's third unknown is not used."""
    tilts, variances = (0.0, 0.0, 0.0), (_ANY_TILT**2, _ANY_TILT**2, 1.0)
    for _ in range(_ITERATIONS):
        equations = prior((0.0, 0.0, 0.0), doubts)
        for slope, lean, variance in edges:
            misfit = (lean - slope * tilts[0] - tilts[1]) ** 2 / (variance + slope**2 * variances[0] + variances[1])
            equations = observed(equations, (slope, 1.0, 0.0), lean, 1 / (variance * (1 + misfit / 2) ** 2))
        tilts, variances = solved(equations)
    return tilts, variances


@kernel
def _crossings(pixels: Array) -> Floats:
    """Where edges cross each row (ROWS, WIDTH), to a fraction of a column. It is negative if they darken, or 0."""
    crossings, steps = np.zeros((ROWS, WIDTH)), np.zeros(WIDTH)
    for row in range(ROWS):
        for column in range(1, WIDTH):
            steps[column] = 0.0
            if pixels[row, column, DEPTH] != OUTSIDE and pixels[row, column - 1, DEPTH] != OUTSIDE:
                for k in range(3):
                    steps[column] += float(pixels[row, column, k]) - float(pixels[row, column - 1, k])
        for column in range(2, WIDTH - 1):
            sign = math.copysign(1.0, steps[column])
            before, step, after = sign * steps[column - 1], sign * steps[column], sign * steps[column + 1]
            if step >= _CONTRAST and before < step >= after:
                before, after = max(before, 0.0), max(after, 0.0)
                crossings[row, column] = sign * (column + (after - before) / (before + step + after))
    return crossings


@kernel
def _edges(crossings: Floats, slopes: Floats, rises: Floats) -> Floats:
    """For each straight edge (E, 3): its slope to the left, how that grows as it rises, and the variance of that."""
    edges, count, places = np.empty((ROWS * WIDTH // _FEWEST_ROWS, 3)), 0, np.empty(ROWS)
    step = (slopes[0] - slopes[1]) / 2
    for top in range(ROWS - _FEWEST_ROWS):
        for column in range(WIDTH):
            rows = _follow(crossings, top, column, places) if crossings[top, column] else 0
            if rows < _FEWEST_ROWS:
                continue
            across, up = places[:rows] - places[:rows].mean(), rises[top : top + rows] - rises[top : top + rows].mean()
            spread = (up * up).mean()
            lean = (up * across).mean() / spread
            bent = ((across - lean * up) ** 2).mean()
            if bent < _BENT**2:
                slope = slopes[0] + step * (1 - places[:rows].mean())
                edges[count] = slope, -step * lean, step**2 * (_PIXEL_ERROR**2 + bent / 4) / spread + _LEANING**2
                count += 1
    return edges[:count]


@kernel
def _follow(crossings: Floats, top: int, column: int, places: Floats) -> int:
    """Move an edge's crossings into `places`, from `top` down. Returns how many there are."""
    place = crossings[top, column]
    for row in range(top, ROWS):
        for near in (column, column - 1, column + 1):
            if abs(crossings[row, near] - place) < _WANDER:
                column, place = near, crossings[row, near]
                places[row - top], crossings[row, near] = abs(place), 0.0
                break
        else:
            return row - top
    return ROWS - top
